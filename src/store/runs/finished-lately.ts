/** Reads of the runs of all jobs that finished since some time, through the index on state and finishing time. */
import sql, { join, raw, type Sql } from "sql-template-tag";
import { FINISHED_STATES, type FinishedState } from "../../model/run.js";
import { type Groups, inGroups } from "../filters.js";
import type { Session } from "../session.js";
import type { FinishedRunRow } from "../tables.js";
import { unionAll } from "../union.js";

export type FailedRun = Pick<FinishedRunRow, "id" | "job_group" | "job_name" | "task" | "finished_at">;

/** Latest first. */
export function readFailuresSince(
  session: Session,
  { state, since, groups, limit }: { state: FinishedState; since: number; groups: Groups; limit: number },
): Promise<FailedRun[]> {
  return session.all(sql`SELECT id, job_group, job_name, task, finished_at FROM {runs}
    WHERE state = ${state} AND finished_at >= ${since} AND ${inGroups(session, groups)}
    ORDER BY finished_at DESC LIMIT ${limit}`);
}

export type FinishTime = Pick<FinishedRunRow, "id" | "finished_at">;

export type Outcomes = "successes" | "others";

export interface FinishedSince {
  outcomes: Outcomes;
  since: number;
  limit: number;
}

function finishTimes({ outcomes, since, limit }: FinishedSince): Sql {
  const states = FINISHED_STATES.filter((state) => (state === "succeeded") === (outcomes === "successes"));
  return sql`id, finished_at FROM {runs} WHERE state IN (${join(states)}) AND finished_at >= ${since} LIMIT ${limit}`;
}

/** In no order. */
export function readFinishTimesSince(session: Session, filter: FinishedSince): Promise<FinishTime[]> {
  return session.all(sql`SELECT ${finishTimes(filter)}`);
}

/**
 * The same, with how many such outcomes were stored in each minute from `storedSince` on. It is one statement, so that
 * the two parts see the same commits.
 */
export async function readFinishTimesAndCounts(
  session: Session,
  filter: FinishedSince,
  storedSince: number,
): Promise<{ finished: FinishTime[]; storedByMinute: Map<number, number> }> {
  const rows = await session.all<{ total: number; id: string | null; finished_at: number }>(
    unionAll([
      sql`SELECT 0 AS total, ${finishTimes(filter)}`,
      sql`SELECT SUM(${raw(`stored_${filter.outcomes}`)}) AS total, NULL AS id, minute_at FROM {counters}
        WHERE minute_at >= ${storedSince} GROUP BY minute_at`,
    ]),
  );
  return {
    finished: rows.filter((row): row is typeof row & FinishTime => row.id !== null),
    storedByMinute: new Map(rows.filter((row) => row.id === null).map((row) => [row.finished_at, row.total])),
  };
}

export type RunSummary = Omit<FinishedRunRow, "started_at" | "executor" | "fence" | "detail" | "log">;

const SUMMARY_COLUMNS = raw(
  "id, job_group, job_name, trigger_name, pool, task, state, scheduled_at, finished_at, attempt",
);

/** Leaves out any run that has been retried or pruned since its id was read. */
export function readRunSummaries(session: Session, ids: string[]): Promise<RunSummary[]> {
  return session.allAmong("id", ids, (among) => sql`SELECT ${SUMMARY_COLUMNS} FROM {runs} WHERE id ${among}`);
}
