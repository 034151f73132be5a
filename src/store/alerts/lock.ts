import sql from "sql-template-tag";
import type { Session } from "../session.js";

/** Held by every transaction that changes alerts, destinations or messages, since two nodes may do so at once. */
export async function lockAlerts(tx: Session): Promise<void> {
  await tx.all(sql`SELECT name FROM {settings} t WHERE name = 'alerts-lock' ${tx.dialect.forUpdate}`);
}
