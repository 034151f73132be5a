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

/** Creates a node's row, or renews its heartbeat. `standby` is left as it is stored, since any node's API may set it. */
export function saveHeartbeat(session: Session, row: NodeRow): Promise<void> {
  return session.insert(nodes, [row], { replace: ["beat", "beat_at", "report"] });
}

/** Every node, each with the database's time at the moment of reading. */
export function readHeartbeats(session: Session): Promise<(NodeRow & { clock: number })[]> {
  return session.all(sql`SELECT n.*, ${session.dialect.now} AS clock FROM {nodes} n`);
}
