/**
 * One attempt at an instance: sent at most once, and then watched until its callback comes or cannot come any more.
 *
 * An instance says nothing when it restarts. The sign of that is a thread that is idle although it has not called back.
 */
import type { Attempt, Ending, Report } from "../../executor/attempt.js";
import type { Result } from "../../link/messages.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { performance, setTimeout } from "../../runtime/timers.js";
import type { Callbacks } from "./callbacks.js";
import type { Instance } from "./instance.js";
import { type Callback, endingOf, failure, jobIdsOf, logIdOf, runRequest } from "./protocol.js";
import type { Registrations } from "./registrations.js";
import { RemoteLog } from "./remote-log.js";

const FIRST_LOOK = 300;
const LOOK_EVERY = 1000;
/** How long an idle thread's callback is waited for. */
const CALLBACK_WAIT = 3000;
/** The same, where the callback may have failed. xxl-job-core repeats those every 30 seconds. */
const REPEATED_CALLBACK_WAIT = 45_000;

export interface RemoteRunOptions {
  instance: Instance;
  /** An earlier gateway was given the dispatch, and may have sent it. */
  isInherited: boolean;
  callbacks: Callbacks;
  registrations: Registrations;
  logger: Logger;
  /** False if another gateway may have taken over. */
  maySend(): boolean;
  /** Takes the true end of an attempt that was reported as lost. */
  reportLate(this: void, result: Result): void;
}

