/** Counts of unfinished runs, by when they are due. */
import sql from "sql-template-tag";
import type { RunState } from "../../model/run.js";
import { type Groups, inGroups } from "../filters.js";
import { groupIsPaused } from "../jobs/paused-groups.js";
import { IN_LIMITED_LANE } from "../limits/waiting.js";
import type { Session } from "../session.js";
import { HAS_STARTED } from "./open.js";
import { parseDetail } from "./record.js";

/** Details may be large, so only this many are in memory at once. */
const DETAILS_PER_READ = 500;

interface DueSearch {
  now: number;
  groups: Groups;
  limit: number;
}

/**
 * A run that holds its job's place while it waits for a retry, a postponement or its steps has no time in `wake_at`. Only
 * its detail tells whether it is due. At most `limit` of them are read.
 */
async function countDueHolders(session: Session, { now, groups, limit }: DueSearch): Promise<number> {
  let due = 0;
  let after = "";
  for (let read = 0; read < limit; read += DETAILS_PER_READ) {
    const rows = await session.all<{ id: string; detail: string | null }>(sql`SELECT id, detail FROM {open_runs}
      WHERE ${HAS_STARTED} AND id > ${after} AND state = 'pending' AND cancelled = 0 AND scheduled_at <= ${now}
      AND ${inGroups(session, groups)} ORDER BY id LIMIT ${DETAILS_PER_READ}`);
    due += rows.filter(({ detail }) => (parseDetail(detail).notBefore ?? now) <= now).length;
    if (rows.length < DETAILS_PER_READ) break;
    after = rows.at(-1)!.id;
  }
  return due;
}

/** Counts the runs that are running, and those that are due but have not started, up to `limit` in all. */
export async function countDueRuns(session: Session, search: DueSearch): Promise<{ running: number; waiting: number }> {
  const { now, groups, limit } = search;
  const [rows, holders] = await Promise.all([
    session.all<{ state: string; total: number }>(sql`SELECT state, COUNT(*) AS total FROM (
      SELECT state FROM {open_runs} WHERE wake_at <= ${now} AND ${inGroups(session, groups)}
        AND (state = 'running' OR (NOT (${HAS_STARTED}) AND cancelled = 0 AND scheduled_at <= ${now}))
      ORDER BY wake_at LIMIT ${limit}) AS due GROUP BY state`),
    countDueHolders(session, search),
  ]);
  const count = (state: RunState): number => rows.find((row) => row.state === state)?.total ?? 0;
  const running = count("running");
  return { running, waiting: Math.min(count("pending") + holders, limit - running) };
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
