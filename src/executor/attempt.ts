import type { Dispatch, LogLevel, Progress, Result, StopReason, Update } from "../link/messages.js";
import type { Json } from "../model/json.js";
import { LIMITS } from "../model/limits.js";
import type { Clock } from "../runtime/clock.js";
import { cut } from "../runtime/cut.js";
import { AttemptLog } from "./attempt-log.js";
import { describeFailure, encodeResult, type Failure } from "./output.js";

/** `exiting`: the executor can wait no longer. The attempt keeps its own outcome if it still ends in time. */
export type AbortCause = StopReason | "exiting";

/** The JSON text of a `Result`, or undefined for a success with nothing else to tell. */
export type Report = string | undefined;

/** Where a running task's reports go, and where it hears that it should stop. */
export interface Reporter {
  readonly signal: AbortSignal;
  log(level: LogLevel, text: string): void;
  progress(progress: Progress): void;
  saveState(state: Json): void;
}

/** One try at a run, from its start to its result. Whatever a quick task does not use is never allocated. */
export class Attempt implements Reporter {
  /** The log or the progress has changed since the last update. */
  changed = true;
  endedAt: number | undefined;
  readonly startedAt: number;
  private cause: AbortCause | undefined;
  private controller: AbortController | undefined;
  private cancelTimer: (() => void) | undefined;
  private lines: AttemptLog | undefined;
  private lastProgress: Progress | undefined;
  private state: Json | undefined;

  constructor(
    readonly dispatch: Dispatch,
    private readonly clock: Clock,
  ) {
    this.startedAt = clock.now();
    if (dispatch.timeout !== undefined) this.cancelTimer = clock.after(dispatch.timeout, () => this.abort("timed-out"));
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.cause) this.controller.abort(this.abortError(this.cause));
    return this.controller.signal;
  }

  /** Asks the task to stop. The first cause stands. */
  abort(cause: AbortCause): void {
    if (this.cause || this.endedAt !== undefined) return;
    this.cause = cause;
    this.controller?.abort(this.abortError(cause));
  }

  log(level: LogLevel, text: string): void {
    if (this.endedAt !== undefined) return;
    (this.lines ??= new AttemptLog()).add(this.clock.now() - this.startedAt, level, text);
    this.changed = true;
  }

  progress({ fraction, message }: Progress): void {
    this.lastProgress = { fraction, message: message && cut(message, LIMITS.description) };
    this.changed = true;
  }

  saveState(state: Json): void {
    this.state = state;
  }

  update(): Update {
    const { id, shard, fence } = this.dispatch;
    const ranFor = (this.endedAt ?? this.clock.now()) - this.startedAt;
    return { id, shard, fence, ranFor, log: this.lines?.lines(), progress: this.lastProgress };
  }

  /** `succeed`, `fail` and `abandon` each end the attempt. */
  succeed(value: unknown): Report {
    const stopped = this.end();
    if (stopped) return this.stoppedReport(stopped);
    if (value === undefined && !this.lines && !this.lastProgress && this.state === undefined) return undefined;
    const report = this.report("succeeded");
    if (value === undefined) return report;
    const result = encodeResult(value);
    return `${report.slice(0, -1)},"result":${result.json}${result.cut ? ',"resultCut":true' : ""}}`;
  }

  fail(thrown: unknown): string {
    const stopped = this.end();
    return stopped ? this.stoppedReport(stopped) : this.report("failed", describeFailure(thrown));
  }

  abandon(): string {
    this.end();
    return this.report("lost", { error: { name: "AbortError", message: "The executor exited before the task ended" } });
  }

  /** The outcome that overrides the task's own, if there is one. */
  stopped(now = this.clock.now()): StopReason | undefined {
    // A task that blocks the event loop ends before its timer can fire.
    if (now - this.startedAt > (this.dispatch.timeout ?? Infinity)) this.abort("timed-out");
    return this.cause === "exiting" ? undefined : this.cause;
  }

  private end(): StopReason | undefined {
    this.cancelTimer?.();
    const now = this.clock.now();
    const stopped = this.stopped(now);
    this.endedAt = now;
    return stopped;
  }

  private stoppedReport(reason: StopReason): string {
    const { name, message } = this.abortError(reason);
    return this.report(reason, { error: { name, message } });
  }

  private report(outcome: Result["outcome"], failure?: Failure): string {
    const { id, shard, fence, ranFor, log, progress } = this.update();
    const { state } = this;
    return JSON.stringify({ id, shard, fence, ranFor, outcome, log, progress, state, ...failure } satisfies Result);
  }

  private abortError(cause: AbortCause): DOMException {
    if (cause !== "timed-out") {
      return new DOMException(
        cause === "cancelled" ? "The run was cancelled" : "The executor is exiting",
        "AbortError",
      );
    }
    const { timeout } = this.dispatch;
    return new DOMException(`The run timed out${timeout === undefined ? "" : ` after ${timeout} ms`}`, "TimeoutError");
  }
}
