import type { StandardSchemaV1 } from "@standard-schema/spec";
import { invalidInput } from "../model/errors.js";
import { issuesAt } from "../model/task-ref.js";
import { suggest } from "../model/validate.js";
import { setTimeout } from "../runtime/timers.js";
import { activeTracer } from "../runtime/trace.js";
import type { Attempt, Report } from "./attempt.js";
import { checkIsolation } from "./isolate/module.js";
import { IsolatePool } from "./isolate/pool.js";
import { type Middleware, PermanentError } from "./run.js";
import { RunContext } from "./run-context.js";
import { collectTasks, type Task, type Tasks } from "./task.js";
import { inSpan } from "./tracing.js";
import { survivesUncaughtErrors, traceUncaught } from "./uncaught.js";

/** How long a task has to end by itself after one of its callbacks has thrown. */
const UNCAUGHT_GRACE = 2000;

const isThenable = (value: unknown): boolean => typeof (value as PromiseLike<unknown> | undefined)?.then === "function";

/** A task that waits for a step never ends. What is wrapped around it must, and so gets the interruption as an error. */
function untilInterrupted(attempt: Attempt, call: () => unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    if (attempt.interruption) throw attempt.interruption;
    attempt.onInterrupt = reject;
    const value = call();
    if (isThenable(value)) (value as PromiseLike<unknown>).then(resolve, reject);
    else resolve(value);
  });
}

export interface RunnerOptions {
  tasks: Tasks;
  /** The first is outermost. */
  middleware?: readonly Middleware<never>[];
  context?: unknown;
}

/** Calls tasks: the span, then the schema, then the middleware, then the handler. */
export class AttemptRunner {
  readonly tasks: ReadonlyMap<string, Task>;
  private readonly middleware: readonly Middleware<never>[];
  private readonly context: unknown;
  private readonly isolates = new IsolatePool();

  constructor({ tasks, middleware = [], context }: RunnerOptions) {
    this.tasks = new Map(collectTasks(tasks).map((each) => [each.name, each]));
    this.tasks.forEach(checkIsolation);
    this.middleware = middleware;
    this.context = context;
  }

  /**
   * Calls back when the task has ended: before it returns, if the task gives no promise. It makes as few promises as it
   * can, because tracing uncaught errors makes each of them cost more.
   */
  run(attempt: Attempt, onEnd: (report: Report) => void): void {
    const succeed = (value: unknown): void => {
      if (attempt.replay?.isOpen) attempt.replay.finish(succeed, value);
      else if (!attempt.isOver) onEnd(attempt.succeed(value));
    };
    const fail = (thrown: unknown): void => {
      if (attempt.replay?.isOpen) attempt.replay.finish(fail, thrown);
      else if (!attempt.isOver) onEnd(attempt.fail(thrown));
    };
    attempt.onInterrupt = fail;
    let value: unknown;
    try {
      value = survivesUncaughtErrors() ? this.callWatched(attempt, onEnd) : this.callInSpan(attempt);
      if (isThenable(value)) return void Promise.resolve(value).then(succeed, fail);
    } catch (thrown) {
      return fail(thrown);
    }
    succeed(value);
  }

  /** Ends the processes of isolated tasks by force. */
  close(): void {
    this.isolates.close();
  }

  /** A callback that throws may be the one that would have settled the task's promise, so that is not awaited for ever. */
  private callWatched(attempt: Attempt, onEnd: (report: Report) => void): unknown {
    const onUncaught = (thrown: unknown): void => {
      if (attempt.isOver) return;
      attempt.abortFor(thrown);
      setTimeout(() => attempt.isOver || onEnd(attempt.fail(thrown)), UNCAUGHT_GRACE);
    };
    return traceUncaught(onUncaught, () => this.callInSpan(attempt));
  }

  private callInSpan(attempt: Attempt): unknown {
    const tracer = activeTracer();
    return tracer
      ? inSpan(tracer, attempt, () => untilInterrupted(attempt, () => this.callTask(attempt)))
      : this.callTask(attempt);
  }

  private callTask(attempt: Attempt): unknown {
    const name = attempt.dispatch.task;
    const task = this.tasks.get(name);
    if (!task) throw new Error(`This executor has no task named "${name}"${suggest(name, [...this.tasks.keys()])}`);
    const run = new RunContext(attempt.dispatch, attempt, this.context);
    if (!task.schema && !task.isolate && this.middleware.length === 0) return task.handler(run as never);
    return this.callWrapped(task, run, attempt);
  }

  private async callWrapped(task: Task, run: RunContext, attempt: Attempt): Promise<unknown> {
    if (task.schema) run.data = await checkData(task.schema, run.data);
    const call = (): unknown =>
      task.isolate ? this.isolates.run(task, attempt, this.context !== undefined) : task.handler(run as never);
    const through = async (index: number): Promise<unknown> =>
      this.middleware[index]!(run as never, () => from(index + 1));
    const from = (index: number): Promise<unknown> =>
      index < this.middleware.length ? through(index) : untilInterrupted(attempt, call);
    return from(0);
  }
}

export async function checkData(schema: StandardSchemaV1, data: unknown): Promise<unknown> {
  const checked = await schema["~standard"].validate(data);
  if (!checked.issues) return checked.value;
  throw new PermanentError(invalidInput(issuesAt(["data"], checked.issues)).message);
}
