import type { Calendars } from "../../store/jobs/calendars.js";
import type { JobHistory, Version } from "../../store/jobs/versions.js";
import type { JobRow } from "../../store/tables.js";
import type { Context } from "../calls/operation.js";

/** What every part of an explanation works from: the job, its history, who asks, and when. */
export interface Inquiry extends JobHistory, Pick<Context, "db" | "actor"> {
  job: JobRow;
  now: number;
  /** The stored calendars that any of its versions names. */
  calendars: Calendars;
}

export function presentVersion({ versions }: Inquiry): Version | undefined {
  return versions.find((version) => version.until === Infinity);
}
