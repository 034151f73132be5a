/** Limits on concurrency and rate, and keys whose runs can be replaced. See `runs/limits/bucket.ts` and `runs/replace.ts`. */
import type { Session } from "../session.js";
import { extend, table } from "../table.js";
import * as callersTransactions from "./006-callers-transactions.js";
import { addColumns, createTable } from "./steps.js";

/** An older release would start runs without counting them, and end them without giving their places back. */
export const breaking = true;

/** The count of one limit for one key. A row with nothing `taken` says nothing after `idle_at`, and is then swept. */
export const limitBuckets = table({
  name: "limit_buckets",
  columns: { id: "id", taken: "int", idle_at: "bigint", state: "text?", about: "text?" },
  key: ["id"],
  churn: "updates",
});

export const limitOverrides = table({
  name: "limit_overrides",
  columns: { name: "name", amounts: "text" },
  key: ["name"],
});

/** Each task's limits, as the executor that linked last gave them. */
export const taskLimits = table({
  name: "task_limits",
  columns: { pool: "name", task: "name", definition: "text" },
  key: ["pool", "task"],
});

/** `replaced` counts the times that the key's holder has been rewritten. */
export const runKeys = extend(callersTransactions.runKeys, { columns: { replaced: "int?" } });

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, runKeys, { replaced: null });
  for (const each of [limitBuckets, limitOverrides, taskLimits]) await createTable(tx, each);
}
