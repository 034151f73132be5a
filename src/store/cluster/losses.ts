/** The nodes and executors that went away without stopping in good order. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { readMerged } from "../union.js";

export interface LossRow {
  id: string;
  label: string;
  /** Null for a node. */
  pool: string | null;
  lost_at: number;
}

/** Latest first. */
export function readLossesSince(session: Session, since: number, limit: number): Promise<LossRow[]> {
  const queries = [
    sql`SELECT id, label, pool, lost_at FROM {executors} WHERE lost_at >= ${since} AND stopped_at IS NULL`,
    sql`SELECT id, label, NULL AS pool, lost_at FROM {lost_nodes} WHERE lost_at >= ${since}`,
  ];
  return readMerged(session, queries, "lost_at DESC", limit);
}
