import sql, { raw } from "sql-template-tag";
import { SHARDS } from "../../model/ids.js";
import type { Session } from "../session.js";

/** Reads the triggers' `wake_at` index up to a horizon that keeps moving. It goes a page at a time, so that firing never waits long. */
export class TriggerScan {
  private wake = Number.MIN_SAFE_INTEGER;
  /** The last job seen at `wake`; undefined once all of them have been. */
  private jobId: number | undefined;

  isBehind(horizon: number): boolean {
    return this.wake < horizon || this.jobId !== undefined;
  }

  /** Gives the ids of the triggers' jobs. */
  async next(session: Session, shards: number[], horizon: number, limit: number): Promise<number[]> {
    // Two plain ranges, because no one form of a two-column comparison uses the index on every database.
    const isMidway = this.jobId !== undefined;
    const range = isMidway
      ? sql`wake_at = ${this.wake} AND job_id > ${this.jobId}`
      : sql`wake_at > ${this.wake} AND wake_at <= ${horizon}`;
    const rows = await session.all<{ wake_at: number; job_id: number }>(sql`SELECT wake_at, job_id FROM {triggers}
      ${session.dialect.byIndex("by_wake")} WHERE ${range} AND ${raw(`job_id % ${SHARDS}`)} ${session.dialect.among("int", shards)}
      ORDER BY wake_at, job_id LIMIT ${limit}`);
    const last = rows.length === limit ? rows.at(-1) : undefined;
    this.jobId = last?.job_id;
    this.wake = last?.wake_at ?? (isMidway ? this.wake : horizon);
    return rows.map((row) => row.job_id);
  }
}
