/** How long runs take, as far as it can be measured in a bounded number of rows. */
import { jobIdOfRun } from "../../model/ids.js";
import { type DurationSample, sampleLatestSuccesses, sampleRunsOfJobs } from "../../store/runs/durations.js";
import { readMeanDurations } from "../../store/runs/totals.js";
import type { Session } from "../../store/session.js";
import { DAY } from "../../time/civil.js";

/** This many jobs are looked up one by one. Any others are measured only if they are among the latest runs of all. */
const LOOKED_UP = 1000;
const RUNS_PER_JOB = 10;
const LATEST_RUNS = 20_000;
const RUNS_PER_PAGE = 1000;
const POOL_LOOKBACK = 7 * DAY;

/** By job. */
type Sums = Map<number, { total: number; count: number }>;

function addUp(sums: Sums, samples: DurationSample[]): void {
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
    const page = await sampleLatestSuccesses(db, { before, limit: RUNS_PER_PAGE });
    addUp(sums, page);
    if (page.length < RUNS_PER_PAGE) return;
    before = page.at(-1)!.finished_at;
  }
}

/** Gives a job's mean milliseconds, if it has run. */
export async function measureJobs(db: Session, ids: number[]): Promise<(id: number) => number | undefined> {
  const sums: Sums = new Map();
  if (ids.length > LOOKED_UP) await addLatest(db, sums);
  const unmeasured = ids.slice(0, sums.size + LOOKED_UP).filter((id) => !sums.has(id));
  addUp(sums, await sampleRunsOfJobs(db, unmeasured.slice(0, LOOKED_UP), RUNS_PER_JOB));
  return (id) => {
    const sum = sums.get(id);
    return sum && sum.total / sum.count;
  };
}

/** Mean milliseconds by pool. */
export function measurePools(db: Session, now: number): Promise<Map<string, number>> {
  return readMeanDurations(db, now - POOL_LOOKBACK);
}
