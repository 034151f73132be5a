/** Reads dates, times of day and instants from text. */
import { DAY, findDay, HOUR, indexOfName, MINUTE, SECOND, WEEKDAYS } from "./civil.js";
import { quote, ScheduleError, within } from "./spec.js";
import { findZone, readOffset } from "./zone-names.js";
import type { Zone } from "./zone.js";

const DATE = /^([1-9]\d{3})-(\d\d?)-(\d\d?)$/;
const TIME = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?$/;
const INSTANT = /^(\d{4}-\d\d?-\d\d?)(?:(?:T|\s+)(\d\d?:[\d:.,]+)\s*([Z+-][\d:]*|UTC|GMT)?)?$/i;

/** The day that text such as `2027-10-01` names; undefined if there is no such day. */
export function readDate(text: string): number | undefined {
  const match = DATE.exec(text.trim());
  return match ? findDay(Number(match[1]), Number(match[2]), Number(match[3])) : undefined;
}

export function parseDate(text: string): number {
  const day = readDate(text);
  if (day !== undefined) return day;
  throw new ScheduleError(`${quote(text)} is not a date that exists; write year, month and day, such as 2027-10-01`);
}

function parseTimeOfDay(text: string): number {
  const [, hours, minutes, seconds = 0, fraction = ""] = TIME.exec(text.trim()) ?? [];
  if (hours === undefined) {
    throw new ScheduleError(`${quote(text)} is not a time of day; write one from 00:00 to 23:59:59.999, such as 09:30`);
  }
  const milliseconds = Number(fraction.padEnd(3, "0").slice(0, 3));
  return Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND + milliseconds;
}

/** Both ends as milliseconds since midnight. `to` may be 24:00, which is the day's last millisecond. */
export function parseWindow({ from, to }: { from: string; to: string }): { from: number; to: number } {
  return {
    from: within(["from"], () => parseTimeOfDay(from)),
    to: /^24:00(?::00)?$/.test(to.trim()) ? DAY - 1 : within(["to"], () => parseTimeOfDay(to)),
  };
}

/** One bit for each day named; bit 0 is Sunday. */
export function parseWeekdays(names: readonly string[]): number {
  return names.reduce((mask, name, i) => {
    const weekday = indexOfName(WEEKDAYS, name);
    if (weekday >= 0) return mask | (1 << weekday);
    throw new ScheduleError(`${quote(name)} is not a day of the week; write a name such as MON or Monday`, [i]);
  }, 0);
}

export interface Moment {
  instant: number;
  /** The zone's wall clock then; or the reading as written, if the clocks skipped it. */
  wall: number;
}

export function parseMoment(text: string, zone: Zone): Moment {
  const [, date, time, suffix] = INSTANT.exec(text.trim()) ?? [];
  const offset = suffix === undefined ? undefined : readOffset(suffix);
  if (date === undefined || (suffix !== undefined && offset === undefined)) {
    throw new ScheduleError(
      `${quote(text)} is not an ISO 8601 time; write 2027-10-01, 2027-10-01 09:00 or 2027-10-01T09:00:00+08:00`,
    );
  }
  const wall = parseDate(date) * DAY + (time === undefined ? 0 : parseTimeOfDay(time));
  if (offset === undefined) return { instant: zone.resolve(wall), wall };
  return { instant: wall - offset, wall: zone.wallAt(wall - offset) };
}

/** Reads an inclusive end: a date alone takes in that whole day. */
export function parseEnd(text: string, zone: Zone): number {
  const day = readDate(text);
  return day === undefined ? parseMoment(text, zone).instant : zone.resolve((day + 1) * DAY) - 1;
}

/** Reads ISO 8601 text. Without an offset it is a wall-clock time in `timeZone`, or else in UTC. */
export function parseInstant(text: string, timeZone?: string): number {
  return parseMoment(text, findZone(timeZone)).instant;
}
