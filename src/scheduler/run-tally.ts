/** Totals of the runs that this node has finished. It is on the firing path, so it only adds to plain arrays. */
import { FINISHED_STATES } from "../model/run.js";
import type { OpenRun } from "./firing/cache.js";

export const POOLS_NAMED = 100;
/** No name starts with a space, so this one cannot be a real pool's. */
export const OTHER_POOLS = " other";

const SECOND = 1000;
const LATENESS_BOUNDS = [5, 10, 25, 50, 100, 250, 500, ...[1, 2.5, 5, 15, 60, 300].map((n) => n * SECOND)];
const DURATION_BOUNDS = [10, 50, 250, ...[1, 5, 15, 60, 300, 900, 3600, 14_400].map((n) => n * SECOND)];

/** In milliseconds. Each count is of the values up to its bound and above the one before; the last has no bound. */
export class Buckets {
  readonly counts: Float64Array;
  sum = 0;

  constructor(readonly bounds: readonly number[]) {
    this.counts = new Float64Array(bounds.length + 1);
  }

  add(value: number): void {
    let i = 0;
    while (i < this.bounds.length && value > this.bounds[i]!) i++;
    this.counts[i]!++;
    this.sum += value;
  }
}

export class PoolTally {
  /** In the order of `FINISHED_STATES`. */
  readonly outcomes = new Float64Array(FINISHED_STATES.length);
  missed = 0;
  readonly lateness = new Buckets(LATENESS_BOUNDS);
  readonly duration = new Buckets(DURATION_BOUNDS);
}

export class RunTally {
  readonly pools = new Map<string, PoolTally>();

  /** Anyone who may put a job may name a pool, so only the first ones get labels of their own. */
  labelOf(pool: string): string {
    const label = this.pools.has(pool) || this.pools.size < POOLS_NAMED ? pool : OTHER_POOLS;
    if (!this.pools.has(label)) this.pools.set(label, new PoolTally());
    return label;
  }

  add(runs: OpenRun[]): void {
    for (const { finished, row, detail, dueAt } of runs) {
      if (!finished) continue;
      const tally = this.pools.get(row.pool) ?? this.pools.get(this.labelOf(row.pool))!;
      tally.outcomes[(FINISHED_STATES as readonly string[]).indexOf(row.state)]!++;
      tally.missed += (detail?.missed ?? 0) + Number(row.state === "misfired" || row.state === "skipped");
      if (row.started_at === null) continue;
      tally.lateness.add(Math.max(0, row.started_at - dueAt));
      tally.duration.add(Math.max(0, row.finished_at - row.started_at));
    }
  }
}
