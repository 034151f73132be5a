/** Queries on `executors`, which holds what each executor process said about itself when it linked. */
import { executors } from "../tables.js";
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import type { ExecutorRow } from "../tables.js";

export function readExecutors(
  session: Session,
  ids: string[],
): Promise<Omit<ExecutorRow, "declarations" | "lost_at" | "stopped_at">[]> {
  return session.allAmong(
    "id",
    ids,
    (among) =>
      sql`SELECT id, pool, label, labels, address, concurrency, tasks, linked_at FROM {executors} WHERE id ${among}`,
  );
}

export function readExecutorDeclarations(session: Session, ids: string[]): Promise<ExecutorRow[]> {
  return session.allAmong("id", ids, (among) => sql`SELECT * FROM {executors} WHERE id ${among}`);
}

/** An executor that links again is no longer lost. */
export function saveExecutor(session: Session, row: Omit<ExecutorRow, "lost_at" | "stopped_at">): Promise<void> {
  const linked = { ...row, lost_at: null, stopped_at: null };
  return session.insert(executors, [linked], { replace: ["linked_at", "declarations", "lost_at", "stopped_at"] });
}

/** Those of these that some node has given up, and that have not linked to any since. */
export async function findLostExecutors(session: Session, ids: string[]): Promise<string[]> {
  const rows = await session.allAmong<{ id: string }>(
    "id",
    ids,
    (among) => sql`SELECT id FROM {executors} WHERE id ${among} AND lost_at IS NOT NULL`,
  );
  return rows.map(({ id }) => id);
}

export interface ExecutorEnd {
  id: string;
  ending: "lost" | "stopped";
  /** When it was last known to be alive. */
  at: number;
}

export async function saveExecutorEnd(session: Session, { id, ending, at }: ExecutorEnd): Promise<void> {
  const column = `${ending}_at` as const;
  await session.update(executors, [{ id, [column]: at }], { set: [column] });
}
