/**
 * A key gets its holder's task, as the key may outlive the run's history. Dependencies get a lock of their own, so that a
 * caller's transaction which adds one does not stop every edit.
 */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

export const breaking = false;

/** `task` is null if 0.1.0 wrote the row and its run is gone, or wrote it since. */
export const runKeys = extend(initial.runKeys, { columns: { task: "name?" } });

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, runKeys, { task: null });
  await tx.run(sql`UPDATE {run_keys} SET task = COALESCE(
    (SELECT r.task FROM {open_runs} r WHERE r.id = run_id), (SELECT r.task FROM {runs} r WHERE r.id = run_id))
    WHERE task IS NULL`);
  await tx.insert(initial.settings, [{ name: "dependencies-lock", amount: null, content: null }], {});
}
