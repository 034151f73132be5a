import type { Dispatch, LogLevel, Progress, Result, StopReason, Update } from "../link/messages.js";
import type { Question, Reply } from "../link/questions.js";
import type { Json } from "../model/json.js";
import { LIMITS } from "../model/limits.js";
import type { Clock } from "../runtime/clock.js";
import { cut } from "../runtime/cut.js";
import { AttemptLog, type LogPolicy } from "./attempt-log.js";
import { OpenQuestions, type QuestionRoute } from "./open-questions.js";
import { describeFailure, encodeResult } from "./output.js";
import type { Replay, StepHost } from "./steps/replay.js";

/**
 * `exiting`: the executor can wait no longer. A task that still returns in time has succeeded, and any other was
 * interrupted. `uncaught`: one of the task's callbacks has thrown, which fails the attempt whatever the task returns.
 * `interrupted`: its steps have ended it, as when they must wait.
 */
export type AbortCause = StopReason | "exiting" | "uncaught" | "interrupted";

const ABORT_MESSAGES = {
  cancelled: "The run was cancelled",
  exiting: "The executor is exiting",
  interrupted: "The run has left this executor",
  uncaught: "The task left an error unhandled",
};

/** The JSON text of a `Result`, or undefined for a success with nothing else to tell. */
export type Report = string | undefined;

/** How an attempt ended. */
export type Ending = Pick<Result, "outcome" | "result" | "resultCut" | "error" | "crashed">;

/** Where a running task's reports go, and where it hears that it should stop. */
export interface Reporter extends StepHost {
  /** Aborts when the attempt is over. For a task that is still running, that means that it has been given up. */
  readonly ended: AbortSignal;
  log(level: LogLevel, text: string): void;
  progress(progress: Progress): void;
  saveState(state: Json): void;
  /** Asks a node to store what was last saved. */
  storeState(): Promise<Reply>;
  /** Made when the task first reads `step`. */
  replay: Replay | undefined;
}

/** One try at a run, from its start to its result. Whatever a quick task does not use is never allocated. */
export class Attempt implements Reporter {
  /** The log or the progress has changed since the last update. */
  changed = true;
  endedAt: number | undefined;
  readonly startedAt: number;
  replay: Replay | undefined;
  /** What the attempt ends with, whatever its task or middleware returns. */
  interruption: Error | undefined;
  /** Stands in for the task's own end, which may never come once it is interrupted. */
  onInterrupt: ((error: Error) => void) | undefined;
  questions: OpenQuestions | undefined;
  private cause: AbortCause | undefined;
  private controller: AbortController | undefined;
  private endController: AbortController | undefined;
  private uncaught: unknown;
  private cancelTimer: (() => void) | undefined;
  private lines: AttemptLog | undefined;
  private lastProgress: Progress | undefined;
  private state: Json | undefined;

