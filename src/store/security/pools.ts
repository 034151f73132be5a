import sql from "sql-template-tag";
import { inGroups } from "../filters.js";
import type { Session } from "../session.js";

/** Those of `pools` that some job of these groups uses. Deleted jobs do not count. */
export async function findPoolsInUse(session: Session, groups: readonly string[], pools: string[]): Promise<string[]> {
  const rows = await session.allAmong<{ pool: string }>(
    "name",
    pools,
    // The limit ends the search as soon as every pool has been found.
    (among) => sql`SELECT DISTINCT pool FROM {jobs}
      WHERE ${inGroups(session, groups)} AND pool ${among} AND definition IS NOT NULL LIMIT ${pools.length}`,
  );
  return rows.map((row) => row.pool);
}
