import sql from "sql-template-tag";
import type { Session } from "../session.js";

/**
 * Held until the transaction ends. Writes to single jobs share the lock. A write that affects jobs which it cannot name
 * beforehand (a group's pause, a calendar, a dependency, a prune) takes it exclusively, so that no job is added or
 * changed without its seeing it. Firing never takes it.
 */
export async function lockDefinitions(tx: Session, mode: "shared" | "exclusive"): Promise<void> {
  const lock = mode === "shared" ? tx.dialect.forShare : tx.dialect.forUpdate;
  await tx.all(sql`SELECT name FROM {settings} t WHERE name = 'definitions-lock' ${lock}`);
}
