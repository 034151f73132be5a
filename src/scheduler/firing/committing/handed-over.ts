import type { Peer } from "../../executors/peer.js";

/** This long after its claim the next owner has stored their results, or has lost its lease, and the shards are adopted anew. */
const HOLD = 2500;
/** If no node has claimed the shards by then, this one must not go on waiting for that. */
const LONGEST_HOLD = 20_000;

interface Hold {
  peer: Peer;
  count: number;
  shards: number[];
  since: number;
  /** When the executor was last known to take this node for the owner of more shards than it has. */
  unclaimedAt: number;
}

type Shards = ReadonlyMap<number, unknown>;

/**
 * The attempts in doubt in shards that this node has handed over or lost. The executor knows nothing of that until the next
 * owner claims them, so they still count toward this node's limit, or it would send as many again. This outlasts a lease.
 */
export class HandedOverDoubts {
  private held: Hold[] = [];

  /** Keeps counting what `change` takes off these executors' counts, as it removes shards from `owned`. */
  keepThrough<T>(peers: Peer[], owned: Shards, now: number, change: () => T): T {
    const before = peers.map((peer) => peer.inDoubt);
    const had = [...owned.keys()];
    const value = change();
    const shards = had.filter((shard) => !owned.has(shard));
    peers.forEach((peer, i) => {
      const count = before[i]! - peer.inDoubt;
      if (count > 0) this.held.push({ peer, count, shards, since: now, unclaimedAt: now });
      peer.inDoubt += count;
    });
    // Adoption counts again the attempts of shards that have come back.
    this.forget((hold) => hold.shards.every((shard) => owned.has(shard)));
    return value;
  }

  /** To be called at each executor's credit, with the number of shards that this node has. */
  expire(owned: number, now: number): void {
    for (const hold of this.held) if (hold.peer.claimedShards > owned) hold.unclaimedAt = now;
    this.forget(({ since, unclaimedAt }) => now - unclaimedAt >= HOLD || now - since >= LONGEST_HOLD);
  }

  private forget(isOver: (hold: Hold) => boolean): void {
    for (const { peer, count } of this.held.filter(isOver)) peer.inDoubt -= count;
    this.held = this.held.filter((hold) => !isOver(hold));
  }
}