export class RemoteRun {
  private readonly logId: number;
  private readonly jobIds: ReturnType<typeof jobIdsOf>;
  private readonly log: RemoteLog;
  private readonly loop: Loop;
  /** Undefined until it has been sent, or found. */
  private thread: { jobId: number; release(): void } | undefined;
  private callback: Callback | undefined;
  private idleSince: number | undefined;
  private isKilled = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly onEnd: (report: Report) => void,
    private readonly options: RemoteRunOptions,
  ) {
    const { dispatch } = attempt;
    this.logId = logIdOf(dispatch.shard, dispatch.fence);
    this.jobIds = jobIdsOf(dispatch);
    this.log = new RemoteLog(options.instance.client, attempt);
    this.loop = new Loop({ duty: `follow the run ${dispatch.id}`, logger: options.logger, pass: () => this.pass() });
    for (const signal of [attempt.signal, attempt.ended]) signal.addEventListener("abort", () => this.loop.wake());
    options.callbacks.expect(this.logId, (callback) => {
      this.callback = callback;
      this.loop.wake();
    });
  }

  private async pass(): Promise<number> {
    const { attempt, thread, options } = this;
    if (attempt.isOver) {
      // Either the gateway is stopping and the run goes on, or an operator has given the run up.
      if (thread && !this.isKilled && attempt.stopped() === "cancelled") await this.kill(thread.jobId);
      this.release();
    } else if (this.callback) {
      await this.log.read({ isLast: true });
      this.end(endingOf(this.callback));
    } else if (options.instance.isDead && !this.isLeaving) {
      this.lose("stopped answering");
    } else if (thread) {
      await this.look(thread.jobId);
    } else {
      await (options.isInherited ? this.find() : this.send());
      if (this.thread) return attempt.stopped() ? 0 : FIRST_LOOK;
    }
    return LOOK_EVERY;
  }

  private get isLeaving(): boolean {
    return this.options.registrations.isLeaving(this.options.instance);
  }

  private useThread(jobId: number): void {
    this.thread?.release();
    this.thread = { jobId, release: this.options.instance.use(jobId) };
  }

  private async send(): Promise<void> {
    const { instance } = this.options;
    const { ofJob, ofRun } = this.jobIds;
    let refusal = "";
    // Some executors refuse a job's id until their last callback for it has been answered.
    for (const jobId of instance.isUsing(ofJob) ? [ofRun] : [ofJob, ofRun]) {
      if (!this.options.maySend()) return this.end({ outcome: "returned" });
      this.useThread(jobId);
      const answer = await instance.client.call("run", runRequest(this.attempt.dispatch, jobId));
      if (answer.kind === "unreachable") {
        instance.failed(answer);
        return this.end({ outcome: "returned" });
      }
      if (answer.kind !== "refused") return;
      refusal = answer.message;
    }
    this.end(failure(`The instance ${instance.address} refused the run: ${refusal}`));
  }

  /** Finds out which of its two ids an earlier gateway used. */
  private async find(): Promise<void> {
    const { ofJob, ofRun } = this.jobIds;
    const { kind } = await this.options.instance.client.call("idleBeat", { jobId: ofRun });
    if (kind === "ok" || kind === "refused") this.useThread(kind === "ok" ? ofJob : ofRun);
  }

  private async look(jobId: number): Promise<void> {
    const { kind } = await this.options.instance.client.call("idleBeat", { jobId });
    // Read second, so that the log of an idle thread is whole.
    await this.log.read({ isLast: false });
    if (this.callback || this.attempt.isOver) return;
    if (this.isKilled && !this.log.hasEnded) {
      // A killed thread counts as idle at once, but calls back only when its handler has really ended.
      if (kind === "unreachable") this.lose("stopped answering");
    } else if (kind === "ok") {
      this.idleSince ??= performance.now();
      if (performance.now() - this.idleSince >= this.callbackWait) this.lose("has restarted, or never called back");
    } else {
      this.idleSince = undefined;
      if (kind === "refused" && this.attempt.stopped() && !this.log.hasEnded) await this.kill(jobId);
    }
  }

  private get callbackWait(): number {
    const { isInherited } = this.options;
    const mayHaveEnded = this.log.hasEnded || (isInherited && !this.log.exists);
    // A thread that an earlier gateway has killed is idle too, while its handler goes on.
    const mayBeKilled = isInherited && this.attempt.stopped();
    return mayHaveEnded || mayBeKilled || this.isLeaving ? REPEATED_CALLBACK_WAIT : CALLBACK_WAIT;
  }

  private async kill(jobId: number): Promise<void> {
    const { kind } = await this.options.instance.client.call("kill", { jobId });
    this.isKilled = kind !== "unreachable" && kind !== "refused";
  }

  private lose(what: string): void {
    const { instance, callbacks, reportLate } = this.options;
    const message = `The instance ${instance.address} ${what} before it gave a result`;
    const { id, shard, fence } = this.attempt.dispatch;
    this.end({ outcome: "lost", crashed: true, error: { name: "ExecutorLost", message } });
    callbacks.expectLate(this.logId, lateListener({ id, shard, fence }, this.attempt.startedAt, reportLate));
  }

  private end(ending: Ending): void {
    const { attempt } = this;
    this.release();
    if (attempt.isOver) return;
    const stopped = attempt.stopped();
    // A handler that succeeded before it could be killed has succeeded, however late its callback is.
    const isStopped = stopped && (this.isKilled || ending.outcome !== "succeeded");
    this.onEnd(isStopped ? attempt.abandon(stopped) : attempt.conclude(ending));
    if (this.callback && this.thread?.jobId === this.jobIds.ofRun) {
      setTimeout(() => void this.endThread(), LOOK_EVERY).unref();
    }
  }

  private release(): void {
    void this.loop.stop();
    this.thread?.release();
  }

  /** An idle thread lingers for 90 seconds, so a burst of runs with ids of their own would leave thousands. */
  private async endThread(): Promise<void> {
    const jobId = this.jobIds.ofRun;
    if ((await this.options.instance.client.call("idleBeat", { jobId })).kind === "ok") await this.kill(jobId);
  }
}

/** Made outside the run, so that it keeps neither the run's data nor its log in memory. */
function lateListener(
  attempt: Pick<Result, "id" | "shard" | "fence">,
  startedAt: number,
  report: (result: Result) => void,
): (callback: Callback) => void {
  return (callback) => report({ ...attempt, ranFor: Math.max(0, Date.now() - startedAt), ...endingOf(callback) });
}
