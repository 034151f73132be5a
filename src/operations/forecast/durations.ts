/** How long runs take, as far as it can be measured in a bounded number of rows. */
import sql, { join, raw, type Sql } from "sql-template-tag";
import { jobIdOfRun, runIdRange } from "../../model/ids.js";
import { DAY } from "../../time/civil.js";
import { type Session, slices } from "../../store/session.js";

/** This many jobs are looked up one by one. Any others are measured only if they are among the latest runs of all. */
const LOOKED_UP = 1000;
const RUNS_PER_JOB = 10;
const LATEST_RUNS = 20_000;
const RUNS_PER_PAGE = 1000;
const POOL_MEMORY = 7 * DAY;

interface Sample {
  id: string;
  took: number;
  finished_at: number;
}

const SAMPLES = raw("SELECT id, finished_at, finished_at - started_at AS took FROM {runs}");

/** By job. */
type Sums = Map<number, { total: number; count: number }>;

function addUp(sums: Sums, samples: Sample[]): void {
  for (const { id, took } of samples) {
    const job = jobIdOfRun(id);
    const { total = 0, count = 0 } = sums.get(job) ?? {};
    sums.set(job, { total: total + took, count: count + 1 });
  }
}

/** A page that ends among runs of one millisecond leaves out the rest of those, which a sample can afford. */
async function addLatest(db: Session, sums: Sums): Promise<void> {
  let before = Number.MAX_SAFE_INTEGER;
  for (let read = 0; read < LATEST_RUNS; read += RUNS_PER_PAGE) {
    const page = await db.all<Sample>(
      sql`${SAMPLES} WHERE state = 'succeeded' AND started_at IS NOT NULL AND finished_at < ${before}
        ORDER BY finished_at DESC LIMIT ${RUNS_PER_PAGE}`,
    );
    addUp(sums, page);
    if (page.length < RUNS_PER_PAGE) return;
    before = page.at(-1)!.finished_at;
  }
}

/** Gives a job's mean milliseconds, if it has run. */
export async function measureJobs(db: Session, ids: number[]): Promise<(id: number) => number | undefined> {
  const sums: Sums = new Map();
  if (ids.length > LOOKED_UP) await addLatest(db, sums);
  const recent = (id: number, i: number): Sql => {
    const [low, high] = runIdRange(id);
    return sql`SELECT * FROM (${SAMPLES} ${db.dialect.byPrimaryKey} WHERE id > ${low} AND id < ${high}
      AND started_at IS NOT NULL ORDER BY id DESC LIMIT ${raw(String(RUNS_PER_JOB))}) AS ${raw(`job${i}`)}`;
  };
  const unmeasured = ids.slice(0, sums.size + LOOKED_UP).filter((id) => !sums.has(id));
  for (const some of slices(unmeasured.slice(0, LOOKED_UP), 50)) {
    addUp(sums, await db.all<Sample>(join(some.map(recent), " UNION ALL ")));
  }
  return (id) => {
    const sum = sums.get(id);
    return sum && sum.total / sum.count;
  };
}

/** Mean milliseconds by pool. */
export async function measurePools(db: Session, now: number): Promise<Map<string, number>> {
  const rows = await db.all<{ pool: string; total: number; runs: number }>(
    sql`SELECT pool, SUM(duration_sum) AS total, SUM(started) AS runs FROM {counters}
      WHERE minute_at >= ${now - POOL_MEMORY} AND started > 0 GROUP BY pool`,
  );
  return new Map(rows.map(({ pool, total, runs }) => [pool, total / runs]));
}
