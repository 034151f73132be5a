import { setTimeout as sleep } from "node:timers/promises";
import type { Result } from "../../../link/messages.js";
import type { Events } from "../../../model/events.js";
import { viewRecord } from "../../../runs/events.js";
import type { Clock } from "../../../runtime/clock.js";
import { performance, setTimeout } from "../../../runtime/timers.js";
import { activeTracer } from "../../../runtime/trace.js";
import type { Peer } from "../../executors/peer.js";
import { dispatchText } from "../cache/dispatch-text.js";
import type { CachedRun } from "../cache/run.js";
import type { Batch } from "../planning/batch.js";
import { SendQueue } from "./send-queue.js";
import { recordFire } from "./spans.js";

/** Fires that are close together go in one message, at the cost of this many milliseconds of lateness. */
const BETWEEN_SENDS = 2;

export interface RunSenderOptions {
  clock: Clock;
  events: Events;
  /** Takes attempts that provably never left, as if their executor had returned them. */
  giveBack: (peer: Peer, results: Result[]) => void;
}

/** Tells executors what a batch has committed. A run that was committed ahead of its time is sent when it is due. */
export class RunSender {
  private unsent: { started: CachedRun[]; resent: CachedRun[] } = { started: [], resent: [] };
  private readonly queues = new Map<Peer, SendQueue>();
  private cancelTimer: (() => void) | undefined;
  private onAllSent: (() => void)[] = [];

  constructor(private readonly options: RunSenderOptions) {}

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

  /** Sends an executor what now fits its limit, and gives back what should no longer wait for it. */
  serve(peer: Peer): void {
    const { events } = this.options;
    const queue = this.queues.get(peer);
    if (queue) {
      const now = performance.now();
      const unwanted = queue.takeUnwanted(now);
      const sent = queue.send(now);
      if (queue.isEmpty) this.queues.delete(peer);
      this.giveBack(peer, unwanted);
      if (events.wants("run:started")) for (const run of sent) events.emit("run:started", viewRecord(run));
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
    for (const { peer, shard, fence } of batch.givenUp)
      peer.send({ type: "stop", shard, fence, reason: "cancelled", force: true });
    if (allSent || batch.started.length === 0) return;
    await Promise.race([
      new Promise<void>((resolve) => this.onAllSent.push(resolve)),
      sleep(patience, null, { ref: false }),
    ]);
  }

  /** What has not been sent is in the store, and its shard's next owner sends it. */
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
    const peers = new Set<Peer>();
    for (const run of runs) {
      const { peer } = run;
      if (!peer || run.unsent !== undefined) continue;
      const text = dispatchText(run, tracer ? recordFire(tracer, run) : run.detail?.trace);
      // One that is sent again already counts toward the limit.
      if (run.inDoubt) peer.sendRuns([text]);
      else if (run.detail?.stop) this.giveBack(peer, [run]);
      else this.queueFor(peer).add(run, text, now);
      peers.add(peer);
    }
    for (const peer of peers) this.serve(peer);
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
