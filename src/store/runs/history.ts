/** Writes to `runs`, which holds the finished runs. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { type FinishedRunRow, runs } from "../tables.js";

export function insertFinishedRuns(tx: Session, rows: readonly FinishedRunRow[]): Promise<void> {
  return tx.insert(runs, rows);
}

export function updateFinishedRuns(tx: Session, rows: readonly FinishedRunRow[]): Promise<number> {
  return tx.update(runs, rows, { set: ["state", "started_at", "finished_at", "detail", "log"] });
}

export function deleteFinishedRuns(session: Session, ids: readonly string[]): Promise<number> {
  return session.delete(runs, ids);
}

/** Locks those of these runs that may have a lost attempt. Such a run always has a `detail`, and most others have none. */
export function lockCorrectableRuns(tx: Session, ids: readonly string[]): Promise<FinishedRunRow[]> {
  const { byPrimaryKey, forUpdate } = tx.dialect;
  return tx.allAmong(
    "id",
    ids,
    (among) => sql`SELECT * FROM {runs} t ${byPrimaryKey} WHERE id ${among} AND detail IS NOT NULL ${forUpdate}`,
  );
}

/** Those of these ids that a run has, finished or not. */
export async function findRunIds(session: Session, ids: readonly string[]): Promise<string[]> {
  const rows = await session.allAmong<{ id: string }>(
    "id",
    ids,
    (among) => sql`SELECT id FROM {open_runs} WHERE id ${among} UNION ALL SELECT id FROM {runs} WHERE id ${among}`,
  );
  return rows.map((row) => row.id);
}
