/** The `succeedWithin` deadlines, one for each job that has one and is not paused. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { alertWatches, type WatchRow } from "../tables.js";

export function readWatches(session: Session, jobIds: readonly number[]): Promise<WatchRow[]> {
  return session.allAmong("bigint", jobIds, (among) => sql`SELECT * FROM {alert_watches} WHERE job_id ${among}`);
}

/** The ids of the jobs whose deadlines have passed. */
export async function readOverdueJobs(session: Session, now: number, limit: number): Promise<number[]> {
  const rows = await session.all<{ job_id: number }>(
    sql`SELECT job_id FROM {alert_watches} WHERE due_at <= ${now} ORDER BY due_at LIMIT ${limit}`,
  );
  return rows.map((row) => row.job_id);
}

export function saveWatches(tx: Session, rows: readonly WatchRow[]): Promise<void> {
  return tx.insert(alertWatches, rows, { replace: ["allowed", "since_at", "due_at"] });
}

export async function deleteWatches(tx: Session, jobIds: readonly number[]): Promise<void> {
  await tx.delete(alertWatches, jobIds);
}
