/** The jobs that are in trouble now, found without reading history. */
import sql from "sql-template-tag";
import { FAILURE_STATES } from "../../model/run.js";
import { type Groups, inGroups } from "../filters.js";
import type { Session } from "../session.js";
import { unionAll } from "../union.js";
import type { FailedRun } from "./finished-lately.js";
import { HAS_STARTED, WAKE_AT_ADOPTION } from "./open.js";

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

/** No index tells a one-off that waits for a retry from one that waits to begin, so only this many of a queue are read. */
const QUEUED_RUNS_READ = 10_000;

export type RetryingRun = Pick<FailedRun, "id" | "job_group" | "job_name" | "task">;

/**
 * For each job, and each task's one-off work, one unfinished run that has had a failed attempt; latest instant first.
 * A job's run counts as started between its attempts. A one-off goes back to the queue, where it is looked for among
 * the runs that have been due longest and among those that come due next, so that a backlog hides no coming retry.
 */
export function findRetryingRuns(
  session: Session,
  { groups, limit, now }: TroubleSearch & { now: number },
): Promise<RetryingRun[]> {
  const runs = sql`SELECT id, job_group, job_name, task, state, scheduled_at, attempt, cancelled, detail, wake_at
    FROM {open_runs} WHERE`;
  const front = sql`ORDER BY wake_at LIMIT ${QUEUED_RUNS_READ}`;
  const searched = unionAll([
    sql`${runs} ${HAS_STARTED}`,
    sql`${runs} wake_at > ${WAKE_AT_ADOPTION} AND wake_at <= ${now} ${front}`,
    sql`${runs} wake_at > ${now} ${front}`,
  ]);
  return session.all(sql`SELECT MIN(id) AS id, job_group, job_name, task FROM (${searched}) AS searched
    WHERE (${HAS_STARTED} OR job_name IS NULL) AND cancelled = 0 AND ${inGroups(session, groups)}
      AND (state = 'pending' OR attempt > 1) AND detail LIKE '%"earlier":[%"error":%'
    GROUP BY job_group, job_name, task ORDER BY MAX(scheduled_at) DESC LIMIT ${limit}`);
}
