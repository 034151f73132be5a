import type { Peer } from "../../executors/peer.js";
import type { CachedRun } from "../cache/run.js";

/** Once the oldest run has waited this long, the executor's tasks have turned slow, and others may be quicker. */
const LONGEST_WAIT = 1000;
/** If releases follow each other within this time, the executor is waiting for this node rather than for its tasks. */
const QUICK_ROUND = 25;

export interface QueuedRun {
  run: CachedRun;
  /** Its dispatch. If this is no longer its run's `unsent`, the run has left the queue, and is passed over. */
  text: string;
  since: number;
}

/**
 * The committed runs that wait at this node for one executor, which may have only `limit` runs in doubt.
 * These runs have provably not started, so they can go elsewhere at no cost.
 */
export class SendQueue {
  /** From `head` on. */
  private entries: QueuedRun[] = [];
  private head = 0;
  private takenAt = -Infinity;
  private ranDry = false;

  constructor(readonly peer: Peer) {}

  get runs(): CachedRun[] {
    return this.entries.slice(this.head).flatMap(({ run, text }) => (run.unsent === text ? [run] : []));
  }

  add(run: CachedRun, text: string, now: number): void {
    run.unsent = text;
    this.entries.push({ run, text, since: now });
  }

  /** Each release costs a commit, so while the executor has plenty, room for a few more is not used at once. */
  isWorthReleasing(room: number, now: number): boolean {
    const enough = Math.min(this.peer.limit / 4, this.entries.length - this.head);
    return room > 0 && !this.isEmpty && (room >= enough || now - this.takenAt >= QUICK_ROUND);
  }

  /** Removes and returns up to this many of the first. */
  take(count: number, now: number): QueuedRun[] {
    const { entries } = this;
    const taken: QueuedRun[] = [];
    while (this.head < entries.length && taken.length < count) {
      const entry = entries[this.head++]!;
      if (entry.run.unsent === entry.text) taken.push(entry);
    }
    if (this.head * 2 > entries.length) this.entries = entries.slice(this.head);
    if (this.entries !== entries) this.head = 0;
    this.ranDry = count > this.peer.limit / 2 && now - this.takenAt < QUICK_ROUND;
    this.takenAt = now;
    return taken;
  }

  /** Whether the executor finishes runs as fast as they are sent, so that whatever else this node does delays them. */
  isBottleneck(now: number): boolean {
    return this.ranDry && now - this.takenAt < QUICK_ROUND;
  }

  /** Removes and returns the runs that should go elsewhere: all if the executor takes no work, or, once they have waited long, those beyond its credit. */
  takeUnwanted(now: number): CachedRun[] {
    const { peer, entries } = this;
    const isSlow = now - (entries[this.head]?.since ?? now) > LONGEST_WAIT;
    const count = !peer.takesWork ? Infinity : isSlow ? peer.outstanding - peer.window : 0;
    const runs: CachedRun[] = [];
    while (runs.length < count && entries.length > this.head) {
      const { run, text } = entries.pop()!;
      if (run.unsent === text) runs.push(run);
    }
    return runs.reverse();
  }

  get isEmpty(): boolean {
    return this.head === this.entries.length;
  }
}
