import type { Route, RunPolicy } from "../../../model/job.js";
import type { CachedTrigger } from "./job.js";
import { CachedRun } from "./run.js";

/** What can come due: a trigger's next instant, which has no run yet, or a pending run. */
export type CachedWork = CachedTrigger | CachedRun;

export const isBackfill = (work: CachedWork): boolean =>
  work instanceof CachedRun && work.detail?.backfill !== undefined;

/** One-off work carries its own policy. Any other goes by its job's present one. */
export function policyOf(work: CachedWork): RunPolicy | undefined {
  return work instanceof CachedRun && !work.job ? work.detail?.policy : work.job?.policy;
}

export function targetOf(work: CachedWork): { pool: string; task: string } {
  return work instanceof CachedRun ? (work.job ?? work.row) : work.job;
}

export function routeOf(work: CachedWork): Route {
  return policyOf(work)?.route ?? "round-robin";
}
