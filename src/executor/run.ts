/** What a task sees of its run. */
import { recogniseInEveryCopy } from "../model/errors.js";
import type { JobKey } from "../model/fields.js";
import type { Json } from "../model/json.js";
import { toMilliseconds } from "../time/duration.js";
import type { Step } from "./steps/step.js";

/** What the application injects. Give it members with `declare module "carillon" { interface AppContext { … } }`. */
export interface AppContext {}

/** Formats its arguments as `console.log` does. */
type Write = (text: unknown, ...more: unknown[]) => void;

export interface TaskLog extends Write {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
}

export interface TaskRun<Data = Json, Context = AppContext> {
  /** The task's name. */
  readonly task: string;
  /** Undefined for one-off work. */
  readonly job: JobKey | undefined;
  readonly trigger: string | undefined;
  /** The same for every attempt, so it serves as an idempotency key. */
  readonly runId: string;
  /** From 1. */
  readonly attempt: number;
  readonly scheduledAt: Date;
  /** How many earlier instants this run also stands for. */
  readonly missed: number;
  readonly data: Data;
  /** Rises with every attempt of the job, so that a resource can refuse a writer that has been superseded. */
  readonly fence: number;
  /** Which share of a broadcast this is. */
  readonly part: { index: number; total: number } | undefined;
  /** The results of the jobs that this one depends on, by name. */
  readonly upstream: Record<string, Json>;
  /** Aborts on timeout, on cancellation, and when the executor can wait no longer to exit. */
  readonly signal: AbortSignal;
  readonly log: TaskLog;
  /** `fraction` is from 0 to 1. */
  readonly progress: (fraction: number, message?: string) => void;
  /** What the job's last run saved, or a one-off's last attempt. */
  readonly state: Json | undefined;
  /**
   * Saved with this attempt's result, whatever the outcome; or, if it is awaited, at once. Throws if the value is not JSON
   * or is too large.
   */
  readonly saveState: (value: unknown) => PromiseLike<void>;
  readonly step: Step;
  readonly context: Context;
}

/** Wraps every attempt. What it returns is the attempt's result. */
export type Middleware<Context = AppContext> = (
  run: TaskRun<unknown, Context>,
  next: () => Promise<unknown>,
) => unknown;

/** Fails the run without further attempts. */
export class PermanentError extends Error {
  override name = "PermanentError";

  static {
    recogniseInEveryCopy(this, "permanent");
  }
}

// Registered, so that two copies of the package in one process agree on it.
const POSTPONED_FOR = Symbol.for("carillon.postponedFor");

/** Puts the run off for a duration, or until a time. The task is then called again, and no attempt is spent. */
export class PostponeError extends Error {
  override name = "PostponeError";
  readonly [POSTPONED_FOR]: number;

  /** `reason` is shown on the waiting run. */
  constructor(until: string | Date, reason?: string) {
    super(reason);
    // Retry-After counts seconds. Read as milliseconds, it would bring the task back to a busy API at once.
    if (typeof until === "number")
      throw new TypeError(
        `A run cannot be put off for a bare number; give it a unit, such as "${String(until)}s" or "${String(until)}ms"`,
      );
    if (until instanceof Date && Number.isNaN(until.getTime()))
      throw new RangeError("A run cannot be put off until an invalid Date");
    this[POSTPONED_FOR] = toMilliseconds(until instanceof Date ? Math.max(0, until.getTime() - Date.now()) : until);
  }

  static {
    recogniseInEveryCopy(this, "postpone");
  }
}

/** Puts the run off until one of its steps has finished. Middleware may see it, but a task never does. */
export class WaitForSteps extends PostponeError {
  constructor(readonly waitFor: string[]) {
    super("0s");
  }
}

/** The milliseconds for which a thrown value puts its run off, if it does. */
export function postponementOf(thrown: unknown): number | undefined {
  return (thrown as Partial<PostponeError> | null | undefined)?.[POSTPONED_FOR];
}
