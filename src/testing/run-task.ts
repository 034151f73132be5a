import { randomUUID } from "node:crypto";
import { z } from "zod";
import { Attempt, type Report } from "../executor/attempt.js";
import type { AppContext, Middleware } from "../executor/run.js";
import { AttemptRunner } from "../executor/runner.js";
import type { Task } from "../executor/task.js";
import type { Dispatch, LogLevel, Result } from "../link/messages.js";
import type { Ask } from "../link/questions.js";
import { dataSchema, DEFAULT_GROUP, type JobKey } from "../model/fields.js";
import { type Json, mergeData } from "../model/json.js";
import { validate } from "../model/validate.js";
import { SystemClock } from "../runtime/clock.js";
import { type Duration, toMilliseconds } from "../time/duration.js";
import { type ScheduledRun, StepsInMemory } from "./steps-in-memory.js";

export interface RunTaskOptions<Data = unknown, Context = AppContext> extends Partial<
  Pick<Dispatch, "attempt" | "trigger" | "missed" | "fence" | "part" | "upstream">
> {
  /** Merged over the data of the job that the task declares. */
  data?: Data;
  state?: Json;
  /** The job that the task declares, if left out. */
  job?: JobKey;
  scheduledAt?: Date;
  /** That of the job that the task declares, if left out. */
  timeout?: Duration;
  /** Cancels the run. */
  signal?: AbortSignal;
  context?: Context;
  middleware?: readonly Middleware<Context>[];
  /** The tasks that its `step.call`s name. Each child is run here too, once. */
  tasks?: readonly Task[];
}

export interface TaskOutcome extends Pick<
  Result,
  "result" | "resultCut" | "error" | "permanent" | "progress" | "delay"
> {
  outcome: "succeeded" | "failed" | "cancelled" | "timed-out" | "postponed";
  log: { level: LogLevel; text: string }[];
  /** What the job's next run would read. */
  state: Json | undefined;
  /** What it gave to `step.schedule`. None of these is run. */
  scheduled: ScheduledRun[];
}

const inputSchema = z.object({ data: dataSchema.optional(), state: dataSchema.optional() });

/** Runs one attempt of a task as an executor would, with no scheduler. A task that fails gives an outcome, not an error. */
export async function runTask<Data, Context = AppContext>(
  task: Task<Data>,
  options: RunTaskOptions<NoInfer<Data>, Context> = {},
): Promise<TaskOutcome> {
  const { job = task.job, timeout = task.job?.timeout, scheduledAt = new Date(), signal } = options;
  const { attempt: number = 1, fence = 1, trigger, missed, part, upstream, context, middleware } = options;
  const { data, state } = validate(inputSchema, options);
  const runner = new AttemptRunner({ tasks: [task], context, middleware });
  const dispatch: Dispatch = {
    id: randomUUID(),
    shard: 0,
    epoch: 0,
    fence,
    attempt: number,
    task: task.name,
    group: job?.group ?? DEFAULT_GROUP,
    job: job?.name,
    trigger,
    scheduledAt: scheduledAt.getTime(),
    data: mergeData(structuredClone(task.job?.data) as Json | undefined, data),
    state,
    timeout: timeout === undefined ? undefined : toMilliseconds(timeout),
    missed,
    part,
    upstream,
  };
  const steps = new StepsInMemory(async (name, childData) => {
    const child = options.tasks?.find((each) => each.name === name);
    if (!child) throw new Error(`the task "${name}" is not among runTask's \`tasks\``);
    // As a one-off, it has nothing of the job that its task declares.
    const oneOff = { ...child, job: undefined };
    const given = {
      data: childData,
      timeout: child.policy?.timeout,
      signal,
      context,
      middleware,
      tasks: options.tasks,
    };
    return runTask(oneOff, given);
  });
  const send = (ask: Ask): void =>
    void steps.answer(ask).then((reply) => attempt.questions!.hear({ ...ask, type: "answer", ...reply }));
  const attempt = new Attempt(dispatch, new SystemClock(), { link: { send } });
  const cancel = (): void => attempt.abort("cancelled");
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  const text = await new Promise<Report>((resolve) => runner.run(attempt, resolve));
  const report = (text ? JSON.parse(text) : { outcome: "succeeded" }) as Partial<Result>;
  signal?.removeEventListener("abort", cancel);
  runner.close();
  const { outcome, result, resultCut, error, permanent, delay, progress, log = [] } = report;
  return {
    outcome: outcome as TaskOutcome["outcome"],
    result,
    resultCut,
    error,
    permanent,
    delay,
    progress,
    log: log.map(([, level, text]) => ({ level, text })),
    scheduled: steps.scheduled,
    state: report.state === undefined ? options.state : report.state,
  };
}
