/** Writes to `counters`, which has the totals of finished runs for each minute and pool. */
import type { Session } from "../session.js";
import { type CounterRow, counters } from "../tables.js";

export function addToCounters(tx: Session, rows: CounterRow[]): Promise<void> {
  // In one order, so that two transactions which add to the same rows cannot deadlock.
  const ordered = rows.toSorted((a, b) => (a.pool < b.pool ? -1 : 1));
  return tx.insert(counters, ordered, {
    add: [
      "succeeded",
      "failed",
      "missed",
      "started",
      "lateness_sum",
      "duration_sum",
      "stored_successes",
      "stored_others",
    ],
    greatest: ["lateness_max"],
  });
}
