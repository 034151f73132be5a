/** Reads `open_runs` in the order of its lanes; see `model/lane.ts`. */
import sql, { raw } from "sql-template-tag";
import type { LanePosition } from "../../model/lane.js";
import type { Session } from "../session.js";
import type { OpenRunRow } from "../tables.js";
import { readMerged } from "../union.js";

/** Enough of a run to decide whether to read all of it. */
export type LaneEntry = LanePosition & Pick<OpenRunRow, "shard" | "size"> & { lane: string };

const ENTRY = raw("lane, wake_at, precedence, id, shard, size");
const LANE_ORDER = "lane, wake_at, precedence, id";

/** The runs of one lane that are in these shards, from a position on. */
export function readLane(
  session: Session,
  lane: string,
  from: LanePosition,
  shards: number[],
  limit: number,
): Promise<LaneEntry[]> {
  const own = sql`SELECT ${ENTRY} FROM {open_runs} WHERE lane = ${lane} AND shard ${session.dialect.among("int", shards)}`;
  // Three plain ranges, because no one form of a comparison of several columns uses the index on every database.
  const ranges = [
    sql`${own} AND wake_at = ${from.wake_at} AND precedence = ${from.precedence} AND id >= ${from.id}`,
    sql`${own} AND wake_at = ${from.wake_at} AND precedence > ${from.precedence}`,
    sql`${own} AND wake_at > ${from.wake_at}`,
  ];
  return readMerged(session, ranges, LANE_ORDER, limit);
}

/** The runs of the lanes that sort after this one, in every shard. The last lane may be cut short. */
export function readLanesAfter(session: Session, lane: string, limit: number): Promise<LaneEntry[]> {
  return session.all(
    sql`SELECT ${ENTRY} FROM {open_runs} WHERE lane > ${lane} ORDER BY ${raw(LANE_ORDER)} LIMIT ${limit}`,
  );
}
