import type { Peer } from "../../executors/peer.js";

/** By then the next owner has stored their results, or has lost its lease, and the shards are adopted anew. */
const HOLD = 2500;

/**
 * The attempts in doubt in shards that this node has handed over. The executor knows nothing of that until the next owner
 * claims them, so they still count toward this node's limit, or it would send as many again.
 */
export class HandedOverDoubts {
  private held: { peer: Peer; count: number; since: number }[] = [];

  /** Keeps counting what `handOver` takes off these executors' counts. */
  keepThrough<T>(peers: Peer[], now: number, handOver: () => T): T {
    const before = peers.map((peer) => peer.inDoubt);
    const value = handOver();
    peers.forEach((peer, i) => {
      const count = before[i]! - peer.inDoubt;
      if (count > 0) this.held.push({ peer, count, since: now });
      peer.inDoubt += count;
    });
    return value;
  }

  /** With no time, it forgets them all. */
  expire(now = Infinity): void {
    if (this.held.length === 0) return;
    for (const { peer, count, since } of this.held) if (now - since >= HOLD) peer.inDoubt -= count;
    this.held = this.held.filter(({ since }) => now - since < HOLD);
  }
}
