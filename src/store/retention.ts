/** The queries that find and delete what is too old to keep. Each deletes one small batch. */
import sql, { empty, raw, type Sql } from "sql-template-tag";
import { runIdRange } from "../model/ids.js";
import type { FinishedState } from "../model/run.js";
import type { Database } from "./database.js";
import { deleteFinishedRuns, findRunIds } from "./runs/history.js";
import { deleteLogs } from "./runs/logs.js";
import { deleteSteps, measureSteps } from "./runs/steps.js";
import { type Session, slices } from "./session.js";
import { type Table, typeOf } from "./table.js";
import type { FinishedRunRow } from "./tables.js";
import * as tables from "./tables.js";

export const DELETE_BATCH = 2000;

/** A run's logs may be megabytes, so fewer of those that have any are deleted at once. */
const LOGGED_DELETE_BATCH = 100;
/** One run may have many thousands of children, and no further run then joins it. */
const STEP_ROWS_AT_ONCE = 10_000;

export type OldRun = Pick<FinishedRunRow, "id" | "state" | "scheduled_at"> & { has_log: number };

export interface OldRunSearch {
  /** This many of the latest are passed over. */
  skip: number;
  limit: number;
  finishedBefore: number | undefined;
}

/** A job's finished runs, latest first. */
export function readOldRuns(
  session: Session,
  jobId: number,
  { skip, limit, finishedBefore }: OldRunSearch,
): Promise<OldRun[]> {
  const [low, high] = runIdRange(jobId);
  const settled = finishedBefore === undefined ? empty : sql`AND finished_at < ${finishedBefore}`;
  return session.all(sql`SELECT id, state, scheduled_at, CASE WHEN log IS NULL THEN 0 ELSE 1 END AS has_log FROM {runs}
    WHERE id > ${low} AND id < ${high} ${settled} ORDER BY id DESC LIMIT ${limit} OFFSET ${skip}`);
}

/** Records, for each job, that its runs for instants before the given time may be gone. */
export function raiseJobHorizons(session: Session, horizons: [jobId: number, prunedBefore: number][]): Promise<void> {
  const rows = horizons.map(([job_id, pruned_before]) => ({ job_id, state: null, fence: null, pruned_before }));
  return session.insert(tables.jobStates, rows, { greatest: ["pruned_before"] });
}

async function deleteWithLogs(tx: Session, ids: string[]): Promise<void> {
  const deleted = await deleteFinishedRuns(tx, ids);
  // One that has just been retried by hand is among the open runs, and keeps its log and steps.
  const kept = new Set(deleted < ids.length ? await findRunIds(tx, ids) : []);
  const gone = ids.filter((id) => !kept.has(id));
  await Promise.all([deleteLogs(tx, gone), deleteSteps(tx, gone)]);
}

/** Splits runs that have logs or steps into those that one transaction may delete. */
async function sliceLoggedRuns(db: Database, ids: string[]): Promise<string[][]> {
  const steps = await measureSteps(db, ids);
  const parts: string[][] = [];
  let rows = Infinity;
  for (const id of ids) {
    if (rows > STEP_ROWS_AT_ONCE || parts.at(-1)!.length === LOGGED_DELETE_BATCH) {
      parts.push([]);
      rows = 0;
    }
    parts.at(-1)!.push(id);
    rows += steps.get(id)?.row_count ?? 0;
  }
  return parts;
}

/** Deletes finished runs with their logs and steps. Those that had no log when they were read may have one from a late result. */
export async function deleteOldRuns(db: Database, runs: OldRun[]): Promise<void> {
  const idsOf = (hasLog: number): string[] => runs.filter((run) => run.has_log === hasLog).map((run) => run.id);
  for (const ids of [...slices(idsOf(0)), ...(await sliceLoggedRuns(db, idsOf(1)))])
    await db.transaction((tx) => deleteWithLogs(tx, ids));
}

async function deleteLoggedRuns(db: Database, where: Sql): Promise<void> {
  const { byPrimaryKey, forUpdate } = db.dialect;
  const found = await db.all<{ id: string }>(sql`SELECT id FROM {runs} WHERE ${where}`);
  for (const ids of await sliceLoggedRuns(
    db,
    found.map((row) => row.id),
  )) {
    await db.transaction(async (tx) => {
      // The test is made again: a run may have been retried since.
      const locked = await tx.all<{ id: string }>(
        sql`SELECT id FROM {runs} t ${byPrimaryKey} WHERE id ${tx.dialect.among("id", ids)} AND ${where} ${forUpdate}`,
      );
      await deleteWithLogs(
        tx,
        locked.map((row) => row.id),
      );
    });
  }
}

