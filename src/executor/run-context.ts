import { format } from "node:util";
import { z } from "zod";
import type { Dispatch, LogLevel } from "../link/messages.js";
import { dataSchema } from "../model/fields.js";
import { validate } from "../model/validate.js";
import type { Reporter } from "./attempt.js";
import { PermanentError, type TaskLog, type TaskRun } from "./run.js";
import { createStep } from "./steps/kinds.js";
import { Replay } from "./steps/replay.js";

type Run = TaskRun<unknown, unknown>;

const stateSchema = z.object({ state: dataSchema });

// Registered, so that two copies of the package in one process agree on it.
const ENDED = Symbol.for("carillon.attemptEnded");
const SCHEDULE = Symbol.for("carillon.schedule");

/** For a built-in task that has `wantsSchedule`. Undefined for a run that no trigger fired. */
export function scheduleOf(run: TaskRun<unknown>): Dispatch["schedule"] {
  return (run as RunContext)[SCHEDULE];
}

/** Aborts when the executor gives the attempt up, so that a built-in task can release what it still holds. */
export function attemptEnded(run: TaskRun<unknown>): AbortSignal {
  return (run as RunContext)[ENDED];
}

/** Its functions need no `this`, so a task can destructure it, and none is made unless the task asks for it. */
export class RunContext implements Run {
  readonly task: string;
  readonly job: Run["job"];
  readonly trigger: Run["trigger"];
  readonly runId: string;
  readonly attempt: number;
  readonly scheduledAt: Date;
  readonly missed: number;
  /** Replaced by the schema's output before the task sees it. */
  data: unknown;
  readonly fence: number;
  readonly part: Run["part"];
  readonly upstream: Run["upstream"];
  readonly state: Run["state"];
  // Private at run time too, so that a task that logs or returns its run does not expose the executor's objects.
  readonly #reporter: Reporter;
  readonly #context: unknown;
  readonly #schedule: Dispatch["schedule"];
  #log: TaskLog | undefined;

  constructor(dispatch: Dispatch, reporter: Reporter, context: unknown) {
    this.task = dispatch.task;
    this.job = dispatch.job === undefined ? undefined : { group: dispatch.group, name: dispatch.job };
    this.trigger = dispatch.trigger;
    this.runId = dispatch.id;
    this.attempt = dispatch.attempt;
    this.scheduledAt = new Date(dispatch.scheduledAt);
    this.missed = dispatch.missed ?? 0;
    this.data = dispatch.data === undefined ? {} : dispatch.data;
    this.fence = dispatch.fence;
    this.part = dispatch.part;
    this.upstream = dispatch.upstream ?? {};
    this.state = dispatch.state;
    this.#reporter = reporter;
    this.#context = context;
    this.#schedule = dispatch.schedule;
  }

  get context(): unknown {
    return this.#context;
  }

  get signal(): AbortSignal {
    return this.#reporter.signal;
  }

  get [ENDED](): AbortSignal {
    return this.#reporter.ended;
  }

  get [SCHEDULE](): Dispatch["schedule"] {
    return this.#schedule;
  }

  get log(): TaskLog {
    return (this.#log ??= createLog(this.#reporter));
  }

  get progress(): Run["progress"] {
    // A fraction such as 0 / 0 is no reason to fail the work that it describes.
    return (fraction, message) =>
      this.#reporter.progress({
        fraction: Math.min(1, Math.max(0, Number(fraction) || 0)),
        message: message === undefined ? undefined : formatSafely([message]),
      });
  }

  get saveState(): Run["saveState"] {
    return (state) => {
      this.#reporter.saveState(validate(stateSchema, { state: state ?? null }).state);
      let stored: Promise<void> | undefined;
      // oxlint-disable-next-line unicorn/no-thenable -- Only a task that waits for the write pays for it.
      return { then: (resolve, reject) => (stored ??= storeState(this.#reporter)).then(resolve, reject) };
    };
  }

  get step(): Run["step"] {
    return createStep((this.#reporter.replay ??= new Replay(this.#reporter)));
  }
}

async function storeState(reporter: Reporter): Promise<void> {
  const { superseded, error } = await reporter.storeState();
  if (superseded) throw new Error("The state was not stored, as this attempt has been given up");
  if (error !== undefined) throw new PermanentError(`The state was not stored: ${error}`);
}

function createLog(reporter: Reporter): TaskLog {
  const at =
    (level: LogLevel) =>
    (...parts: unknown[]): void =>
      reporter.log(level, formatSafely(parts));
  return Object.assign(at("info"), { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") });
}

function formatSafely(parts: unknown[]): string {
  try {
    return format(...parts);
  } catch {
    return "[a value that cannot be shown]";
  }
}
