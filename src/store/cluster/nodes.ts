/** Queries on `nodes`, which has a row for each scheduler process, and on the shards that they own. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { type NodeRow, nodes, type ShardRow } from "../tables.js";

/** Oldest first. */
export function readNodes(session: Session): Promise<NodeRow[]> {
  return session.all(sql`SELECT * FROM {nodes} ORDER BY started_at, id`);
}

/** The nodes whose last heartbeat was after `time`. */
export function readNodesSeenAfter(session: Session, time: number): Promise<NodeRow[]> {
  return session.all(sql`SELECT * FROM {nodes} WHERE beat_at > ${time}`);
}

/** Each shard with its recorded owner, whether or not that node still has a lease. */
export function readShardOwners(session: Session): Promise<ShardRow[]> {
  return session.all(sql`SELECT * FROM {shards} ORDER BY id`);
}

/** Resolves to false if there is no such node. */
export async function setNodeStandby(session: Session, id: string, standby: boolean): Promise<boolean> {
  return (await session.update(nodes, [{ id, standby: Number(standby) }], { set: ["standby"] })) > 0;
}
