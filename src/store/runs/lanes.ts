/** Reads `open_runs` in the order of its lanes; see `model/lane.ts`. */
import sql, { raw } from "sql-template-tag";
import { comparePositions, type LanePosition } from "../../model/lane.js";
import type { Fields } from "../dialects/dialect.js";
import type { Session } from "../session.js";
import type { OpenRunRow } from "../tables.js";
import { readMerged } from "../union.js";

/** Enough of a run to decide whether to read all of it. */
export type LaneEntry = LanePosition & Pick<OpenRunRow, "shard" | "size"> & { lane: string };

const ENTRY = raw("lane, wake_at, precedence, id, shard, size");
const LANE_ORDER = "lane, wake_at, precedence, id";

/** Up to `size` runs of one lane, from a position on. */
export type LaneRead = LanePosition & { lane: string; size: number };

const LANE_READ: Fields = [
  ["lane", "id"],
  ["wake_at", "bigint"],
  ["precedence", "int"],
  ["id", "id"],
  ["size", "int"],
];

function readLane(session: Session, { lane, size, ...from }: LaneRead, shards: number[]): Promise<LaneEntry[]> {
  const { dialect } = session;
  const own = sql`SELECT ${ENTRY} FROM {open_runs} ${dialect.byIndex("by_lane")}
    WHERE lane = ${lane} AND shard ${dialect.among("int", shards)}`;
  // Three plain ranges, because no one form of a comparison of several columns uses the index on every database.
  const ranges = [
    sql`${own} AND wake_at = ${from.wake_at} AND precedence = ${from.precedence} AND id >= ${from.id}`,
    sql`${own} AND wake_at = ${from.wake_at} AND precedence > ${from.precedence}`,
    sql`${own} AND wake_at > ${from.wake_at}`,
  ];
  return readMerged(session, ranges, LANE_ORDER, size);
}

/** Fewer where each lane takes a statement of its own. */
export const mostLanesPerRead = (session: Session): number => (session.dialect.joinsLaterally ? 300 : 50);

/** For each read, its runs that are in these shards. A limit by key makes thousands of lanes, each of which needs only a few. */
export async function readFromLanes(session: Session, reads: LaneRead[], shards: number[]): Promise<LaneEntry[][]> {
  const { dialect } = session;
  if (!dialect.joinsLaterally || reads.length === 0)
    return Promise.all(reads.map((read) => readLane(session, read, shards)));
  const entries = await session.all<LaneEntry>(sql`SELECT e.* FROM ${dialect.rows(
    LANE_READ,
    reads.map((read) => ({ ...read })),
  )} CROSS JOIN LATERAL (
    SELECT ${ENTRY} FROM {open_runs} WHERE lane = r.lane AND (wake_at, precedence, id) >= (r.wake_at, r.precedence, r.id)
    AND shard ${dialect.among("int", shards)} ORDER BY ${raw(LANE_ORDER)} LIMIT r.size) AS e`);
  const byLane = new Map(reads.map(({ lane }): [string, LaneEntry[]] => [lane, []]));
  for (const entry of entries) byLane.get(entry.lane)!.push(entry);
  return [...byLane.values()].map((own) => own.sort(comparePositions));
}

/** The runs of the lanes that sort after this one, in every shard. The last lane may be cut short. */
export function readLanesAfter(session: Session, lane: string, limit: number): Promise<LaneEntry[]> {
  return session.all(
    sql`SELECT ${ENTRY} FROM {open_runs} WHERE lane > ${lane} ORDER BY ${raw(LANE_ORDER)} LIMIT ${limit}`,
  );
}

/** The runs of these lanes, in every shard. The limit may cut one lane short, and leave out those that sort after it. */
export function readWholeLanes(session: Session, lanes: string[], limit: number): Promise<LaneEntry[]> {
  const { dialect } = session;
  return session.all(sql`SELECT ${ENTRY} FROM {open_runs} ${dialect.byIndex("by_lane")}
    WHERE lane ${dialect.among("id", lanes)} ORDER BY ${raw(LANE_ORDER)} LIMIT ${limit}`);
}

/** For each of these lanes that has any, how many of its runs in these shards are due and not cancelled. */
export async function countDueInLanes(
  session: Session,
  { lanes, shards, now }: { lanes: string[]; shards: number[]; now: number },
): Promise<Map<string, number>> {
  const rows = await session.allAmong<{ lane: string; total: number }>(
    "id",
    lanes,
    (among) => sql`SELECT lane, COUNT(*) AS total FROM {open_runs} WHERE lane ${among} AND wake_at <= ${now}
      AND shard ${session.dialect.among("int", shards)} AND cancelled = 0 GROUP BY lane`,
  );
  return new Map(rows.map(({ lane, total }) => [lane, total]));
}
