/** Queries on `paused_groups`. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";

/** The `job_group` under which a pause of everything is kept. */
export const EVERY_GROUP = "";

export async function readPausedGroups(session: Session): Promise<Set<string>> {
  const rows = await session.all<{ job_group: string }>(sql`SELECT job_group FROM {paused_groups}`);
  return new Set(rows.map((row) => row.job_group));
}
