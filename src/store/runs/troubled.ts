/** The jobs that are in trouble now, found without reading history. */
import sql from "sql-template-tag";
import { FAILURE_STATES } from "../../model/run.js";
import { type Groups, inGroups } from "../filters.js";
import type { Session } from "../session.js";
import type { FailedRun } from "./finished-lately.js";
import { HAS_STARTED } from "./open.js";

export interface TroubleSearch {
  groups: Groups;
  limit: number;
}

/** The latest run of each open alert about failures, latest first. A job's stays open until the job succeeds. */
export function readAlertedFailures(
  session: Session,
  { groups, limit }: TroubleSearch,
): Promise<(FailedRun & { total: number })[]> {
  return session.all(sql`SELECT run_id AS id, job_group, job_name, task, last_at AS finished_at, total FROM {alerts}
    WHERE kind ${session.dialect.among("id", FAILURE_STATES)} AND recovered_at IS NULL AND run_id IS NOT NULL
      AND ${inGroups(session, groups)}
    ORDER BY last_at DESC LIMIT ${limit}`);
}

/** The ids of jobs' unfinished runs that have had a failed attempt, latest instant first. */
export async function findRetryingRuns(session: Session, { groups, limit }: TroubleSearch): Promise<string[]> {
  const rows = await session.all<{ id: string }>(sql`SELECT id FROM {open_runs}
    WHERE ${HAS_STARTED} AND job_name IS NOT NULL AND cancelled = 0 AND ${inGroups(session, groups)}
      AND (state = 'pending' OR attempt > 1) AND detail LIKE '%"earlier":[%"error":%'
    ORDER BY scheduled_at DESC LIMIT ${limit}`);
  return rows.map((row) => row.id);
}
