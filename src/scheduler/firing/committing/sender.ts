import { setTimeout as sleep } from "node:timers/promises";
import type { Result } from "../../../link/messages.js";
import type { Events } from "../../../model/events.js";
import { viewRecord } from "../../../runs/events.js";
import type { Clock } from "../../../runtime/clock.js";
import { activeTracer } from "../../../runtime/trace.js";
import type { Peer } from "../../executors/peer.js";
import { dispatchText } from "../cache/dispatch-text.js";
import type { CachedRun } from "../cache/run.js";
import type { Batch } from "../planning/batch.js";
import { recordFire } from "./spans.js";

/** Fires that are close together go in one message, at the cost of this many milliseconds of lateness. */
const BETWEEN_SENDS = 2;

export interface SenderOptions {
  clock: Clock;
  events: Events;
  /** Takes an attempt that provably never left, as if its executor had returned it. */
  giveBack: (peer: Peer, result: Result) => void;
}

/** Passes over a run that has ended, or whose shard has gone, since it was planned. */
function sendRuns(runs: CachedRun[]): void {
  const outgoing = new Map<Peer, string[]>();
  const tracer = activeTracer();
  for (const run of runs) {
    const { peer } = run;
    if (!peer) continue;
    const dispatch = dispatchText(run, tracer ? recordFire(tracer, run) : run.detail?.trace);
    if (!outgoing.get(peer)?.push(dispatch)) outgoing.set(peer, [dispatch]);
  }
  for (const [peer, dispatches] of outgoing) peer.sendRuns(dispatches);
}

/** Tells executors what a batch has committed. A run that was committed ahead of its time is sent when it is due. */
export class Sender {
  private unsent: { started: CachedRun[]; resent: CachedRun[] } = { started: [], resent: [] };
  private cancelTimer: (() => void) | undefined;
  private onAllSent: (() => void)[] = [];

  constructor(private readonly options: SenderOptions) {}

  /** The number of committed runs whose time has not come. */
  get early(): number {
    const now = this.options.clock.now();
    return this.unsent.started.filter((run) => run.peer && run.dueAt > now).length;
  }

  /**
   * Resolves once the runs have been sent, so that the results which arrive meanwhile share the next batch. If the clock
   * stands still or goes back, it resolves after `patience` real milliseconds, and the runs still wait for their time.
   */
  async send(batch: Batch, patience: number): Promise<void> {
    for (const [peer, work] of batch.acks) peer.send({ type: "ack", work });
    const { started, resent } = this.unsent;
    this.unsent = { started: started.concat(batch.started), resent: resent.concat(batch.resent) };
    const allSent = this.sendDue();
    for (const { peer, row, detail } of batch.stopped) {
      if (detail?.stop) peer?.send({ type: "stop", shard: row.shard, fence: row.fence!, reason: detail.stop });
    }
    if (allSent || batch.started.length === 0) return;
    await Promise.race([
      new Promise<void>((resolve) => this.onAllSent.push(resolve)),
      sleep(patience, null, { ref: false }),
    ]);
  }

  /** What has not been sent is in the store, and its shard's next owner sends it. */
  stop(): void {
    this.cancelTimer?.();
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
    this.sendFirstTime(started.filter(isDue));
    sendRuns(resent.filter(isDue));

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
      const pause = notBefore - performance.now();
      if (pause > 0) setTimeout(() => this.sendDue(), pause);
      else this.sendDue();
    });
    return false;
  }

  private sendFirstTime(runs: CachedRun[]): void {
    const { events, giveBack } = this.options;
    const going: CachedRun[] = [];
    for (const run of runs) {
      const { peer, row, detail } = run;
      if (peer?.channel && !detail?.stop) going.push(run);
      else if (peer)
        giveBack(peer, { id: row.id, shard: row.shard, fence: row.fence!, outcome: "returned", ranFor: 0 });
    }
    sendRuns(going);
    if (events.wants("run:started")) for (const run of going) events.emit("run:started", viewRecord(run));
  }
}
