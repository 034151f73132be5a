/** Samples of how long finished runs took. */
import sql, { raw, type Sql } from "sql-template-tag";
import { type Session, slices } from "../session.js";
import { unionAll } from "../union.js";
import { ofJob } from "./of-job.js";

export interface DurationSample {
  id: string;
  /** Milliseconds. */
  took: number;
  finished_at: number;
}

const SAMPLES = raw("SELECT id, finished_at, finished_at - started_at AS took FROM {runs}");
const JOBS_PER_STATEMENT = 50;

/** The successes of all jobs that finished before a time, latest first. */
export function sampleLatestSuccesses(
  session: Session,
  { before, limit }: { before: number; limit: number },
): Promise<DurationSample[]> {
  return session.all(sql`${SAMPLES} ${session.dialect.byIndex("by_state")}
    WHERE state = 'succeeded' AND started_at IS NOT NULL AND finished_at < ${before}
    ORDER BY finished_at DESC LIMIT ${limit}`);
}

/** Each job's last `limit` runs that started, however they ended. */
export async function sampleRunsOfJobs(session: Session, jobIds: number[], limit: number): Promise<DurationSample[]> {
  const latestOf = (jobId: number): Sql => sql`${SAMPLES} ${session.dialect.byPrimaryKey}
    WHERE ${ofJob(jobId)} AND started_at IS NOT NULL ORDER BY id DESC LIMIT ${raw(String(limit))}`;
  const samples: DurationSample[] = [];
  for (const some of slices(jobIds, JOBS_PER_STATEMENT)) {
    samples.push(...(await session.all<DurationSample>(unionAll(some.map(latestOf)))));
  }
  return samples;
}
