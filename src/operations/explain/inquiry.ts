import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames } from "../../store/jobs/definitions.js";
import { type JobHistory, readHistory, type Version } from "../../store/jobs/versions.js";
import type { JobRow } from "../../store/tables.js";
import { DAY } from "../../time/civil.js";
import type { Context } from "../calls/operation.js";

/** What every part of an explanation works from: the job, its history, who asks, and when. */
export interface Inquiry extends JobHistory, Pick<Context, "db" | "actor"> {
  job: JobRow;
  now: number;
  /** The stored calendars that any of its versions names. */
  calendars: Calendars;
}

/** The day, minute or second that was typed, both ends included. */
export interface Window {
  from: number;
  to: number;
}

export async function openInquiry(
  { db, actor, now }: Pick<Inquiry, "db" | "actor" | "now">,
  job: JobRow,
  { from, to }: Window = { from: now, to: now },
): Promise<Inquiry> {
  // Jitter can put a fire after the end of the version that had its instant.
  const history = await readHistory(db, job, from - DAY, to);
  const calendars = await readCalendars(
    db,
    calendarNames(history.versions.flatMap((each) => each.definition.triggers)),
  );
  return { ...history, db, actor, job, now, calendars };
}

export function presentVersion({ versions }: Inquiry): Version | undefined {
  return versions.find((version) => version.until === Infinity);
}
