import {
  expireNodes,
  holdLease,
  type Lease,
  leaseEnded,
  moveShards,
  readLeaseHolders,
  readShards,
  removeNode,
  takeLease,
} from "../../store/cluster/leases.js";
import { reportOf } from "../../store/cluster/node-report.js";
import { readNodes } from "../../store/cluster/nodes.js";
import type { Database } from "../../store/database.js";
import type { ShardRow } from "../../store/tables.js";
import { planMoves } from "./balance.js";
import type { Membership } from "./membership.js";

export interface Share {
  own: ShardRow[];
  /** Some shard is not being fired yet, so it is worth looking again soon. */
  unsettled: boolean;
}

/** A node's lease, and its part in spreading the shards evenly. Used only between batches. */
export class Ownership {
  lease: Lease;
  /**
   * The epochs that this node has written under its present lease. It fires a shard only at such an epoch: any other may have been
   * read, as having no owner, by a node that is about to take it.
   */
  private readonly accepted = new Map<number, number>();
  private epochFloor = 0;

  constructor(
    private readonly db: Database,
    node: string,
    private readonly membership: Membership,
  ) {
    this.lease = { node, term: 0 };
  }

  async renew(epochFloor: number): Promise<void> {
    const { node, term } = this.lease;
    this.lease = { node, term: term + 1 };
    this.accepted.clear();
    this.epochFloor = epochFloor;
    await takeLease(this.db, this.lease);
  }

  async balance(state: "active" | "standby"): Promise<Share> {
    const { db, lease } = this;
    const silent = this.membership.expired.map(({ row }) => row);
    await expireNodes(db, silent);
    let shards = await readShards(db);
    const isOffered = ({ id, owner, epoch }: ShardRow): boolean =>
      owner === lease.node && this.accepted.get(id) !== epoch;
    const moves = planMoves(shards, await this.members(state), lease.node);
    moves.push(...shards.filter((shard) => isOffered(shard) && !moves.some(({ id }) => id === shard.id)));
    if (moves.length > 0) {
      const written = await db.transaction(async (tx) => {
        await holdLease(tx, lease);
        return moveShards(tx, moves, this.epochFloor);
      });
      for (const { id, owner, epoch } of written) if (owner === lease.node) this.accepted.set(id, epoch);
      shards = await readShards(db);
    }
    return {
      own: shards.filter((shard) => shard.owner === lease.node && !isOffered(shard)),
      unsettled: shards.some((shard) => shard.owner === null || isOffered(shard)),
    };
  }

  /** Hands every shard to the others, and leaves no trace for them to wait out. */
  async leave(): Promise<void> {
    const { db, lease } = this;
    const moves = planMoves(await readShards(db), await this.members("leaving"), lease.node);
    await db.transaction(async (tx) => {
      if (await removeNode(tx, lease.node)) await moveShards(tx, moves);
    });
  }

  /**
   * The nodes that should have shards. If all are on standby they keep them, firing nothing, so that results are
   * still recorded. It reads the store afresh: a heartbeat ago, a node that has now left was there.
   */
  private async members(state: "active" | "standby" | "leaving"): Promise<string[]> {
    const self = this.lease.node;
    const holders = await readLeaseHolders(this.db);
    if (!holders.has(self) && state !== "leaving") throw leaseEnded();
    const expired = new Set(this.membership.expired.map(({ row }) => row.id));
    const all = (await readNodes(this.db))
      .filter(({ id }) => holders.has(id) && !expired.has(id))
      .map((row) => ({ ...reportOf(row), id: row.id, ...(row.id === self && { state }) }));
    const active = all.filter((node) => node.state === "active");
    const choices = [active.filter((node) => !node.isolated), active, all.filter((node) => node.state !== "leaving")];
    return choices.find((nodes) => nodes.length > 0)?.map((node) => node.id) ?? [];
  }
}
