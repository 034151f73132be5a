import { LRUCache } from "lru-cache";
import { maskOf } from "./bits.js";
import { DAY, firstDayOf, monthOf, SECOND, weekdayOf } from "./civil.js";
import { parseCron, splitCron } from "./cron-parser.js";
import type { CronPattern } from "./cron-pattern.js";
import { parseDate, parseWeekdays, parseWindow, readDate } from "./instant.js";
import { append, intersect, NO_TIME, type Spans, WHOLE_DAY } from "./spans.js";
import { type CalendarSpec, quote, ScheduleError, soleKey, within } from "./spec.js";
import { isWeekend, parseWorkingDays } from "./working-days.js";

/** Every kind of calendar comes down to the days on which it applies, and the times that it then leaves open. */
export interface Calendar {
  /** Never reused within a process. */
  readonly id: number;
  readonly appliesOn: (day: number) => boolean;
  readonly open: Spans;
  /** For a calendar of working days, a bit for each day of its working week. */
  readonly week?: number | undefined;
}

type Rule = Omit<Calendar, "id">;

const KINDS = ["dates", "annual", "monthly", "weekly", "daily", "cron", "workingDays"] as const;
const LEAP_YEAR = 2000;

function parseEach<T>(items: readonly T[], parse: (item: T) => number): number[] {
  return items.map((item, i) => within([i], () => parse(item)));
}

function dateIndexOf(day: number): number {
  return day - firstDayOf(monthOf(day));
}

/** The same number for the same month and date of any year. */
function anniversaryOf(day: number): number {
  return (monthOf(day) % 12) * 31 + dateIndexOf(day);
}

function parseAnniversary(text: string): number {
  const day = readDate(`${LEAP_YEAR}-${text.trim()}`);
  if (day !== undefined) return anniversaryOf(day);
  throw new ScheduleError(`${quote(text)} is not a day of the year; write month and day, such as 12-25`);
}

function parseDateIndex(date: number): number {
  if (Number.isInteger(date) && date >= 1 && date <= 31) return date - 1;
  throw new ScheduleError(`${date} is not a day of the month; write 1 to 31`);
}

function outsideWindow({ from, to }: { from: number; to: number }): Spans {
  const open: number[] = [];
  if (from > to) {
    append(open, to + 1, from);
  } else {
    append(open, 0, from);
    append(open, to + 1, DAY);
  }
  return open;
}

/** Each match excludes `seconds` seconds. */
function outsideMatches(pattern: CronPattern, seconds: number): Spans {
  const open: number[] = [];
  let from = 0;
  for (let second = pattern.nextTime(0); second >= 0; second = pattern.nextTime(from)) {
    append(open, from * SECOND, second * SECOND);
    from = second + seconds;
  }
  append(open, from * SECOND, DAY);
  return open;
}

function parseRule(spec: CalendarSpec, kind: (typeof KINDS)[number]): Rule {
  switch (kind) {
    case "workingDays": {
      const { week, isOff } = parseWorkingDays(spec.workingDays!);
      return { appliesOn: isOff, open: NO_TIME, week };
    }
    case "dates": {
      const days = new Set(parseEach(spec.dates!, parseDate));
      return { appliesOn: (day) => days.has(day), open: NO_TIME };
    }
    case "annual": {
      const days = new Set(parseEach(spec.annual!, parseAnniversary));
      return { appliesOn: (day) => days.has(anniversaryOf(day)), open: NO_TIME };
    }
    case "monthly": {
      const mask = maskOf(parseEach(spec.monthly!, parseDateIndex));
      return { appliesOn: (day) => ((mask >> dateIndexOf(day)) & 1) === 1, open: NO_TIME };
    }
    case "weekly": {
      const mask = parseWeekdays(spec.weekly!);
      return { appliesOn: (day) => ((mask >> weekdayOf(day)) & 1) === 1, open: NO_TIME };
    }
    case "daily":
      return { appliesOn: () => true, open: outsideWindow(parseWindow(spec.daily!)) };
    case "cron": {
      const pattern = parseCron(spec.cron!);
      const seconds = splitCron(spec.cron!).length === 5 ? 60 : 1;
      return { appliesOn: (day) => pattern.hasDay(day), open: outsideMatches(pattern, seconds) };
    }
  }
}

/** Sizes are rough, in numbers or characters held. */
const CACHE_SIZE = 2_000_000;
const compiled = new LRUCache<string, Calendar>({
  maxSize: CACHE_SIZE,
  sizeCalculation: ({ open }, text) => 100 + text.length + open.length,
});
const combined = new LRUCache<string, Spans>({ maxSize: CACHE_SIZE, sizeCalculation: (open) => 100 + open.length });
let lastId = 0;

export function compileCalendar(spec: CalendarSpec): Calendar {
  const text = JSON.stringify(spec);
  const known = compiled.get(text);
  if (known) return known;
  const kind = soleKey("calendar", spec, KINDS);
  const { appliesOn, open, week } = within([kind], () => parseRule(spec, kind));
  const spared = new Set(within(["except"], () => parseEach(spec.except ?? [], parseDate)));
  const calendar: Calendar = {
    id: ++lastId,
    appliesOn: spared.size === 0 ? appliesOn : (day) => appliesOn(day) && !spared.has(day),
    open,
    week,
  };
  compiled.set(text, calendar);
  return calendar;
}

export function checkCalendar(spec: CalendarSpec): void {
  compileCalendar(spec);
}

/**
 * Throws for a Saturday or Sunday that a list of holidays spares without having it. That is meant as a make-up day, and
 * would do nothing. Only input is refused: one that is stored already still compiles.
 */
export function refuseIdleMakeUpDays({ except = [], ...rule }: CalendarSpec): void {
  if (except.length === 0 || !(rule.dates ?? rule.annual)) return;
  const { appliesOn } = compileCalendar(rule);
  const idle = except.map(parseDate).findIndex((day) => isWeekend(day) && !appliesOn(day));
  if (idle < 0) return;
  throw new ScheduleError(
    `${quote(except[idle]!)} is not excluded, so this would add no run; for a make-up working day, write the ` +
      "calendar as workingDays, with holidays and makeUp",
    ["except", idle],
  );
}

/** The times of a day that none of the calendars excludes. Days alike in this get the same object. */
export function openTimes(calendars: readonly Calendar[], day: number): Spans {
  let open = WHOLE_DAY;
  let key = "";
  for (const calendar of calendars) {
    if (!calendar.appliesOn(day)) continue;
    if (calendar.open.length === 0) return NO_TIME;
    key += `${calendar.id},`;
    let narrowed = open === WHOLE_DAY ? calendar.open : combined.get(key);
    if (!narrowed) combined.set(key, (narrowed = intersect(open, calendar.open)));
    open = narrowed;
  }
  return open;
}
