/** Queries on `paused_groups`. */
import sql, { raw, type Sql } from "sql-template-tag";
import type { Session } from "../session.js";
import { pausedGroups } from "../tables.js";

/** The `job_group` under which a pause of everything is kept. */
export const EVERY_GROUP = "";

export async function readPausedGroups(session: Session): Promise<Set<string>> {
  const rows = await session.all<{ job_group: string }>(sql`SELECT job_group FROM {paused_groups}`);
  return new Set(rows.map((row) => row.job_group));
}

/** A test that the group of a row of `table` is paused, or that everything is. */
export function groupIsPaused(table: string): Sql {
  return raw(`EXISTS (SELECT 1 FROM {paused_groups} p WHERE p.job_group IN (${table}.job_group, '${EVERY_GROUP}'))`);
}

/** Resolves to whether this changed anything. The caller holds the definitions lock exclusively. */
export async function setGroupPaused(tx: Session, group: string, paused: boolean, now: number): Promise<boolean> {
  const stored = await tx.one(sql`SELECT paused_at FROM {paused_groups} WHERE job_group = ${group}`);
  if (Boolean(stored) === paused) return false;
  if (paused) await tx.insert(pausedGroups, [{ job_group: group, paused_at: now }]);
  else await tx.delete(pausedGroups, [group]);
  return true;
}
