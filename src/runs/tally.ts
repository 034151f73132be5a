/** What a finished run adds to the totals. The stored counters and the metrics both count by this. */
import { isFailure } from "../model/run.js";
import type { CounterRow } from "../store/tables.js";
import { MINUTE } from "../time/civil.js";
import type { RunRecord } from "./lifecycle.js";

export interface Tally {
  /** Scheduled instants that got no run of their own. */
  missed: number;
  /** Of the last attempt, in milliseconds. Undefined if the run never started. */
  timing: { lateness: number; duration: number } | undefined;
}

export function tallyOf({ row, detail, dueAt }: RunRecord): Tally {
  const { state, started_at: startedAt, finished_at: finishedAt } = row;
  return {
    missed: (detail?.missed ?? 0) + Number(state === "misfired" || state === "skipped"),
    timing:
      startedAt === null
        ? undefined
        : { lateness: Math.max(0, startedAt - dueAt), duration: Math.max(0, finishedAt - startedAt) },
  };
}

const ZEROS = {
  succeeded: 0,
  failed: 0,
  missed: 0,
  started: 0,
  lateness_sum: 0,
  lateness_max: 0,
  duration_sum: 0,
  stored_successes: 0,
  stored_others: 0,
};

/** What these finished runs add to the present minute's counters: one row for each pool. */
export function counterRowsOf(finished: RunRecord[], node: string, now: number): CounterRow[] {
  const byPool = new Map<string, CounterRow>();
  for (const run of finished) {
    const { pool, state } = run.row;
    let sums = byPool.get(pool);
    if (!sums) byPool.set(pool, (sums = { minute_at: now - (now % MINUTE), node, pool, ...ZEROS }));
    if (state === "succeeded") sums.stored_successes++;
    else sums.stored_others++;
    // A run that a late result corrects was in the other totals when it was given up.
    if (run.storedIn === "history") continue;
    const { missed, timing } = tallyOf(run);
    if (state === "succeeded") sums.succeeded++;
    else if (isFailure(state)) sums.failed++;
    sums.missed += missed;
    if (!timing) continue;
    sums.started++;
    sums.lateness_sum += timing.lateness;
    sums.lateness_max = Math.max(sums.lateness_max, timing.lateness);
    sums.duration_sum += timing.duration;
  }
  return [...byPool.values()];
}
