/** Reads the whole days of an iCalendar file, as governments, Google, Apple and Outlook publish holidays. */
import ICAL from "ical.js";
import { CarillonError, messageOf } from "../../model/errors.js";
import { DAY, dayOf, formatDate, MINUTE } from "../../time/civil.js";
import { quote } from "../../time/spec.js";
import { FoundDays, refusal, saysMakeUp } from "./found.js";

/** The library searches without end for a rule of a shorter period that nothing fits. */
const REPEATS = new Set(["YEARLY", "MONTHLY", "WEEKLY"]);

/** Apple marks the days that are off or worked, among festivals that are neither. */
const APPLE_MARK = "x-apple-special-day";

/**
 * Google describes a day that is not off by a label in the calendar's language, and then by a line on how to hide such
 * days. Whatever the language, that line names Google and has a ">" in its path through the settings, but no HTML.
 */
function isObservance(description: string): boolean {
  const [, ...further] = description.split("\n");
  return further.some((line) => line.includes("Google") && line.includes(">") && !line.includes("<"));
}

const textOf = (component: ICAL.Component, name: string): string =>
  (component.getFirstPropertyValue(name) as string | null) ?? "";

/** The reading of the wall clock: as it is written, or for a time in UTC, in the calendar's zone. */
function wallOf(time: ICAL.Time, { component, summary }: ICAL.Event): number {
  const wall = Date.UTC(time.year, time.month - 1, time.day, time.hour, time.minute, time.second);
  if (time.isDate || time.zone !== ICAL.Timezone.utcTimezone) return wall;
  const timeZone = textOf(component.parent, "x-wr-timezone");
  if (timeZone) return Date.parse(`${new Date(wall).toLocaleString("sv-SE", { timeZone }).replace(" ", "T")}Z`);
  if (wall % DAY === 0 || wall % DAY >= DAY - MINUTE) return wall;
  throw refusal(
    `${quote(summary ?? "")} has a time in UTC, whose day depends on the zone; export it as an all-day event`,
  );
}

function whyPassedOver(event: ICAL.Component, hasMarks: boolean): string | undefined {
  if (textOf(event, "status").toUpperCase() === "CANCELLED") return "is cancelled";
  const isObserved = hasMarks ? !event.hasProperty(APPLE_MARK) : isObservance(textOf(event, "description"));
  return isObserved ? "is not marked as a day off" : undefined;
}

function addOccurrence(found: FoundDays, event: ICAL.Event, start: ICAL.Time, end: ICAL.Time, hasMarks: boolean): void {
  const summary = event.summary ?? "";
  const passOver = (why: string): void => void found.notes.add(`${quote(summary)} ${why}, and was left out`);
  const why = whyPassedOver(event.component, hasMarks);
  if (why) return passOver(why);
  const [from, to] = [wallOf(start, event), wallOf(end, event)];
  const isWorked = hasMarks ? textOf(event.component, APPLE_MARK) === "ALTERNATE-WORKDAY" : saysMakeUp(summary);
  // A make-up day is often written with its working hours. Part of a day is no holiday.
  const isWhole = start.isDate || (from % DAY === 0 && to - from >= DAY - MINUTE);
  if (!isWorked && !isWhole) return passOver("is only part of a day");
  // The end is not included, though some files end a single day on that day.
  found.add(isWorked ? "makeUp" : "holidays", dayOf(from), dayOf(Math.max(from, to - 1)));
}

function addEvent(found: FoundDays, event: ICAL.Event, hasMarks: boolean, lastYear: number): void {
  const name = quote(event.summary ?? "");
  if (!event.startDate) throw refusal(`${name} has no start`);
  if (!event.isRecurring()) return addOccurrence(found, event, event.startDate, event.endDate, hasMarks);
  if (!Object.keys(event.getRecurrenceTypes()).every((period) => REPEATS.has(period)))
    throw refusal(`${name} repeats more often than weekly; export it as one event of several days`);
  // The first day counts even if the event lists only further ones.
  if (!event.component.hasProperty("rrule")) event.component.addPropertyWithValue("rdate", event.startDate);
  const starts = event.iterator();
  for (let start = starts.next(); start; start = starts.next()) {
    if (start.year > lastYear) {
      found.notes.add(`events that repeat were followed up to ${formatDate(Date.UTC(lastYear, 11, 31) / DAY)}`);
      return;
    }
    const { item, startDate, endDate } = event.getOccurrenceDetails(start);
    addOccurrence(found, item, startDate, endDate, hasMarks);
  }
}

function addCalendar(found: FoundDays, calendar: ICAL.Component, lastYear: number): void {
  const events = calendar.getAllSubcomponents("vevent");
  const hasMarks = events.some((event) => event.hasProperty(APPLE_MARK));
  const moved = events.filter((event) => event.hasProperty("recurrence-id"));
  const series = new Set(events.filter((event) => !moved.includes(event)).map((event) => textOf(event, "uid")));
  for (const event of events) {
    const uid = textOf(event, "uid");
    const isMoved = moved.includes(event);
    if (isMoved && series.has(uid)) continue;
    // Left to itself, the library applies every moved occurrence in the file to every event.
    const exceptions = isMoved ? [] : moved.filter((each) => textOf(each, "uid") === uid);
    addEvent(found, new ICAL.Event(event, { exceptions }), hasMarks, lastYear);
  }
}

/** An event that repeats is followed to the end of `lastYear`. */
export function readIcs(text: string, lastYear: number): FoundDays {
  const found = new FoundDays();
  try {
    // Spaces at the end of a line count only if the next line continues it.
    const parsed = ICAL.parse(text.replace(/\r\n?/g, "\n").replace(/(?<![ \t])[ \t]+\n(?![ \t])/g, "\n")) as unknown[];
    const calendars = (typeof parsed[0] === "string" ? [parsed] : parsed) as unknown[][];
    for (const calendar of calendars) addCalendar(found, new ICAL.Component(calendar), lastYear);
  } catch (error) {
    throw error instanceof CarillonError ? error : refusal(`is not a valid iCalendar file: ${messageOf(error)}`);
  }
  return found;
}