  constructor(
    readonly dispatch: Dispatch,
    private readonly clock: Clock,
    private readonly route: QuestionRoute,
    private readonly logPolicy?: LogPolicy,
  ) {
    this.startedAt = clock.now();
    if (dispatch.timeout !== undefined) this.cancelTimer = clock.after(dispatch.timeout, () => this.abort("timed-out"));
  }

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.cause) this.controller.abort(this.abortError(this.cause));
    return this.controller.signal;
  }

  get ended(): AbortSignal {
    return this.isOver ? AbortSignal.abort() : (this.endController ??= new AbortController()).signal;
  }

  get isOver(): boolean {
    return this.endedAt !== undefined;
  }

  /** Asks the task to stop. The first cause stands. */
  abort(cause: AbortCause): void {
    if (this.cause || this.isOver) return;
    this.cause = cause;
    this.controller?.abort(this.abortError(cause));
  }

  abortFor(uncaught: unknown): void {
    if (!this.cause) this.uncaught = uncaught;
    this.abort("uncaught");
  }

  log(level: LogLevel, text: string): void {
    if (this.isOver) return;
    (this.lines ??= new AttemptLog(this.logPolicy)).add(this.clock.now() - this.startedAt, level, text);
    this.changed = true;
  }

  /** Takes in that a node has stored this many lines of the log. */
  confirmLog(count: number): void {
    this.lines?.confirm(count);
    if (this.lines?.hasNews) this.changed = true;
  }

  /** Makes the next update repeat the lines that no node has confirmed. */
  sendLogAgain(): void {
    this.lines?.sendAgain();
    if (this.lines?.hasNews) this.changed = true;
  }

  progress({ fraction, message }: Progress): void {
    this.lastProgress = { fraction, message: message && cut(message, LIMITS.description) };
    this.changed = true;
  }

  saveState(state: Json): void {
    this.state = state;
  }

  storeState(): Promise<Reply> {
    return this.ask({ op: "state", state: this.state! });
  }

  ask(question: Question): Promise<Reply> {
    if (this.isOver) return Promise.resolve({ superseded: true });
    return (this.questions ??= new OpenQuestions(this.dispatch, this.route)).ask(question);
  }

  interrupt(error: Error): void {
    this.interruption = error;
    this.abort("interrupted");
    this.onInterrupt?.(error);
  }

  update(): Update {
    const { id, shard, fence } = this.dispatch;
    const ranFor = (this.endedAt ?? this.clock.now()) - this.startedAt;
    const log = this.isOver ? this.lines?.forResult() : this.lines?.forUpdate();
    return { id, shard, fence, ranFor, ...log, progress: this.lastProgress };
  }

  /** `succeed`, `fail`, `conclude` and `abandon` each end the attempt. */
  succeed(value: unknown): Report {
    if (this.cause === "uncaught" || this.interruption) return this.fail(undefined);
    const stopped = this.end();
    if (stopped) return this.stoppedReport(stopped);
    if (value === undefined && !this.lines && !this.lastProgress && this.state === undefined) return undefined;
    const report = this.report("succeeded");
    if (value === undefined) return report;
    const result = encodeResult(value);
    return `${report.slice(0, -1)},"result":${result.json}${result.cut ? ',"resultCut":true' : ""}}`;
  }

  fail(thrown: unknown): string {
    const isUncaught = this.cause === "uncaught";
    const failure = describeFailure(isUncaught ? this.uncaught : (this.interruption ?? thrown));
    const { error, permanent, delay, waitFor } = failure;
    const stopped = this.end();
    if (stopped) return this.stoppedReport(stopped);
    if (delay !== undefined && !isUncaught)
      return this.report("postponed", { delay, waitFor, reason: error.message || undefined });
    return this.cause === "exiting" ? this.interruptedReport() : this.report("failed", { error, permanent });
  }

  /** Ends it as another process, which ran the task, says that it ended. */
  conclude(ending: Ending): string {
    this.end();
    return this.report(ending.outcome, ending);
  }

  /** Ends it without waiting for the task. */
  abandon(cause: StopReason | "exiting"): string {
    this.abort(cause);
    this.end();
    return cause === "exiting" ? this.interruptedReport() : this.stoppedReport(cause);
  }

  /** The outcome that overrides the task's own, if there is one. */
  stopped(now = this.clock.now()): StopReason | undefined {
    // A task that blocks the event loop ends before its timer can fire.
    if (now - this.startedAt > (this.dispatch.timeout ?? Infinity)) this.abort("timed-out");
    return this.cause === "cancelled" || this.cause === "timed-out" ? this.cause : undefined;
  }

  private end(): StopReason | undefined {
    this.cancelTimer?.();
    const now = this.clock.now();
    const stopped = this.stopped(now);
    this.endedAt = now;
    this.endController?.abort();
    this.questions?.giveUp();
    return stopped;
  }

  private interruptedReport(): string {
    return this.report("lost", { error: { name: "AbortError", message: "The executor exited before the task ended" } });
  }

  private stoppedReport(reason: StopReason): string {
    const { name, message } = this.abortError(reason);
    return this.report(reason, { error: { name, message } });
  }

  private report(outcome: Result["outcome"], ending?: Partial<Result>): string {
    const { id, shard, fence, ranFor, log, logFrom, logCut, progress } = this.update();
    const { state } = this;
    const result: Result = { id, shard, fence, ranFor, outcome, log, logFrom, logCut, progress, state, ...ending };
    return JSON.stringify(result);
  }

  private abortError(cause: AbortCause): DOMException {
    if (cause !== "timed-out") return new DOMException(ABORT_MESSAGES[cause], "AbortError");
    const { timeout } = this.dispatch;
    return new DOMException(`The run timed out${timeout === undefined ? "" : ` after ${timeout} ms`}`, "TimeoutError");
  }
}
