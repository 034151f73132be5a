/** Recording the instants that a trigger had yet to fire when an edit removed it. */
import type { Session } from "../session.js";
import { type FinishedRunRow, runs } from "../tables.js";

/** A run that is already stored under the same id stays as it is. */
export function insertOwedRuns(tx: Session, rows: FinishedRunRow[]): Promise<void> {
  return tx.insert(runs, rows, {});
}
