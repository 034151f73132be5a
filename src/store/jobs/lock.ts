import sql from "sql-template-tag";
import type { Session } from "../session.js";

/**
 * Writes to single jobs share this lock. One whose effect spans jobs that it cannot name beforehand (a group's
 * pause, a calendar, a dependency, a prune) takes it alone, so that no job slips past it. Firing never takes it.
 */
export async function lockDefinitions(tx: Session, mode: "shared" | "alone"): Promise<void> {
  const lock = mode === "shared" ? tx.dialect.forShare : tx.dialect.forUpdate;
  await tx.all(sql`SELECT name FROM {settings} t WHERE name = 'definitions-lock' ${lock}`);
}
