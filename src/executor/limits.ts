/**
 * Divides among the nodes the dispatches that may be in doubt: free to be sent here, with no result in the store. If
 * this process dies nobody can tell which of those had started, so together they may not exceed twice the concurrency.
 *
 * A node goes by its old limit until it hears the new one. So what one node gives up goes to another only once the first
 * has confirmed that it keeps to its lower limit.
 */
import type { Usage } from "../link/messages.js";

/** A node counts as busy for this long after saying that it has reached its limit. It repeats that every second. */
const BUSY_FOR = 2000;
/** If there are more busy nodes than dispatches to divide, they take turns of this length. */
const TURN = 500;

/** One node's part. */
export class NodeLimit {
  value = 0;
  /** Rises with each change, so that a confirmation says which value it is about. */
  serial = 0;
  /** The most that the node may have in doubt, for all that this executor knows. */
  reserved = 0;
  fullAt = -Infinity;

  set(value: number): void {
    if (value === this.value) return;
    this.value = value;
    this.serial++;
    this.reserved = Math.max(this.reserved, value);
  }

  /** The node has claimed shards in which this many may be in doubt. They count until it has said how many it has. */
  inherit(count: number): void {
    this.reserved += count;
    this.serial++;
  }

  confirm({ serial, inDoubt, full }: Usage, now: number): void {
    if (serial === this.serial) this.reserved = Math.max(this.value, inDoubt);
    if (full) this.fullAt = now;
  }
}

export interface LimitedNode {
  /** Undefined for a node of a release that knows no limits. */
  limit: NodeLimit | undefined;
  claimedShards: number;
  /** Its dispatches that are queued or running here. */
  outstanding: number;
}

/** Half is always divided evenly, so that no node starts from nothing. The other half goes to the busy nodes. */
function fairShares(limits: NodeLimit[], concurrency: number, now: number): number[] {
  const even = Math.floor(concurrency / limits.length);
  const spare = 2 * concurrency - even * limits.length;
  const busy = limits.filter(({ fullAt }) => now - fullAt < BUSY_FOR);
  const takers = busy.length > 0 ? busy : limits;
  const turn = spare < busy.length ? Math.floor(now / TURN) : 0;
  return limits.map((limit) => {
    const index = takers.indexOf(limit);
    return index < 0 ? even : even + Math.floor((spare + ((index + turn) % takers.length)) / takers.length);
  });
}

/** Moves each limit as far toward its fair share as is safe now. `unclaimed` is what nodes with no link may have in doubt. */
export function divideLimits(nodes: LimitedNode[], concurrency: number, unclaimed: number, now: number): void {
  const owners: { limit: NodeLimit; taken: number }[] = [];
  for (const { limit, claimedShards, outstanding } of nodes) {
    if (limit && claimedShards > 0) {
      owners.push({ limit, taken: Math.max(limit.reserved, outstanding) });
    } else if (limit) {
      // Whatever it still sends is dropped, so there is no need to wait for a node that may be frozen.
      limit.set(0);
      limit.reserved = 0;
    }
  }
  const shares = fairShares(
    owners.map(({ limit }) => limit),
    concurrency,
    now,
  );
  let free = owners.reduce((left, { taken }) => left - taken, 2 * concurrency - unclaimed);
  owners.forEach(({ limit, taken }, i) => {
    limit.set(Math.min(shares[i]!, taken + Math.max(0, free)));
    free -= Math.max(0, limit.value - taken);
  });
}
