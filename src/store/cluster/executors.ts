/** Queries on `executors`, which holds what each executor process said about itself when it linked. */
import { executors } from "../tables.js";
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import type { ExecutorRow } from "../tables.js";

export function readExecutors(session: Session, ids: string[]): Promise<Omit<ExecutorRow, "declarations">[]> {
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

export function saveExecutor(session: Session, row: ExecutorRow): Promise<void> {
  return session.insert(executors, [row], { replace: ["linked_at", "declarations"] });
}