/**
 * Deletes the oldest runs in one state that finished at or after `from` and before `horizon`. Those without a log go
 * as a range of the index, which costs a quarter of doing it by ids. Resolves to where it stopped, or undefined if there
 * was nothing.
 */
export async function deleteRunsByAge(
  session: Database,
  state: FinishedState,
  from: number,
  horizon: number,
): Promise<number | undefined> {
  const range = sql`state = ${state} AND finished_at >= ${from}`;
  const timeAt = async (offset: number): Promise<number | undefined> => {
    const row = await session.one<{ finished_at: number }>(sql`SELECT finished_at FROM {runs}
      WHERE ${range} AND finished_at < ${horizon} ORDER BY finished_at LIMIT 1 OFFSET ${offset}`);
    return row?.finished_at;
  };
  if ((await timeAt(0)) === undefined) return undefined;
  const last = await timeAt(DELETE_BATCH);
  const until = last === undefined ? horizon : last + 1;
  // The horizon first, so that a gap in history is never taken for a fact.
  await session.insert(tables.settings, [{ name: "pruned-before", amount: horizon, content: null }], {
    greatest: ["amount"],
  });
  const old = sql`${range} AND finished_at < ${until}`;
  await session.run(sql`DELETE FROM {runs} WHERE ${old} AND log IS NULL`);
  await deleteLoggedRuns(session, old);
  return until;
}

/** Resolves to whether there may be more. */
async function deleteWhere(session: Session, table: Table, where: Sql): Promise<boolean> {
  const key = table.key[0]!;
  const rows = await session.all<{ id: string | number }>(
    sql`SELECT ${raw(key)} AS id FROM ${raw(`{${table.name}}`)} WHERE ${where} LIMIT ${DELETE_BATCH}`,
  );
  if (rows.length === 0) return false;
  // The test is made again: a key or a row may have been put to new use since.
  const among = session.dialect.among(typeOf(table.columns[key]!), [...new Set(rows.map((row) => row.id))]);
  await session.run(sql`${raw(`${session.dialect.deleteFrom(table.name)} WHERE ${key}`)} ${among} AND ${where}`);
  return rows.length === DELETE_BATCH;
}

/** The times before which each kind of row is no longer wanted. */
export interface Cutoffs {
  now: number;
  /** For what only explains runs, and goes when the last of them has. */
  history: number;
  counters: number;
  audit: number;
  /** For the pages of a backfill that was never started. */
  orphanPages: number;
}

/** Deletes a batch from each table but those of runs and jobs. Resolves to whether there may be more. */
export async function deleteExpiredRows(session: Session, cutoffs: Cutoffs): Promise<boolean> {
  const { now, history } = cutoffs;
  const expired: [Table, Sql][] = [
    [tables.runKeys, sql`expires_at <= ${now}`],
    [tables.limitBuckets, sql`taken = 0 AND idle_at < ${now}`],
    [tables.sessions, sql`expires_at <= ${now}`],
    [tables.jobVersions, sql`until_at < ${history}`],
    [tables.keptVerdicts, sql`kept_at < ${history}`],
    [tables.uptimes, sql`until_at < ${history}`],
    [tables.lostNodes, sql`lost_at < ${history}`],
    [tables.backfills, sql`finished_at < ${history}`],
    [tables.backfillPages, sql`made_at < ${cutoffs.orphanPages} AND backfill_id NOT IN (SELECT id FROM {backfills})`],
    [tables.counters, sql`minute_at < ${cutoffs.counters}`],
    [tables.audit, sql`made_at < ${cutoffs.audit}`],
    [tables.mail, sql`recipient NOT IN (SELECT id FROM {nodes}) AND sender NOT IN (SELECT id FROM {nodes})`],
    [
      tables.executors,
      sql`COALESCE(lost_at, linked_at) < ${history} AND linked_at < (SELECT MIN(started_at) FROM {nodes})`,
    ],
  ];
  let more = false;
  for (const [table, where] of expired) if (await deleteWhere(session, table, where)) more = true;
  return more;
}
