/** Under a long prefix, PostgreSQL cut the names of this table's two indexes to the same one, and made only the first. */
import type { Session } from "../session.js";
import { alertDeliveries } from "./001-initial.js";
import { addIndexes } from "./steps.js";

export const breaking = false;

export async function apply(tx: Session): Promise<void> {
  await addIndexes(tx, alertDeliveries);
}
