/** Once a mail server has taken a message for some of its recipients, the JSON list of the others. */
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

export const alertDeliveries = extend(initial.alertDeliveries, { columns: { recipients_left: "text?" } });

export const breaking = false;

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, alertDeliveries, { recipients_left: null });
}
