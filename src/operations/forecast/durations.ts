/** How long runs take, as far as it can be measured in a bounded number of rows. */
import sql, { join, raw, type Sql } from "sql-template-tag";
import { jobIdOfRun, runIdRange } from "../../model/ids.js";
import { DAY } from "../../schedule/civil.js";
import { type Session, slices } from "../../store/session.js";

/** This many jobs are looked up one by one. Any others are measured only if they are among the latest runs of all. */
const LOOKED_UP = 1000;
const RUNS_PER_JOB = 10;
const LATEST_RUNS = 20_000;
const POOL_MEMORY = 7 * DAY;

interface Sample {
  id: string;
  took: number;
}

const SAMPLES = raw("SELECT id, finished_at - started_at AS took FROM {runs}");

function means(samples: Sample[]): Map<number, number> {
  const sums = new Map<number, { total: number; count: number }>();
  for (const { id, took } of samples) {
    const { total = 0, count = 0 } = sums.get(jobIdOfRun(id)) ?? {};
    sums.set(jobIdOfRun(id), { total: total + took, count: count + 1 });
  }
  return new Map([...sums].map(([id, { total, count }]) => [id, total / count]));
}

/** Mean milliseconds by job, for those that have run. */
export async function measureJobs(db: Session, ids: number[]): Promise<Map<number, number>> {
  const measured = new Map<number, number>();
  if (ids.length > LOOKED_UP) {
    const latest = await db.all<Sample>(
      sql`${SAMPLES} WHERE state = 'succeeded' AND started_at IS NOT NULL ORDER BY finished_at DESC LIMIT ${LATEST_RUNS}`,
    );
    for (const [id, mean] of means(latest)) measured.set(id, mean);
  }
  const recent = (id: number, i: number): Sql => {
    const [low, high] = runIdRange(id);
    return sql`SELECT * FROM (${SAMPLES} ${db.dialect.byPrimaryKey} WHERE id > ${low} AND id < ${high}
      AND started_at IS NOT NULL ORDER BY id DESC LIMIT ${raw(String(RUNS_PER_JOB))}) AS ${raw(`job${i}`)}`;
  };
  for (const some of slices(ids.filter((id) => !measured.has(id)).slice(0, LOOKED_UP), 50)) {
    for (const [id, mean] of means(await db.all<Sample>(join(some.map(recent), " UNION ALL ")))) measured.set(id, mean);
  }
  return measured;
}

/** Mean milliseconds by pool. */
export async function measurePools(db: Session, now: number): Promise<Map<string, number>> {
  const rows = await db.all<{ pool: string; total: number; runs: number }>(
    sql`SELECT pool, SUM(duration_sum) AS total, SUM(started) AS runs FROM {counters}
      WHERE minute_at >= ${now - POOL_MEMORY} AND started > 0 GROUP BY pool`,
  );
  return new Map(rows.map(({ pool, total, runs }) => [pool, total / runs]));
}
