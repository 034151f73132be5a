import sql, { raw, type Sql } from "sql-template-tag";
import { SHARDS } from "../model/ids.js";
import { WAKE_AT_ADOPTION } from "./runs/open.js";
import type { Session } from "./session.js";

/** Reads a table's `wake_at` index up to a horizon that keeps moving. It goes a page at a time, so that firing never waits long. */
export class WakeScan<Id extends number | string> {
  private wake = 0;
  /** The last id seen at `wake`; undefined once all of them have been. */
  private id: Id | undefined;

  constructor(
    private readonly table: string,
    private readonly idColumn: string,
    /** An expression for a row's shard. */
    private readonly shardColumn: string,
    private readonly origin: number,
  ) {
    this.restart();
  }

  restart(): void {
    this.wake = this.origin;
    this.id = undefined;
  }

  isBehind(horizon: number): boolean {
    return this.wake < horizon || this.id !== undefined;
  }

  async next(db: Session, shards: number[], horizon: number, limit: number): Promise<Id[]> {
    const id = raw(this.idColumn);
    const page = (range: Sql): Promise<{ wake_at: number; id: Id }[]> =>
      db.all(sql`SELECT wake_at, ${id} AS id FROM ${raw(`{${this.table}}`)}
        WHERE ${range} AND ${raw(this.shardColumn)} ${db.dialect.among("int", shards)} ORDER BY wake_at, ${id} LIMIT ${limit}`);

    // Two plain ranges, because no one form of a two-column comparison uses the index on every database.
    const midway = this.id !== undefined;
    const rows = await page(
      midway
        ? sql`wake_at = ${this.wake} AND ${id} > ${this.id}`
        : sql`wake_at > ${this.wake} AND wake_at <= ${horizon}`,
    );
    const last = rows.length === limit ? rows.at(-1) : undefined;
    this.id = last?.id;
    this.wake = last?.wake_at ?? (midway ? this.wake : horizon);
    return rows.map((row) => row.id);
  }
}

/** Gives the ids of the triggers' jobs. */
export function scanTriggers(): WakeScan<number> {
  return new WakeScan("triggers", "job_id", `job_id % ${SHARDS}`, Number.MIN_SAFE_INTEGER);
}

/** Gives the ids of the runs that have not started. */
export function scanPendingRuns(): WakeScan<string> {
  return new WakeScan("open_runs", "id", "shard", WAKE_AT_ADOPTION);
}
