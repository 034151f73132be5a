/** Queries on `run_steps`, and the lock under which an attempt adds to it. */
import sql, { empty, raw, type Sql } from "sql-template-tag";
import type { Session } from "../session.js";
import { type OpenRunRow, runSteps, stepChildren, type StepRow } from "../tables.js";

/** A step without its value. */
export type StepHead = Omit<StepRow, "content">;

const HEAD = raw(
  Object.keys(runSteps.columns)
    .filter((name) => name !== "content")
    .join(", "),
);

export type StepOwner = Pick<OpenRunRow, "id" | "fence" | "job_group" | "pool">;

/**
 * Locks the rows of runs whose attempts want to write steps, so that no attempt can be replaced until this transaction
 * ends. It never waits, and so cannot deadlock with a batch: `busy` lists the rows that others hold. A run whose `log`
 * is null is left out, since retention would not look for its steps.
 */
export async function lockStepOwners(
  tx: Session,
  ids: readonly string[],
): Promise<{ locked: Map<string, StepOwner>; busy: Set<string> }> {
  const read = (lock: Sql): Promise<StepOwner[]> =>
    tx.allAmong(
      "id",
      ids,
      (among) => sql`SELECT id, fence, job_group, pool FROM {open_runs} t ${tx.dialect.byPrimaryKey}
        WHERE id ${among} AND log IS NOT NULL ${lock}`,
    );
  const locked = new Map((await read(tx.dialect.skipLocked)).map((row) => [row.id, row]));
  const present = locked.size < ids.length ? await read(empty) : [];
  return { locked, busy: new Set(present.map(({ id }) => id).filter((id) => !locked.has(id))) };
}

/** A step that is stored already stays as it is. */
export function insertSteps(tx: Session, rows: readonly StepRow[]): Promise<void> {
  return tx.insert(runSteps, rows, {});
}

export function updateSteps(
  tx: Session,
  rows: readonly StepHead[],
  set: readonly ("made" | "ended" | "failed" | "finished_at")[],
): Promise<number> {
  return tx.update(runSteps, rows, { set });
}

/** The steps of these runs that make other runs or wait, in no order. */
export function readStepHeads(session: Session, runIds: readonly string[], { lock = false } = {}): Promise<StepHead[]> {
  const { byPrimaryKey, forUpdate } = session.dialect;
  return session.allAmong(
    "id",
    runIds,
    (among) => sql`SELECT ${HEAD} FROM {run_steps} t ${byPrimaryKey}
      WHERE run_id ${among} AND kind <> 'run' ${lock ? forUpdate : empty}`,
  );
}

export function findStep(session: Session, runId: string, step: number): Promise<StepHead | undefined> {
  return session.one(sql`SELECT ${HEAD} FROM {run_steps} WHERE run_id = ${runId} AND step = ${step}`);
}

/** In order. A value of more than `largest` characters is left out. */
export function readSteps(session: Session, runId: string, largest: number): Promise<StepRow[]> {
  return session.all(sql`SELECT ${HEAD}, CASE WHEN size <= ${largest} THEN content END AS content
    FROM {run_steps} WHERE run_id = ${runId} ORDER BY step`);
}

/** For each of these runs that has steps, the rows that they and their children take, and the size of their values. */
export async function measureSteps(
  session: Session,
  runIds: readonly string[],
): Promise<Map<string, { row_count: number; size: number }>> {
  const rows = await session.allAmong<{ run_id: string; row_count: number; size: number }>(
    "id",
    runIds,
    (among) => sql`SELECT run_id, SUM(made + 1) AS row_count, SUM(size) AS size FROM {run_steps}
      WHERE run_id ${among} GROUP BY run_id`,
  );
  return new Map(rows.map((row) => [row.run_id, row]));
}

export function deleteSteps(tx: Session, runIds: readonly string[]): Promise<unknown> {
  return Promise.all([tx.delete(runSteps, runIds), tx.delete(stepChildren, runIds)]);
}
