/** The limits of stored runs, worked out from the store as a node does from its cache. */
import { jobIdOfRun } from "../../model/ids.js";
import { mergeData } from "../../model/json.js";
import { limitLabel } from "../../model/limit-label.js";
import { type FullLimit, withOverride } from "../../model/run-limit.js";
import { bucketOf, freeFrom, usedOf } from "../../runs/limits/bucket.js";
import { limitsFor, type LimitUse, usesOf, usesOfOneOff } from "../../runs/limits/uses.js";
import { definitionOf, type StoredJob } from "../../store/jobs/definitions.js";
import { readLiveJobs } from "../../store/jobs/rows.js";
import { readBuckets } from "../../store/limits/buckets.js";
import { readOverrides } from "../../store/limits/overrides.js";
import { readTaskLimits, type TaskLimits } from "../../store/limits/tasks.js";
import type { WaitingRuns } from "../../store/limits/waiting.js";
import { readRuns } from "../../store/runs/by-id.js";
import { parseDetail, type RunDetail, type RunRow } from "../../store/runs/record.js";
import type { Session } from "../../store/session.js";

/** For a run of the job that this trigger fires, with any data of the run's own. */
export function usesOfJob(
  job: StoredJob,
  trigger: string | null,
  tasks: TaskLimits,
  own?: RunDetail["data"],
): LimitUse[] {
  const { group, name, executor: pool, task = name } = job;
  const given = limitsFor({ job_group: group, job_name: name, pool, task }, job.limits, tasks.get(pool)?.get(task));
  if (!given) return [];
  const base = mergeData(job.data, job.triggers.find((each) => each.name === trigger)?.data);
  return usesOf(given, mergeData(base, own));
}

async function usesOfRuns(db: Session, rows: RunRow[]): Promise<LimitUse[][]> {
  if (rows.length === 0) return [];
  const tasks = await readTaskLimits(db);
  const jobIds = new Set(rows.filter((row) => row.job_name !== null).map((row) => jobIdOfRun(row.id)));
  const jobs = new Map((await readLiveJobs(db, [...jobIds])).map((job) => [job.id, definitionOf(job)]));
  return rows.map((row) => {
    const detail = parseDetail(row.detail);
    if (row.job_name === null) return usesOfOneOff(row, detail, tasks);
    const job = jobs.get(jobIdOfRun(row.id));
    return job ? usesOfJob(job, row.trigger_name, tasks, detail.data) : [];
  });
}

/** Adds to each count the run that stands for it, and that run's limits. One whose run has gone meanwhile is left out. */
export async function withLimits<Count extends WaitingRuns>(
  db: Session,
  counts: Count[],
): Promise<(Count & { row: RunRow; uses: LimitUse[] })[]> {
  const rows = await readRuns(db, [...new Set(counts.map(({ sample }) => sample))]);
  const uses = await usesOfRuns(db, rows);
  const found = new Map(rows.map((row, i) => [row.id, { row, uses: uses[i]! }]));
  return counts.flatMap((count) => (found.has(count.sample) ? [{ ...count, ...found.get(count.sample)! }] : []));
}

/** The limits that keep a pending run, which is due, from starting. */
export async function findFullLimits(db: Session, row: RunRow, now: number): Promise<FullLimit[]> {
  const [uses = []] = await usesOfRuns(db, [row]);
  if (uses.length === 0) return [];
  const overrides = await readOverrides(db);
  const stored = await readBuckets(
    db,
    uses.map(({ bucket }) => bucket),
  );
  return uses.flatMap(({ limit: declared, owner, key, bucket: id }) => {
    const limit = withOverride(declared, overrides);
    const bucket = bucketOf(stored.find((each) => each.id === id));
    if (freeFrom(bucket, limit) <= now) return [];
    return {
      label: limitLabel(limit, owner),
      ...limit,
      ...(key !== undefined && { key }),
      used: usedOf(bucket, limit, now),
    };
  });
}
