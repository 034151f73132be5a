/** The last few runs of many jobs, in brief. Only short ranges of the runs' key are read. */
import sql, { raw } from "sql-template-tag";
import { jobIdOfRun } from "../../model/ids.js";
import { type Session, slices } from "../session.js";
import { unionAll } from "../union.js";
import { ofJob } from "./of-job.js";
import type { RunRow } from "./record.js";

export type MarkRow = Pick<RunRow, "id" | "state" | "scheduled_at" | "started_at" | "finished_at" | "cancelled">;

export interface MarkSearch {
  jobIds: number[];
  /** Only the runs for this instant. */
  instant?: number | undefined;
  /** For each job. */
  limit: number;
}

const COLUMNS = raw("id, state, scheduled_at, started_at");
/** Each job adds two parts to a UNION, and the time that a database takes to plan it grows faster than their number. */
const JOBS_PER_STATEMENT = 10;

/** By job id, highest run id first. */
export async function readMarkRows(
  session: Session,
  { jobIds, instant, limit }: MarkSearch,
): Promise<Map<number, MarkRow[]>> {
  const byJob = new Map<number, MarkRow[]>();
  for (const some of slices(jobIds, JOBS_PER_STATEMENT)) {
    const queries = some.flatMap((jobId) => {
      const last = sql`${session.dialect.byPrimaryKey} WHERE ${ofJob(jobId, instant, instant)} ORDER BY id DESC LIMIT ${limit}`;
      return [
        sql`SELECT ${COLUMNS}, NULL + 0 AS finished_at, cancelled FROM {open_runs} ${last}`,
        sql`SELECT ${COLUMNS}, finished_at, 0 AS cancelled FROM {runs} ${last}`,
      ];
    });
    for (const row of await session.all<MarkRow>(sql`${unionAll(queries)} ORDER BY id DESC`)) {
      const own = byJob.get(jobIdOfRun(row.id)) ?? [];
      if (own.length < limit) byJob.set(jobIdOfRun(row.id), [...own, row]);
    }
  }
  return byJob;
}
