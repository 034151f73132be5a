/** Reading and locking runs by their ids. */
import sql from "sql-template-tag";
import { byKey } from "../dialects/dialect.js";
import { type Groups, inGroups } from "../filters.js";
import { lockRunsOrGiveWay } from "../row-locks.js";
import type { Session } from "../session.js";
import type { FinishedRunRow } from "../tables.js";
import { CANCELLED, HAS_STARTED, readOpenRuns } from "./open.js";
import { findRun, OPEN_COLUMNS, type RunRow, selectRuns } from "./record.js";

/** Finished or not, in no order. */
export function readRuns(session: Session, ids: string[]): Promise<RunRow[]> {
  return session.allAmong("id", ids, (among) => byKey(selectRuns(sql`id ${among}`)));
}

/** Those of these ids whose runs are running, or may yet start. */
export async function findUnfinished(session: Session, ids: string[]): Promise<string[]> {
  const rows = await session.allAmong<{ id: string }>(
    "id",
    ids,
    (among) => sql`SELECT id FROM {open_runs} WHERE id ${among} AND (cancelled = 0 OR state = 'running')`,
  );
  return rows.map((row) => row.id);
}

/** Those of these ids whose runs have been cancelled while pending, or by force, and are not in history yet. */
export function findUnfiled(session: Session, ids: string[]): Promise<{ id: string }[]> {
  return session.allAmong(
    "id",
    ids,
    (among) =>
      sql`SELECT id FROM {open_runs} WHERE id ${among} AND (cancelled = ${CANCELLED.forced} OR cancelled <> 0 AND state = 'pending')`,
  );
}

/** Those of the runs that are unfinished, and that nobody has yet asked to cancel. */
export function readCancellableRuns(
  session: Session,
  ids: string[],
  groups: Groups,
): Promise<Pick<RunRow, "id" | "job_group" | "state">[]> {
  return session.allAmong(
    "id",
    ids,
    (among) =>
      sql`SELECT id, job_group, state FROM {open_runs} WHERE id ${among} AND cancelled IN (0, ${CANCELLED.jobDeleted}) AND ${inGroups(session, groups)}`,
  );
}

/**
 * Like `findRun`, for a transaction that is about to change the run. A caller's transaction may have made the run itself,
 * or may be too old to see it.
 */
export async function findLatestRun(tx: Session, id: string): Promise<RunRow | undefined> {
  return (await findRun(tx.committed ?? tx, id)) ?? (tx.committed && (await readOpenRuns(tx, [id]))[0]);
}

/** Reads the latest state of an open run whose row this transaction has locked. */
export async function readLockedRun(tx: Session, id: string): Promise<RunRow> {
  return (await tx.one<RunRow>(
    sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} t WHERE id = ${id} ${tx.dialect.forUpdate}`,
  ))!;
}

/** Locks those of the runs that have never started, and resolves to their ids. */
export async function lockUnstartedRuns(tx: Session, ids: string[]): Promise<string[]> {
  const { byPrimaryKey, forUpdate } = tx.dialect;
  await lockRunsOrGiveWay(tx, ids);
  const rows = await tx.allAmong<{ id: string }>(
    "id",
    ids,
    (among) =>
      sql`SELECT id FROM {open_runs} t ${byPrimaryKey} WHERE id ${among} AND NOT (${HAS_STARTED}) ${forUpdate}`,
  );
  return rows.map((row) => row.id);
}

/** Locks and reads those of the runs that have finished. */
export function lockFinishedRuns(tx: Session, ids: string[], groups?: Groups): Promise<FinishedRunRow[]> {
  const { byPrimaryKey, forUpdate } = tx.dialect;
  return tx.allAmong(
    "id",
    ids,
    (among) => sql`SELECT * FROM {runs} t ${byPrimaryKey} WHERE id ${among} AND ${inGroups(tx, groups)} ${forUpdate}`,
  );
}
