/** Calendars of working days: a week, less its holidays, plus its make-up days. */
import { weekdayOf } from "./civil.js";
import { parseCron, splitCron } from "./cron-parser.js";
import { parseDate, parseWeekdays } from "./instant.js";
import { quote, ScheduleError, type ScheduleSpec, within, type WorkingDaysSpec } from "./spec.js";

const MONDAY_TO_FRIDAY = 0b011_1110;
const WHOLE_WEEK = 0b111_1111;

const parseDates = (key: string, dates: string[] = []): number[] =>
  dates.map((date, i) => within([key, i], () => parseDate(date)));

export function isWeekend(day: number): boolean {
  return ((MONDAY_TO_FRIDAY >> weekdayOf(day)) & 1) === 0;
}

/** `week` has a bit for each day that is usually worked; bit 0 is Sunday. */
export function parseWorkingDays(spec: WorkingDaysSpec): { week: number; isOff: (day: number) => boolean } {
  const week = spec.week ? within(["week"], () => parseWeekdays(spec.week!)) : MONDAY_TO_FRIDAY;
  const holidays = new Set(parseDates("holidays", spec.holidays));
  const makeUpDays = parseDates("makeUp", spec.makeUp);
  const both = makeUpDays.findIndex((day) => holidays.has(day));
  if (both >= 0) {
    throw new ScheduleError(`${quote(spec.makeUp![both]!)} is a holiday too; take it out of one list`, [
      "makeUp",
      both,
    ]);
  }
  const makeUp = new Set(makeUpDays);
  return { week, isOff: (day) => holidays.has(day) || (((week >> weekdayOf(day)) & 1) === 0 && !makeUp.has(day)) };
}

/**
 * A schedule that names exactly the days of a calendar's working week, as `0 9 * * MON-FRI` does, is meant for every
 * working day. This gives it every day, and the calendar then takes away those that are not worked. Any other schedule
 * is left as it is.
 */
export function withMakeUpDays<Spec extends ScheduleSpec>(spec: Spec, calendars: readonly { week?: number }[]): Spec {
  const weeks = calendars.flatMap(({ week }) => week ?? []);
  if (weeks.length === 0) return spec;
  if (spec.daily?.days) {
    const { days, ...everyDay } = spec.daily;
    return weeks.includes(parseWeekdays(days)) ? { ...spec, daily: everyDay } : spec;
  }
  if (spec.cron === undefined) return spec;
  const fields = splitCron(spec.cron);
  const [date, weekday] = fields.length === 5 ? [2, 4] : [3, 5];
  if (!["*", "?"].includes(fields[date]!) || /#|\wL(?:,|$)/i.test(fields[weekday]!)) return spec;
  // In a month that starts on a Sunday, the first seven days have the bits of their weekdays.
  if (!weeks.includes(parseCron(spec.cron).fields.days(31, 0) & WHOLE_WEEK)) return spec;
  return { ...spec, cron: fields.with(date, "*").with(weekday, "*").join(" ") };
}
