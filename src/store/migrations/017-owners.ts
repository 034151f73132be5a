/** Calendars get a version and a source, as jobs have. Both remember a source from which a hand has taken them over. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { extend } from "../table.js";
import * as initial from "./001-initial.js";
import { addColumns } from "./steps.js";

/** An older release cannot read a calendar of working days, and would change any calendar without raising its version. */
export const breaking = true;

/** The source of a calendar that a jobs file put before sources were recorded. The next to put it becomes its owner. */
export const UNKNOWN_SOURCE = "";

export const jobs = extend(initial.jobs, { columns: { taken_from: "name?" } });
export const calendars = extend(initial.calendars, {
  columns: { version: "int", source: "name?", taken_from: "name?" },
});

export async function apply(tx: Session): Promise<void> {
  await addColumns(tx, jobs, { taken_from: null });
  await addColumns(tx, calendars, { version: 1, source: null, taken_from: null });
  await tx.run(sql`UPDATE {calendars} SET source = ${UNKNOWN_SOURCE} WHERE name NOT IN (
    SELECT target FROM {audit} WHERE operation = 'calendars.put' AND id IN (
      SELECT MAX(id) FROM {audit} WHERE target IS NOT NULL AND detail LIKE '{"calendar":%' GROUP BY target))`);
}
