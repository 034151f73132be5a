/** Limits on concurrency and rate: docs/guides/concurrency.md and docs/reference/guarantees.md. */
import { type Limit, TASK_LIMITS, type Work } from "./terms.js";
import { type Job, type Run, workOf, type World } from "./world.js";

/** A limit as it applies to one run. Runs whose `count` is the same are counted together. */
export interface Use {
  count: string;
  limit: Limit;
}

/** For a run, or for a fire of the job that has no run yet. */
export function usesOf(world: World, job: Job | undefined, run: Run | undefined): Use[] {
  const { limits: own, tenant }: Work = run ? workOf(world, run)! : job!.definition.work;
  const task = run?.task ?? "work";
  const owner = own && job ? `job ${job.definition.name}` : `task ${task}`;
  return (own ?? TASK_LIMITS[task] ?? []).map((limit) => ({
    count: [limit.name ?? owner, limit.per ?? "at once", limit.by && `for ${tenant}`].join(),
    limit,
  }));
}

/** An attempt counts from when it is sent. Under a rate it does so until its task is called, and then that start does. */
export function allows(world: World, { count, limit: { name = "", amount, per } }: Use): boolean {
  const attempts = world.open.filter(
    ({ current }) => current?.uses.some((use) => use.count === count) && (!per || current.endsAt === undefined),
  );
  const starts = world.starts.filter((start) => start.count === count && start.countsUntil > world.now);
  return attempts.length + starts.length < (world.overrides[name] ?? amount);
}

export function noteStart(world: World, uses: readonly Use[]) {
  const added = uses.flatMap(({ count, limit: { per } }) => (per ? [{ count, countsUntil: world.now + per }] : []));
  if (added.length > 0) world.starts = [...world.starts.filter(({ countsUntil }) => countsUntil > world.now), ...added];
}

export function setOverride(world: World, name: string, amount: number | undefined): string {
  if (amount === undefined && world.overrides[name] === undefined) return "not-found";
  world.overrides = { ...world.overrides, [name]: amount };
  return "ok";
}
