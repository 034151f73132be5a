/** Reads of the runs of all jobs that finished since some time, through the index on state and finishing time. */
import sql, { join, raw } from "sql-template-tag";
import type { FinishedState } from "../../model/run.js";
import { type Groups, inGroups } from "../filters.js";
import type { Session } from "../session.js";
import type { FinishedRunRow } from "../tables.js";

export type Failure = Pick<FinishedRunRow, "id" | "job_group" | "job_name" | "task" | "finished_at">;

/** Latest first. */
export function readFailuresSince(
  session: Session,
  { state, since, groups, limit }: { state: FinishedState; since: number; groups: Groups; limit: number },
): Promise<Failure[]> {
  return session.all(sql`SELECT id, job_group, job_name, task, finished_at FROM {runs}
    WHERE state = ${state} AND finished_at >= ${since} AND ${inGroups(session, groups)}
    ORDER BY finished_at DESC LIMIT ${limit}`);
}

export type FinishTime = Pick<FinishedRunRow, "id" | "finished_at">;

/** In no order. */
export function readFinishTimesSince(
  session: Session,
  { states, since, limit }: { states: readonly FinishedState[]; since: number; limit: number },
): Promise<FinishTime[]> {
  return session.all(sql`SELECT id, finished_at FROM {runs}
    WHERE state IN (${join(states)}) AND finished_at >= ${since} LIMIT ${limit}`);
}

export type RunSummary = Omit<FinishedRunRow, "started_at" | "executor" | "fence" | "detail" | "log">;

const SUMMARY_COLUMNS = raw(
  "id, job_group, job_name, trigger_name, pool, task, state, scheduled_at, finished_at, attempt",
);

/** Leaves out any run that has been retried or pruned since its id was read. */
export function readRunSummaries(session: Session, ids: string[]): Promise<RunSummary[]> {
  return session.allAmong("id", ids, (among) => sql`SELECT ${SUMMARY_COLUMNS} FROM {runs} WHERE id ${among}`);
}
