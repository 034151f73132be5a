/** Queries on `calendars`, which holds the named calendars that triggers exclude. */
import sql from "sql-template-tag";
import type { Calendar } from "../../model/calendar.js";
import { parseStored } from "../../model/json.js";
import type { Page } from "../filters.js";
import { UNKNOWN_SOURCE } from "../migrations/017-owners.js";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { calendars } from "../tables.js";

export type CalendarRow = RowOf<typeof calendars>;
export type Calendars = ReadonlyMap<string, Calendar>;

/** Undefined if its row is damaged. */
export function calendarOf({ definition }: Pick<CalendarRow, "definition">): Calendar | undefined {
  return (parseStored(definition) ?? undefined) as Calendar | undefined;
}

/** Whether a jobs file put it before sources were recorded, so that anyone may take it. */
export const hasUnknownSource = ({ source }: CalendarRow): boolean => source === UNKNOWN_SOURCE;

/** Null if it was put by hand, or it is not known by whom. */
export const sourceOfCalendar = (row: CalendarRow): string | null => (hasUnknownSource(row) ? null : row.source);

export function readCalendarRows(session: Session, names: string[]): Promise<CalendarRow[]> {
  return session.allAmong("name", names, (among) => sql`SELECT * FROM {calendars} WHERE name ${among}`);
}

/** A damaged calendar is left out, so that only the triggers which name it fail. */
export async function readCalendars(session: Session, names: string[]): Promise<Map<string, Calendar>> {
  const found = new Map<string, Calendar>();
  for (const row of await readCalendarRows(session, names)) {
    const calendar = calendarOf(row);
    if (calendar) found.set(row.name, calendar);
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

export function putCalendars(tx: Session, rows: CalendarRow[]): Promise<void> {
  return tx.insert(calendars, rows, { replace: ["definition", "updated_at", "version", "source", "taken_from"] });
}

export async function deleteCalendar(tx: Session, name: string): Promise<void> {
  await tx.delete(calendars, [name]);
}
