import { inheritedPolicy, type Route, type RunPolicy, type TaskPolicy } from "../../../model/job.js";
import type { Placement } from "../../../model/placement.js";
import { addDetail } from "../../../runs/lifecycle.js";
import type { CachedTrigger } from "./job.js";
import { CachedRun } from "./run.js";

/** What can come due: a trigger's next instant, which has no run yet, or a pending run. */
export type CachedWork = CachedTrigger | CachedRun;

export const isBackfill = (work: CachedWork): boolean =>
  work instanceof CachedRun && work.detail?.backfill !== undefined;

/** One-off work carries its own policy. Any other goes by its job's present one. */
export function ownPolicyOf(work: CachedWork): RunPolicy | undefined {
  return work instanceof CachedRun && !work.job ? work.detail?.policy : work.job?.policy;
}

/** Its own policy, over what its task said when its latest attempt started. A running attempt keeps its timeout. */
export function policyOf(run: CachedRun): RunPolicy | undefined {
  const present = ownPolicyOf(run);
  const { startedUnder = present } = run;
  const own = present && startedUnder !== present ? { ...present, timeout: startedUnder?.timeout } : present;
  const inherited = run.detail?.inherited;
  return own && inherited ? { ...own, ...inheritedPolicy(inherited, own) } : own;
}

/** It is stored with the attempt, since the node that finds the executor dead may never have heard from it. */
export function inheritTaskPolicy(run: CachedRun, task: TaskPolicy | undefined): void {
  const inherited = task && inheritedPolicy(task, ownPolicyOf(run));
  if (inherited ?? run.detail?.inherited) addDetail(run, { inherited });
}

export function targetOf(work: CachedWork): { pool: string; task: string } {
  return work instanceof CachedRun ? (work.job ?? work.row) : work.job;
}

export function routeOf(work: CachedWork): Route {
  return ownPolicyOf(work)?.route ?? "round-robin";
}

/** Undefined if any executor of its pool will do, as for most work. */
export function placementOf(work: CachedWork): Placement | undefined {
  const policy = ownPolicyOf(work);
  const host = work instanceof CachedRun ? work.detail?.host : undefined;
  if (host !== undefined) return { labels: policy?.labels, hosts: [host] };
  return policy?.labels || policy?.hosts ? policy : undefined;
}
