import { type Calendars, readCalendars } from "../../../store/jobs/calendars.js";
import { calendarNames, definitionOf, type StoredJob } from "../../../store/jobs/definitions.js";
import { readDependents } from "../../../store/jobs/dependencies.js";
import { type JobToFire, readJobsToFire } from "../../../store/jobs/firing.js";
import { readTriggers } from "../../../store/jobs/triggers.js";
import type { Session } from "../../../store/session.js";
import type { TriggerRow } from "../../../store/tables.js";

/** All that the store has about one job that firing needs. */
export interface LoadedJob {
  id: number;
  /** Undefined if the job has been deleted and forgotten. */
  row: JobToFire | undefined;
  /** Undefined if the job is deleted, or its definition is unreadable. */
  definition: StoredJob | undefined;
  triggers: TriggerRow[];
  /** Has at least the calendars that its triggers name. */
  calendars: Calendars;
  dependents: number[] | undefined;
}

export async function loadJobs(db: Session, ids: number[]): Promise<LoadedJob[]> {
  // Triggers first: if an edit commits in between, their versions are stale, and so any fire planned from them loses.
  const triggers = await readTriggers(db, ids);
  const rows = await readJobsToFire(db, ids);
  const dependents = await readDependents(db, ids);
  const found = new Map(rows.map((row) => [row.id, { row, definition: definitionOf(row) }]));
  const specs = [...found.values()].flatMap(({ definition }) => definition?.triggers ?? []);
  const calendars = await readCalendars(db, calendarNames(specs));
  return ids.map((id) => {
    const { row, definition } = found.get(id) ?? {};
    return { id, row, definition, triggers: triggers.get(id) ?? [], calendars, dependents: dependents.get(id) };
  });
}
