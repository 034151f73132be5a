/** The connections that the database server has. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";

/** Those of these ids that are open. Only for a database whose connections have ids. */
export async function readOpenConnections(session: Session, ids: number[]): Promise<Set<number>> {
  const { dialect } = session;
  const rows = await session.all<{ id: number }>(
    sql`SELECT id FROM (${dialect.connections}) AS c WHERE id ${dialect.among("bigint", ids)}`,
  );
  return new Set(rows.map(({ id }) => id));
}
