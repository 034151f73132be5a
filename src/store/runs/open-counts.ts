/** Counts of unfinished runs, by when they are due. */
import sql from "sql-template-tag";
import type { RunState } from "../../model/run.js";
import { type Groups, inGroups } from "../filters.js";
import { groupIsPaused } from "../jobs/paused-groups.js";
import { IN_LIMITED_LANE } from "../limits/waiting.js";
import type { Session } from "../session.js";

/** Counts the runs that are running, and those that are due but have not started, up to `limit` in all. */
export async function countDueRuns(
  session: Session,
  { now, groups, limit }: { now: number; groups: Groups; limit: number },
): Promise<{ running: number; waiting: number }> {
  const rows = await session.all<{ state: string; total: number }>(sql`SELECT state, COUNT(*) AS total FROM (
    SELECT state FROM {open_runs} WHERE wake_at <= ${now} AND ${inGroups(session, groups)}
      AND (state = 'running' OR (cancelled = 0 AND scheduled_at <= ${now}))
    ORDER BY wake_at LIMIT ${limit}) AS due GROUP BY state`);
  const count = (state: RunState): number => rows.find((row) => row.state === state)?.total ?? 0;
  return { running: count("running"), waiting: count("pending") };
}

/** Of the runs that are due in [from, to), when the one after the first `skip` is. Undefined if there are no more. */
export async function findDueTimeAfter(
  session: Session,
  { from, to, skip }: { from: number; to: number; skip: number },
): Promise<number | undefined> {
  const row = await session.one<{ wake_at: number }>(
    sql`SELECT wake_at FROM {open_runs} WHERE wake_at >= ${from} AND wake_at < ${to} ORDER BY wake_at LIMIT 1 OFFSET ${skip}`,
  );
  return row?.wake_at;
}

export interface OneOffCount {
  job_group: string;
  pool: string;
  /** The start of the second in which they are due. */
  due: number;
  size: number;
  /** Null unless they are in a limited lane. */
  limited_lane: string | null;
  /** The id of one of them. */
  sample: string;
}

/** The one-off runs that are due in [from, to), and neither cancelled nor paused. */
export function countOneOffsBySecond(
  session: Session,
  { from, to, groups }: { from: number; to: number; groups: Groups },
): Promise<OneOffCount[]> {
  const lane = sql`CASE WHEN ${IN_LIMITED_LANE} THEN lane END`;
  return session.all(
    sql`SELECT job_group, pool, wake_at - wake_at % 1000 AS due, COUNT(*) AS size,
      ${lane} AS limited_lane, MIN(id) AS sample FROM {open_runs}
      WHERE wake_at >= ${from} AND wake_at < ${to} AND job_name IS NULL AND cancelled = 0 AND ${inGroups(session, groups)}
      AND NOT ${groupIsPaused("{open_runs}")}
      GROUP BY job_group, pool, wake_at - wake_at % 1000, ${lane}`,
  );
}
