/** Queries on `calendars`, which holds the named calendars that triggers exclude. */
import sql from "sql-template-tag";
import type { Calendar } from "../../model/calendar.js";
import { parseStored } from "../../model/json.js";
import type { Page } from "../filters.js";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { calendars } from "../tables.js";

export type CalendarRow = RowOf<typeof calendars>;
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

export function findCalendar(session: Session, name: string): Promise<CalendarRow | undefined> {
  return session.one(sql`SELECT * FROM {calendars} WHERE name = ${name}`);
}

/** By name. */
export function listCalendars(session: Session, { after = "", limit }: Page<string>): Promise<CalendarRow[]> {
  return session.all(sql`SELECT * FROM {calendars} WHERE name > ${after} ORDER BY name LIMIT ${limit}`);
}

export async function readCalendarNames(session: Session): Promise<string[]> {
  return (await session.all<{ name: string }>(sql`SELECT name FROM {calendars}`)).map((row) => row.name);
}

/** Those of the named calendars that were last written after `time`. */
export function readCalendarsChangedAfter(
  session: Session,
  names: string[],
  time: number,
): Promise<Pick<CalendarRow, "name" | "updated_at">[]> {
  return session.allAmong(
    "name",
    names,
    (among) => sql`SELECT name, updated_at FROM {calendars} WHERE name ${among} AND updated_at > ${time}`,
  );
}

export function putCalendars(tx: Session, named: [name: string, calendar: Calendar][], now: number): Promise<void> {
  const rows = named.map(([name, calendar]) => ({ name, definition: JSON.stringify(calendar), updated_at: now }));
  return tx.insert(calendars, rows, { replace: ["definition", "updated_at"] });
}

/** Resolves to false if there is no such calendar. */
export async function deleteCalendar(tx: Session, name: string): Promise<boolean> {
  return (await tx.delete(calendars, [name])) > 0;
}
