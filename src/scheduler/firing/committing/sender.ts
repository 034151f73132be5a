import { setTimeout as sleep } from "node:timers/promises";
import type { Result } from "../../../link/messages.js";
import type { Events } from "../../../model/events.js";
import { viewRecord } from "../../../runs/events.js";
import { performance, setTimeout } from "../../../runtime/timers.js";
import { activeTracer } from "../../../runtime/trace.js";
import type { Peer } from "../../executors/peer.js";
import { dispatchText } from "../cache/dispatch-text.js";
import type { CachedRun } from "../cache/run.js";
import type { Batch } from "../planning/batch.js";
import { Releaser, type ReleaserOptions } from "./releaser.js";
import { type QueuedRun, SendQueue } from "./send-queue.js";
import { recordFire } from "./spans.js";

/** Fires that are close together go in one message, at the cost of this many milliseconds of lateness. */
const BETWEEN_SENDS = 2;

export interface RunSenderOptions extends Omit<ReleaserOptions, "queues" | "send"> {
  events: Events;
  /** Takes attempts that provably never left, as if their executor had returned them. */
  giveBack: (peer: Peer, results: Result[]) => void;
}

/** Tells executors what a batch has committed. A run that was committed ahead of its time is sent when it is due. */
export class RunSender {
  readonly releaser: Releaser;
  private unsent: { started: CachedRun[]; resent: CachedRun[] } = { started: [], resent: [] };
  private readonly queues = new Map<Peer, SendQueue>();
  private cancelTimer: (() => void) | undefined;
  private onAllSent: (() => void)[] = [];

  constructor(private readonly options: RunSenderOptions) {
    const send = (peer: Peer, released: QueuedRun[]): void => {
      this.sendNow(
        peer,
        released.filter(({ run, text }) => run.unsent === text),
      );
      peer.reportUsage();
    };
    this.releaser = new Releaser({ ...options, queues: this.queues, send });
  }

  /** The number of committed runs that wait for their time, or for their executor's limit. */
  get waiting(): number {
    const now = this.options.clock.now();
    const early = this.unsent.started.filter((run) => run.peer && run.dueAt > now);
    return [...this.queues.values()].reduce((count, queue) => count + queue.runs.length, early.length);
  }

  /** Whether some executor finishes runs faster than this node sends them. */
  get isBottleneck(): boolean {
    const now = performance.now();
    return [...this.queues.values()].some((queue) => queue.isBottleneck(now));
  }

  /** Releases to an executor what now fits its limit, and gives back what should no longer wait for it. */
  serve(peer: Peer): void {
    const queue = this.queues.get(peer);
    if (queue) {
      this.giveBack(peer, queue.takeUnwanted(performance.now()));
      if (queue.isEmpty) this.queues.delete(peer);
      else this.releaser.release();
    }
    peer.reportUsage();
  }

  /**
   * Resolves once the runs have been sent, so that the results which arrive meanwhile share the next batch. If the clock
   * stands still or goes back, it resolves after `patience` real milliseconds, and the runs still wait for their time.
   */
  async send(batch: Batch, patience: number): Promise<void> {
    for (const [peer, results] of batch.acks) {
      const work: number[] = [];
      for (const { shard, fence } of results) work.push(shard, fence);
      peer.send({ type: "ack", work });
    }
    for (const peer of new Set(batch.storedResults.map((results) => results.peer))) this.serve(peer);
    for (const [peer, logs] of batch.logged)
      peer.send({ type: "logged", work: logs.flatMap(({ shard, fence, lines }) => [shard, fence, lines]) });
    for (const each of batch.confirmations) each.confirm(batch);
    const { started, resent } = this.unsent;
    this.unsent = { started: started.concat(batch.started), resent: resent.concat(batch.resent) };
    const allSent = this.sendDue();
    for (const run of batch.stopped) {
      const { peer, row, detail } = run;
      if (!peer || !detail?.stop) continue;
      if (run.unsent !== undefined) this.giveBack(peer, [run]);
      else peer.send({ type: "stop", shard: row.shard, fence: row.fence!, reason: detail.stop });
    }
    for (const { peer, shard, fence } of batch.givenUp) {
      peer.send({ type: "stop", shard, fence, reason: "cancelled", force: true });
      // It may have ended just now, with a result that names only a fence which the cache no longer knows.
      peer.send({ type: "ack", work: [shard, fence] });
    }
    if (allSent || batch.started.length === 0) return;
    await Promise.race([
      new Promise<void>((resolve) => this.onAllSent.push(resolve)),
      sleep(patience, null, { ref: false }),
    ]);
  }

