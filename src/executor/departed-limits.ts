import type { ClaimedShard } from "./dispatch-table.js";
import type { NodeLimit } from "./limits.js";
import type { NodeLink } from "./node-link.js";

/** If no node has claimed its shards by then, the others must not go on waiting for its part. */
const LONGEST_HOLD = 20_000;

/**
 * The limits of nodes whose links have closed. Such a node may have died with results that it had not stored. Those stay in
 * doubt until its shards' next owner has asked for them, so meanwhile its part must not go to the others.
 */
export class DepartedLimits {
  private held: { reserved: number; shards: ClaimedShard[]; store: NodeLink["shards"]; until: number }[] = [];

  add(limit: NodeLimit | undefined, shards: ClaimedShard[], store: NodeLink["shards"], now: number): void {
    if (limit && shards.length > 0)
      this.held.push({ reserved: limit.reserved, shards, store, until: now + LONGEST_HOLD });
  }

  /** Call after a claim. Whoever has claimed the shards sends again what was in doubt there, whatever its own limit. */
  passOnClaimed(): void {
    const claimed = this.held.filter(({ shards }) => shards.every((shard) => shard.link));
    this.held = this.held.filter((each) => !claimed.includes(each));
    for (const { shards, reserved } of claimed) {
      for (const heir of new Set(shards.map((shard) => shard.link!))) {
        const own = shards.filter((shard) => shard.link === heir);
        heir.limit?.inherit(Math.floor((reserved * own.length) / shards.length));
      }
    }
  }

  /** Only a node of the same store could claim them, so they are not held against those of a new one. */
  total(links: readonly NodeLink[], now: number): number {
    if (this.held.length === 0) return 0;
    this.held = this.held.filter(({ until }) => now < until);
    return this.held
      .filter(({ store }) => links.some((link) => link.shards === store))
      .reduce((sum, { reserved }) => sum + reserved, 0);
  }
}
