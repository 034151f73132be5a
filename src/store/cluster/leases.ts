/** Who may write to which shard. All of it runs on a node's firing connection, between batches. */
import sql, { type Sql } from "sql-template-tag";
import { CarillonError } from "../../model/errors.js";
import { sendChanges } from "../changes.js";
import type { Database } from "../database.js";
import { byKey } from "../dialects/dialect.js";
import type { Session } from "../session.js";
import { leases, lostNodes, type NodeRow, nodes, type ShardRow, shards } from "../tables.js";

export interface Lease {
  node: string;
  /** Raised each time the node starts afresh, so that a transaction from before cannot commit after. */
  term: number;
}

/** What a node's firing connections are called, so that they can be ended. */
export const writersOf = (node: string): string[] => [node, `${node} 2`];

export async function endWriters(db: Database, node: string): Promise<void> {
  for (const writer of writersOf(node)) await db.driver.endSessions(db.runner, writer);
}

/** It counts as an outage, so that no row of the batch is blamed for it. */
export const leaseEnded = (): CarillonError =>
  new CarillonError("unavailable", "the lease has ended, as this node was silent for too long");

/** Selects the lease if it stands, and locks it. The lock is shared, since a node may have several writes under way. */
export function lockedLease({ dialect }: Session, { node, term }: Lease): Sql {
  return sql`SELECT term FROM {leases} t WHERE node = ${node} AND term = ${term} ${dialect.forShare}`;
}

/** Until the transaction ends. */
export async function holdLease(tx: Session, lease: Lease): Promise<void> {
  if ((await tx.all(byKey(lockedLease(tx, lease)))).length === 0) throw leaseEnded();
}

/** Starts a new term. It waits for any transaction of the last one, so whatever that did is visible afterwards. */
export async function takeLease(db: Database, lease: Lease): Promise<void> {
  await db.transaction(async (tx) => {
    // A lease without a node's row would never expire.
    const alive = await tx.one(sql`SELECT id FROM {nodes} WHERE id = ${lease.node} ${tx.dialect.forShare}`);
    if (!alive) throw new Error("this node has no heartbeat in the store yet");
    await tx.insert(leases, [lease], { greatest: ["term"] });
    // The others may have given this node up while it was frozen or cut off.
    await tx.delete(lostNodes, [lease.node]);
  });
}

/** Removes nodes and their leases and records them as lost, except any that has beaten again. Their shards are then free to take. */
export async function expireNodes(db: Database, silent: NodeRow[]): Promise<void> {
  // One that froze in a transaction holds its lease's row, and perhaps another's, so all are ended before any is removed.
  for (const { id, beat } of silent) {
    const stillSilent = await db.one(sql`SELECT id FROM {nodes} WHERE id = ${id} AND beat = ${beat}`);
    if (stillSilent) await endWriters(db, id);
  }
  for (const { id, label, beat, beat_at } of silent) {
    await db.transaction(async (tx) => {
      if (!(await tx.run(sql`DELETE FROM {nodes} WHERE id = ${id} AND beat = ${beat}`))) return;
      await tx.delete(leases, [id]);
      await tx.insert(lostNodes, [{ id, label, lost_at: beat_at }], { replace: ["lost_at"] });
    });
  }
}

/** A shard whose owner has no lease is given as having none. */
export function readShards(session: Session): Promise<ShardRow[]> {
  return session.all(
    sql`SELECT s.id, l.node AS owner, s.epoch, s.fence_limit FROM {shards} s LEFT JOIN {leases} l ON l.node = s.owner ORDER BY s.id`,
  );
}

export async function readLeaseHolders(session: Session): Promise<Set<string>> {
  return new Set((await session.all<{ node: string }>(sql`SELECT node FROM {leases}`)).map((row) => row.node));
}

/**
 * Gives each shard, if it is still at the epoch that was read, to its new owner, whose next poll finds out. Resolves to
 * the rows as it tried to write them, with epochs above `floor`.
 */
export async function moveShards(tx: Session, moves: ShardRow[], floor = 0): Promise<ShardRow[]> {
  const raised = moves
    .map((row) => ({ ...row, old_epoch: row.epoch, epoch: Math.max(row.epoch, floor) + 1 }))
    .sort((a, b) => a.id - b.id);
  await tx.update(shards, raised, { set: ["owner", "epoch"], expect: ["epoch"] });
  const firstOfEach = new Map(moves.filter((move) => move.owner !== null).map((move) => [move.owner, move.id]));
  await sendChanges(
    tx,
    [...firstOfEach.values()].map((shard) => [shard, { type: "shard" }]),
  );
  return raised;
}

/** Removes a node that is stopping, with its lease. Resolves to false if the lease had already ended. */
export async function removeNode(tx: Session, id: string): Promise<boolean> {
  await tx.delete(nodes, [id]);
  return (await tx.delete(leases, [id])) > 0;
}

/** Raises each shard's `fence_limit`, unless another batch of the same owner has raised it further. */
export function reserveFences(tx: Session, limits: Omit<ShardRow, "owner">[]): Promise<void> {
  // The rows exist, so only the limit is written. In one order, so that two batches cannot deadlock.
  const rows = limits.map((row) => ({ ...row, owner: null })).sort((a, b) => a.id - b.id);
  return tx.insert(shards, rows, { greatest: ["fence_limit"] });
}
