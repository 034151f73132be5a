/** Searches among one job's runs. A run's id starts with its job and its instant, so each reads a range of the key. */
import sql, { type Sql } from "sql-template-tag";
import { runIdRange } from "../../model/ids.js";
import type { FinishedState } from "../../model/run.js";
import { allOf } from "../filters.js";
import type { Session } from "../session.js";
import { readMerged } from "../union.js";
import { HAS_STARTED } from "./open.js";
import { FINISHED_COLUMNS, OPEN_COLUMNS, type RunRow } from "./record.js";

export interface InstantSearch {
  /** The scheduled time; both ends are included. */
  from?: number;
  to?: number;
  order?: "ASC" | "DESC";
  limit: number;
}

/** A test that a run is this job's, and for an instant from `from` to `to`. */
export function ofJob(jobId: number, from?: number, to?: number): Sql {
  const [low, high] = runIdRange(jobId, from, to);
  return sql`id > ${low} AND id < ${high}`;
}

function searchBothTables(session: Session, jobId: number, search: InstantSearch, test?: Sql): Promise<RunRow[]> {
  const rest = sql`${session.dialect.byPrimaryKey} WHERE ${allOf(ofJob(jobId, search.from, search.to), test)}`;
  const queries = [
    sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} ${rest}`,
    sql`SELECT ${FINISHED_COLUMNS} FROM {runs} ${rest}`,
  ];
  return readMerged(session, queries, `id ${search.order ?? "ASC"}`, search.limit);
}

/** Finished or not, by instant. */
export function findRunsOfJob(session: Session, jobId: number, search: InstantSearch): Promise<RunRow[]> {
  return searchBothTables(session, jobId, search);
}

/** The runs that also stand for earlier, missed instants: those of the trigger with this number, or of any. */
export function findRunsWithMisses(
  session: Session,
  jobId: number,
  { trigger, ...search }: InstantSearch & { trigger: number | undefined },
): Promise<RunRow[]> {
  const pattern = trigger === undefined ? "%" : `%-%-${trigger.toString(36)}-%`;
  return searchBothTables(session, jobId, search, sql`id LIKE ${pattern} AND detail LIKE '%"missedSince"%'`);
}

function findLatest(session: Session, where: Sql): Promise<RunRow | undefined> {
  return session.one(sql`SELECT ${FINISHED_COLUMNS} FROM {runs} ${session.dialect.byPrimaryKey}
    WHERE ${where} ORDER BY id DESC LIMIT 1`);
}

/** The finished run with the latest instant. */
export function findLastFinishedRun(session: Session, jobId: number): Promise<RunRow | undefined> {
  return findLatest(session, ofJob(jobId, 0, Infinity));
}

/**
 * Of the runs that had an attempt and finished in (after, until], other than `except`, the one with the latest instant.
 */
export function findRunFinishedBetween(
  session: Session,
  jobId: number,
  { after, until, except }: { after: number; until: number; except: string },
): Promise<RunRow | undefined> {
  return findLatest(
    session,
    sql`${ofJob(jobId, 0, until)} AND id <> ${except} AND attempt > 0 AND finished_at > ${after} AND finished_at <= ${until}`,
  );
}

/** Those that have started come first. */
export function findOpenRunsOfJob(session: Session, jobId: number, limit: number): Promise<RunRow[]> {
  return session.all(sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} ${session.dialect.byPrimaryKey}
    WHERE ${ofJob(jobId)} ORDER BY wake_at, id LIMIT ${limit}`);
}

/** The earliest run that has started and not finished, even if it is between attempts. */
export function findStartedRun(
  session: Session,
  jobId: number,
): Promise<Pick<RunRow, "id" | "scheduled_at"> | undefined> {
  return session.one(
    sql`SELECT id, scheduled_at FROM {open_runs} WHERE ${ofJob(jobId)} AND ${HAS_STARTED} ORDER BY id LIMIT 1`,
  );
}

export interface TriggeredRun {
  id: string;
  trigger_name: string;
  scheduled_at: number;
  state: FinishedState | "open";
}

/** Every run that belongs to a trigger, for the instants from `from` to `to`. */
export function readTriggeredRuns(session: Session, jobId: number, from: number, to: number): Promise<TriggeredRun[]> {
  const where = sql`${ofJob(jobId, from, to)} AND trigger_name IS NOT NULL`;
  return session.all(sql`SELECT id, trigger_name, scheduled_at, 'open' AS state FROM {open_runs} WHERE ${where}
    UNION ALL SELECT id, trigger_name, scheduled_at, state FROM {runs} WHERE ${where}`);
}
