/**
 * How many times a success, or any other outcome, was written to history. Unlike the other counters they take in every
 * state, and a run again when a late result corrects it. An event stream tells by them whether it has missed a run.
 */
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

export const counters = extend(initial.counters, { columns: { stored_successes: "bigint", stored_others: "bigint" } });

export const breaking = false;

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, counters, { stored_successes: 0, stored_others: 0 });
}
