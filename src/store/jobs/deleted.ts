/** Queries on the rows that deleted jobs leave behind. */
import sql from "sql-template-tag";
import type { Database } from "../database.js";
import { ofJob } from "../runs/of-job.js";
import type { Session } from "../session.js";
import { jobStates } from "../tables.js";

/**
 * Removes the rows of jobs that were deleted before `before` and have no runs left. Resolves to whether there may be
 * more. One that code has declared stays, or an old executor would bring it back; so does one that another depends on.
 */
export async function forgetDeletedJobs(db: Database, before: number, limit: number): Promise<boolean> {
  const unwanted = sql`definition IS NULL AND declared IS NULL AND updated_at < ${before}
    AND id NOT IN (SELECT upstream_id FROM {dependencies})`;
  const rows = await db.all<{ id: number }>(
    sql`SELECT id FROM {jobs} WHERE ${unwanted} ORDER BY updated_at LIMIT ${limit}`,
  );
  const ids: number[] = [];
  for (const { id } of rows) {
    const own = ofJob(id);
    const run = await db.one(
      sql`SELECT id FROM {open_runs} WHERE ${own} UNION ALL SELECT id FROM {runs} WHERE ${own} LIMIT 1`,
    );
    if (!run) ids.push(id);
  }
  if (ids.length === 0) return false;
  const among = db.dialect.among("bigint", ids);
  await db.transaction(async (tx) => {
    // The test is made again: a job may have been put anew since.
    await tx.run(sql`DELETE FROM {jobs} WHERE id ${among} AND ${unwanted}`);
    const kept = new Set(
      (await tx.all<{ id: number }>(sql`SELECT id FROM {jobs} WHERE id ${among}`)).map(({ id }) => id),
    );
    await tx.delete(
      jobStates,
      ids.filter((id) => !kept.has(id)),
    );
  });
  return rows.length === limit;
}

/** Which of these jobs are deleted. */
export async function findDeletedJobs(session: Session, ids: number[]): Promise<Set<number>> {
  const rows = await session.allAmong<{ id: number }>(
    "bigint",
    ids,
    (among) => sql`SELECT id FROM {jobs} WHERE id ${among} AND definition IS NULL`,
  );
  return new Set(rows.map((row) => row.id));
}
