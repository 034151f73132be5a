/** Zones and wall clocks as java.util has them, where that is not how Carillon has them. */
import { Unsupported } from "../../importing/unsupported.js";
import { DAY, dayOf, WEEKDAYS } from "../../time/civil.js";
import { ScheduleError } from "../../time/spec.js";
import { findZone, readOffset } from "../../time/zone-names.js";

export const DAY_NAMES = WEEKDAYS.map((name) => name.slice(0, 3).toUpperCase());

/** Java's own abbreviations, which Intl knows too. Three of them are plain offsets to Java. */
const SHORT_IDS =
  /^(?:ACT|AET|AGT|ART|AST|BET|BST|CAT|CNT|CST|CTT|EAT|ECT|IET|IST|JST|MIT|NET|NST|PLT|PNT|PRT|PST|SST|VST)$/;
const FIXED_IDS = new Map([
  ["EST", "GMT-05:00"],
  ["MST", "GMT-07:00"],
  ["HST", "GMT-10:00"],
]);

const canonical = (timeZone: string): string => new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;

/** The name under which Carillon knows the zone that `TimeZone.getTimeZone(id)` gives. */
export function ianaZone(id: string): string {
  const name = FIXED_IDS.get(id) ?? (SHORT_IDS.test(id) ? canonical(id) : id);
  try {
    findZone(name);
  } catch (error) {
    throw error instanceof ScheduleError ? new Unsupported(error.message) : error;
  }
  // Java reads an id that it does not know as GMT, without a word. Whoever wrote one meant something else.
  const offset = readOffset(name);
  const known =
    offset === undefined ? /^[A-Z][^/]*(?:\/[A-Z][^/]*)*$/.test(name) : /^GMT[-+]/.test(name) || offset === 0;
  if (known) return name;
  const spelling = offset === undefined ? canonical(name) : name.replace(/^\w*\s*/, "GMT");
  throw new Unsupported(`Java does not know the zone "${id}", so Quartz uses GMT; write GMT or ${spelling}`);
}

export function offsetAt(instant: number, zone: string): number {
  return findZone(zone).periodAt(instant).offset;
}

export function toWall(instant: number, zone: string): number {
  return instant + offsetAt(instant, zone);
}

/** A time that the clocks skip is read with the offset before the gap; one that they repeat is its second copy. */
export function fromWall(wall: number, zone: string): number {
  const later = wall - offsetAt(wall + DAY, zone);
  return toWall(later, zone) === wall ? later : wall - offsetAt(wall - DAY, zone);
}

/** The given time of day on the day of `instant`. */
export function atTimeOfDay(instant: number, time: number, zone: string): number {
  return fromWall(dayOf(toWall(instant, zone)) * DAY + time, zone);
}

export const startOfDay = (instant: number, zone: string): number => atTimeOfDay(instant, 0, zone);

/** As `Calendar.add`: the same time of day if the old offset or the new one gives it, and always the right day. */
export function addDays(instant: number, days: number, zone: string): number {
  const elapsed = instant + days * DAY;
  const adjusted = elapsed + offsetAt(instant, zone) - offsetAt(elapsed, zone);
  return dayOf(toWall(adjusted, zone)) === dayOf(toWall(instant, zone)) + days ? adjusted : elapsed;
}

export function formatTimeOfDay(time: number): string {
  return new Date(time).toISOString().slice(11, 23).replace(".000", "");
}

export function formatInstant(instant: number): string {
  return new Date(instant).toISOString().replace(".000Z", "Z");
}
