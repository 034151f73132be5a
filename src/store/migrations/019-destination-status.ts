/** How the latest attempt to send to each alert destination went. A heartbeat or a test has no message to record that on. */
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

/** `error` is JSON. It and `failing_since` are null after a success. */
export const alertDestinations = extend(initial.alertDestinations, {
  columns: { tried_at: "bigint?", error: "text?", failing_since: "bigint?" },
});

export const breaking = false;

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, alertDestinations, { tried_at: null, error: null, failing_since: null });
}
