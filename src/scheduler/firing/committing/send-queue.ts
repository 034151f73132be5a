import type { Peer } from "../../executors/peer.js";
import type { CachedRun } from "../cache/run.js";

/** Once the oldest run has waited this long, the executor's tasks have turned slow, and others may be quicker. */
const LONGEST_WAIT = 1000;
/** If sends follow each other within this time, the executor is waiting for this node rather than for its tasks. */
const QUICK_ROUND = 25;

/**
 * The committed runs that wait at this node for one executor, which may have only `limit` runs sent and unanswered.
 * Each result makes room for the next with no commit in between.
 * These runs have provably not started, so they can go elsewhere at no cost.
 */
export class SendQueue {
  /** From `head` on. An entry whose text is no longer its run's `unsent` has left the queue, and is passed over. */
  private entries: { run: CachedRun; text: string; since: number }[] = [];
  private head = 0;
  private sentAt = -Infinity;
  private ranDry = false;

  constructor(private readonly peer: Peer) {}

  get runs(): CachedRun[] {
    return this.entries.slice(this.head).flatMap(({ run, text }) => (run.unsent === text ? [run] : []));
  }

  add(run: CachedRun, text: string, now: number): void {
    run.unsent = text;
    this.entries.push({ run, text, since: now });
  }

  /** Sends as many as the executor's limit allows, and returns them. */
  send(now: number): CachedRun[] {
    const { peer, entries } = this;
    const hadLittle = peer.sent < peer.limit / 2;
    const runs: CachedRun[] = [];
    const texts: string[] = [];
    while (this.head < entries.length && peer.sent < peer.limit) {
      const { run, text } = entries[this.head++]!;
      if (run.unsent !== text) continue;
      run.markSent();
      runs.push(run);
      texts.push(text);
    }
    if (this.head * 2 > entries.length) this.entries = entries.slice(this.head);
    if (this.entries !== entries) this.head = 0;
    if (runs.length === 0) return runs;
    peer.sendRuns(texts);
    this.ranDry = hadLittle && now - this.sentAt < QUICK_ROUND;
    this.sentAt = now;
    return runs;
  }

  /** Whether the executor finishes runs as fast as they are sent, so that whatever else this node does delays them. */
  isBottleneck(now: number): boolean {
    return this.ranDry && now - this.sentAt < QUICK_ROUND;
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
