/**
 * When Quartz 2.3 fires, faults included. It exists only so that the report can say where Carillon will differ, and
 * it leans on Carillon's own arithmetic wherever the two agree. The tests hold it against real Quartz.
 */
import { DAY, dayOf, firstDayOf, HOUR, lengthOf, MINUTE, monthOf, SECOND, weekdayOf } from "../time/civil.js";
import { splitCron } from "../time/cron-parser.js";
import { compileSchedule, type Schedule } from "../time/index.js";
import type { ScheduleSpec } from "../time/spec.js";
import { addDays, atTimeOfDay, fromWall, toWall } from "./java/time.js";
import { type CalendarLayer, FOR_EVER, type IntervalUnit, type Timing } from "./model.js";

/** A trigger with nothing left to its host. */
export interface Plan {
  timing: Timing;
  zone: string;
  start: number;
  end: number;
  /** The fire with which a daily trigger's repeat count runs out. */
  last?: number;
  calendars: CalendarLayer[];
}

/** The fire that follows `after`; Infinity if there is none. */
export type NextFire = (after: number) => number;
type TimingOf<Kind> = Extract<Timing, { kind: Kind }>;

export const ELAPSED_UNITS: Partial<Record<IntervalUnit, number>> = {
  millisecond: 1,
  second: SECOND,
  minute: MINUTE,
  hour: HOUR,
};
/** How far ahead fires are compared. */
export const YEAR = 366 * DAY;
const FRIDAY = 5;

const compile = (spec: ScheduleSpec): Schedule => compileSchedule(spec, { anchor: 0 });
const wholeSeconds = (time: number): number => Math.floor(time / SECOND) * SECOND;

