/** Executors' rows get their labels, and alerts the host that they are about. */
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import * as declarations from "./011-declarations.js";
import { addColumns } from "./steps.js";

/** An older release would run a job that names labels or hosts on any executor of its pool. */
export const breaking = true;

export const executors = extend(declarations.executors, { columns: { labels: "text?" } });
export const alerts = extend(initial.alerts, { columns: { host: "id?" } });

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, executors, { labels: null });
  await addColumns(tx, alerts, { host: null });
}
