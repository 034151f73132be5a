/** Each executor's row gets the jobs that it declares, so that any node can tell whether a pool agrees on them. */
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

/** An older release cannot read what this one writes to a job's `declared`. */
export const breaking = true;

export const executors = extend(initial.executors, { columns: { declarations: "text?" } });

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, executors, { declarations: null });
}