  /** What has not been sent is in the store, for its shard's next owner. */
  stop(): void {
    this.cancelTimer?.();
    this.queues.clear();
    this.unsent = { started: [], resent: [] };
  }

  /** Returns true if nothing is left to send. */
  private sendDue(): boolean {
    const { clock } = this.options;
    const now = clock.now();
    const { started, resent } = this.unsent;
    const isDue = (run: CachedRun): boolean => run.dueAt <= now;
    const isEarly = (run: CachedRun): boolean => run.dueAt > now;
    this.unsent = { started: started.filter(isEarly), resent: resent.filter(isEarly) };
    this.enqueue(resent.concat(started).filter(isDue));

    this.cancelTimer?.();
    const next = [...this.unsent.started, ...this.unsent.resent].reduce(
      (first, run) => Math.min(first, run.dueAt),
      Infinity,
    );
    if (next === Infinity) {
      for (const resolve of this.onAllSent.splice(0)) resolve();
      return true;
    }
    const notBefore = performance.now() + (started.some(isDue) ? BETWEEN_SENDS : 0);
    this.cancelTimer = clock.after(next - now, () => {
      // If this process was frozen meanwhile, that time must not be counted as a wait in the executor's queue.
      const wokenAt = clock.now();
      for (const run of this.unsent.started) run.sentAt = Math.max(run.sentAt, wokenAt);
      const pause = notBefore - performance.now();
      if (pause > 0) setTimeout(() => this.sendDue(), pause);
      else this.sendDue();
    });
    return false;
  }

  /** Passes over a run that has ended, or whose shard has gone, since it was planned. */
  private enqueue(runs: CachedRun[]): void {
    const tracer = activeTracer();
    const now = performance.now();
    const ready = new Map<Peer, QueuedRun[]>();
    for (const run of runs) {
      const { peer } = run;
      if (!peer || run.unsent !== undefined) continue;
      const text = dispatchText(run, tracer ? recordFire(tracer, run) : run.detail?.trace);
      if (!ready.has(peer)) ready.set(peer, []);
      if (run.hasLeft) peer.sendRuns([text]);
      else if (run.detail?.stop) this.giveBack(peer, [run]);
      else if (run.isQueued) this.queueFor(peer).add(run, text, now);
      else ready.get(peer)!.push({ run, text: (run.unsent = text), since: now });
    }
    for (const [peer, list] of ready) {
      this.sendNow(peer, list);
      this.serve(peer);
    }
  }

  /** For runs that the store has in doubt, and that have yet to leave. */
  private sendNow(peer: Peer, list: QueuedRun[]): void {
    const { events } = this.options;
    const runs = list.map(({ run }) => run);
    if (!peer.takesWork) return this.giveBack(peer, runs);
    for (const run of runs) run.markSent();
    peer.sendRuns(list.map(({ text }) => text));
    if (events.wants("run:started")) for (const run of runs) events.emit("run:started", viewRecord(run));
  }

  private queueFor(peer: Peer): SendQueue {
    let queue = this.queues.get(peer);
    if (!queue) this.queues.set(peer, (queue = new SendQueue(peer)));
    return queue;
  }

  private giveBack(peer: Peer, runs: CachedRun[]): void {
    if (runs.length === 0) return;
    this.options.giveBack(
      peer,
      runs.map((run) => run.asReturned()),
    );
  }
}
