import sql from "sql-template-tag";
import type { AlertKind } from "../../model/alert.js";
import type { Session } from "../session.js";
import type { AlertRow } from "../tables.js";

/** The alerts of these kinds that have not recovered. */
export function readOpenAlerts(
  session: Session,
  kinds: readonly AlertKind[],
): Promise<Pick<AlertRow, "subject" | "run_id">[]> {
  return session.all(
    sql`SELECT subject, run_id FROM {alerts} WHERE kind ${session.dialect.among("id", kinds)} AND recovered_at IS NULL`,
  );
}