/** Quartz reads three letters of a name, then a range or (for a weekday) L or #, and ignores whatever else follows. */
export function asQuartzReads(expression: string): string {
  const term = /^([A-Z]{3}(?:-[A-Z]{3}|#\d+|L)?).*/;
  const fields = splitCron(expression.toUpperCase());
  const trim = (field: string): string => field.replace(/[^,]+/g, (text) => text.replace(term, "$1"));
  return fields.map((field, i) => (i === 4 || i === 5 ? trim(field) : field)).join(" ");
}

/** Matches on the wall clock. To Quartz, `31W` also means the 30th of a month that ends on that Friday. */
function wallMatches(expression: string, horizon: number): NextFire {
  const fields = asQuartzReads(expression).split(" ");
  const proper = compile({ cron: fields.join(" ") });
  const date = Number(/^(29|30|31)W$/.exec(fields[3]!)?.[1]);
  const dayBefore = date ? compile({ cron: fields.with(3, String(date - 1)).join(" ") }) : undefined;
  return (after) => {
    const match = proper.next(after) ?? Infinity;
    let extra = dayBefore?.next(after) ?? Infinity;
    while (extra < Math.min(match, horizon + DAY)) {
      const day = dayOf(extra);
      if (weekdayOf(day) === FRIDAY && lengthOf(monthOf(day)) === date - 1) return extra;
      extra = dayBefore!.next((day + 1) * DAY - 1) ?? Infinity;
    }
    return match;
  };
}

/** Skips what falls in a gap, and of a repeated hour takes only the second copy. */
function cron({ expression }: TimingOf<"cron">, { zone, start, end }: Plan, horizon: number): NextFire {
  const nextMatch = wallMatches(expression, horizon);
  return (after) => {
    let wall = toWall(wholeSeconds(Math.max(after, start - SECOND)) + SECOND, zone);
    for (;;) {
      const match = nextMatch(wall - 1);
      if (match === Infinity) return match;
      const fire = fromWall(match, zone);
      if (toWall(fire, zone) === match) return fire <= end ? fire : Infinity;
      // Quartz enters the gap at the match's minute if the minutes carried it there, and else at the hour's start.
      const carried =
        compile({ cron: `${splitCron(expression).slice(0, 2).join(" ")} * * * ?` }).next(wall - 1) === match;
      wall = toWall(carried ? fire : fromWall(match - (match % HOUR), zone), zone);
      if (wall <= match) wall = toWall(fire, zone);
    }
  };
}

function evenly(interval: number, repeat: number, { start, end }: Plan): NextFire {
  return (after) => {
    if (after < start) return after < end ? start : Infinity;
    const slot = Math.floor((after - start) / interval) + 1;
    const fire = start + slot * interval;
    return (repeat === FOR_EVER || slot <= repeat) && fire < end ? fire : Infinity;
  };
}

/** Each step starts from the last one, so a day lost to a short month or an hour lost to a gap stays lost. */
function calendarSteps(timing: TimingOf<"calendarInterval">, { zone, start, end }: Plan): NextFire {
  const { every, unit, keepsHour, skipsMissingHour } = timing;
  const days = unit === "day" ? every : unit === "week" ? every * 7 : 0;
  const hourOf = (instant: number): number => new Date(toWall(instant, zone)).getUTCHours();

  function step(instant: number): number {
    if (days) return addDays(instant, days, zone);
    const wall = toWall(instant, zone);
    const month = monthOf(dayOf(wall));
    const target = month + (unit === "year" ? every * 12 : every);
    const date = Math.min(dayOf(wall) - firstDayOf(month), lengthOf(target) - 1);
    return fromWall((firstDayOf(target) + date) * DAY + wall - dayOf(wall) * DAY, zone);
  }

  return (after) => {
    if (after < start) return after < end ? start : Infinity;
    // Far from the start, Quartz covers most of the way in one leap, which passes over the gaps in between.
    const steps = days ? Math.floor((wholeSeconds(after - start) + SECOND) / (days * DAY)) : 0;
    const share = steps <= 20 ? 0 : steps < 50 ? 0.8 : steps < 500 ? 0.9 : 0.95;
    let fire = addDays(start, days * Math.floor(steps * share), zone);
    while (fire <= after) fire = step(fire);
    while (keepsHour && hourOf(fire) !== hourOf(start)) {
      fire = fromWall(toWall(fire, zone) + (hourOf(start) - hourOf(fire)) * HOUR, zone);
      if (hourOf(fire) === hourOf(start) ? fire > after : !skipsMissingHour) break;
      fire = step(fire);
    }
    return fire < end ? fire : Infinity;
  };
}

/** Quartz holds the end against the time from which it searches, and not against the fire that it finds. */
function daily({ from, to, interval, days }: TimingOf<"daily">, { zone, start, end }: Plan): NextFire {
  const dayAt = (instant: number): number => dayOf(toWall(instant, zone));
  const isOn = (instant: number): boolean => days.includes(weekdayOf(dayAt(instant)) + 1);

  function onFiringDay(instant: number, leaveToday: boolean): number {
    if (!leaveToday && isOn(instant)) return instant;
    let opening = atTimeOfDay(instant, from, zone);
    do opening = addDays(opening, 1, zone);
    while (!isOn(opening));
    return opening;
  }

  return (after) => {
    const asked = Math.max(after + SECOND, start);
    const search = onFiringDay(asked, asked > atTimeOfDay(asked, to, zone));
    if (search > end) return Infinity;
    const [opening, closing] = [atTimeOfDay(search, from, zone), atTimeOfDay(search, to, zone)];
    if (search < opening) return opening;
    const fire = opening + Math.ceil(wholeSeconds(search - opening) / interval) * interval;
    if (fire <= closing) return fire;
    const later = onFiringDay(fire, dayAt(fire) === dayAt(closing));
    return later > end ? Infinity : atTimeOfDay(later, from, zone);
  };
}

function withoutCalendars(plan: Plan, horizon: number): NextFire {
  const { timing } = plan;
  if (timing.kind === "cron") return cron(timing, plan, horizon);
  if (timing.kind === "daily") return daily(timing, plan);
  if (timing.kind === "simple") return evenly(timing.interval, timing.repeat, plan);
  const unit = ELAPSED_UNITS[timing.unit];
  return unit ? evenly(unit * timing.every, FOR_EVER, plan) : calendarSteps(timing, plan);
}

/** The instants that a calendar lets through. It is read in its own zone, whatever the trigger's is. */
function included({ zone, specs, excludesMidnight }: CalendarLayer): Schedule {
  const midnight = excludesMidnight ? [{ daily: { from: "23:59:59.999", to: "00:00" } }] : [];
  return compile({ every: "1ms", timeZone: zone, exclude: [...specs, ...midnight] });
}

/** Fires after `until` count as none. */
export function quartzFires(plan: Plan, until: number): NextFire {
  const horizon = Math.min(until, plan.last ?? until);
  const next = withoutCalendars(plan, horizon);
  const calendars = plan.calendars.map(included);
  const { timing, zone, end } = plan;
  // Quartz steps through every excluded fire. Leaping gives the same, but not past a daily trigger's closing or end.
  const farthestLeap = (fire: number): number =>
    timing.kind === "daily" ? Math.min(atTimeOfDay(fire, timing.to, zone), end) : Infinity;
  return (after) => {
    for (let fire = next(after); fire <= horizon;) {
      const open = Math.max(fire, ...calendars.map((calendar) => calendar.next(fire - 1) ?? Infinity));
      if (open === fire) return fire;
      if (open > horizon) break;
      fire = next(Math.max(fire, Math.min(open, farthestLeap(fire)) - SECOND));
    }
    return Infinity;
  };
}

/** The first fire at or after `from`. Quartz works in seconds, and asking from a fraction of one can lose a fire. */
export function firstFrom(next: NextFire, from: number): number {
  let fire = next(wholeSeconds(from - 1));
  while (fire < from) fire = next(fire);
  return fire;
}
