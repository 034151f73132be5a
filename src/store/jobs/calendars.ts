/** Queries on `calendars`, which holds the named calendars that triggers exclude. */
import sql from "sql-template-tag";
import type { Calendar } from "../../model/calendar.js";
import { parseStored } from "../../model/json.js";
import type { Session } from "../session.js";

export type Calendars = ReadonlyMap<string, Calendar>;

/** A damaged calendar is left out, so that only the triggers which name it fail. */
export async function readCalendars(session: Session, names: string[]): Promise<Map<string, Calendar>> {
  const rows = await session.allAmong<{ name: string; definition: string }>(
    "name",
    names,
    (among) => sql`SELECT name, definition FROM {calendars} WHERE name ${among}`,
  );
  const found = new Map<string, Calendar>();
  for (const { name, definition } of rows) {
    const calendar = parseStored(definition);
    if (calendar) found.set(name, calendar as Calendar);
  }
  return found;
}
