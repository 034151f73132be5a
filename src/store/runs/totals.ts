/** Sums over `counters`, which holds the totals of finished runs for each minute, node and pool. */
import sql from "sql-template-tag";
import { allOf } from "../filters.js";
import type { Session } from "../session.js";
import type { CounterRow } from "../tables.js";

export type MinuteTotals = Omit<CounterRow, "node" | "pool" | "duration_sum" | "stored_successes" | "stored_others">;

/** For one pool, or all. A minute in which no run finished has no row. */
export function readTotalsByMinute(
  session: Session,
  { since, pool }: { since: number; pool?: string | undefined },
): Promise<MinuteTotals[]> {
  return session.all(sql`SELECT minute_at, SUM(succeeded) AS succeeded, SUM(failed) AS failed,
      SUM(missed) AS missed, SUM(started) AS started, SUM(lateness_sum) AS lateness_sum,
      MAX(lateness_max) AS lateness_max
    FROM {counters} WHERE ${allOf(sql`minute_at >= ${since}`, pool && sql`pool = ${pool}`)} GROUP BY minute_at`);
}

/** Milliseconds, by pool. */
export async function readMeanDurations(session: Session, since: number): Promise<Map<string, number>> {
  const rows = await session.all<{ pool: string; total: number; runs: number }>(
    sql`SELECT pool, SUM(duration_sum) AS total, SUM(started) AS runs FROM {counters}
      WHERE minute_at >= ${since} AND started > 0 GROUP BY pool`,
  );
  return new Map(rows.map(({ pool, total, runs }) => [pool, total / runs]));
}
