import { BoundedSchedule, DelaySchedule } from "./bounded.js";
import { calendarIntervalSeries } from "./calendar-interval.js";
import { type Calendar, compileCalendar } from "./calendar.js";
import { END_OF_TIME, START_OF_TIME } from "./civil.js";
import { parseCron } from "./cron-parser.js";
import { CronSeries } from "./cron-series.js";
import { DailySeries } from "./daily.js";
import { Exclusion } from "./exclusion.js";
import { type Moment, parseEnd, parseMoment } from "./instant.js";
import { IntervalSeries, parseInterval } from "./interval.js";
import { type CalendarSpec, quote, ScheduleError, type ScheduleSpec, soleKey, within } from "./spec.js";
import type { Schedule, ScheduleContext, Series } from "./types.js";
import { withMakeUpDays } from "./working-days.js";
import { findZone } from "./zone-names.js";
import type { Zone } from "./zone.js";

const KINDS = ["cron", "every", "daily", "calendarInterval", "at", "delay"] as const;
export type ScheduleKind = (typeof KINDS)[number];

const EVERY_MILLISECOND = new IntervalSeries(START_OF_TIME, 1);

export function scheduleKind(spec: ScheduleSpec): ScheduleKind {
  // Every compilation asks this. Reading the keys by name is quicker than the search, so the commonest kind does.
  const { cron, every, daily, calendarInterval, at, delay } = spec;
  if (cron !== undefined && (every ?? daily ?? calendarInterval ?? at ?? delay) === undefined) return "cron";
  return soleKey("schedule", spec, KINDS);
}

export function zoneOf(spec: ScheduleSpec): Zone {
  return within(["timeZone"], () => findZone(spec.timeZone));
}

export function startOf({ startAt }: ScheduleSpec, zone: Zone): Moment | undefined {
  return startAt === undefined ? undefined : within(["startAt"], () => parseMoment(startAt, zone));
}

export function endOf({ endAt }: ScheduleSpec, zone: Zone): number {
  if (endAt === undefined) return END_OF_TIME;
  const end = within(["endAt"], () => parseEnd(endAt, zone));
  return Math.min(end, END_OF_TIME);
}

/** Many triggers name one stored calendar, which may be too long to look up by its text each time. */
const stored = new WeakMap<CalendarSpec, Calendar>();

function findCalendar(entry: string | CalendarSpec, context: Pick<ScheduleContext, "calendars">): Calendar {
  if (typeof entry !== "string") return compileCalendar(entry);
  const spec = context.calendars?.get(entry);
  if (!spec) throw new ScheduleError(`there is no calendar named ${quote(entry)}`);
  let calendar = stored.get(spec);
  if (!calendar) stored.set(spec, (calendar = compileCalendar(spec)));
  return calendar;
}

export function calendarsOf({ exclude = [] }: ScheduleSpec, context: Pick<ScheduleContext, "calendars">): Calendar[] {
  return exclude.map((entry, i) => within(["exclude", i], () => findCalendar(entry, context)));
}

/** A series with the first and last instants that its own keys allow. */
interface Extent {
  series: Series;
  first: number;
  last: number;
}

function endless(series: Series, first = START_OF_TIME): Extent {
  return { series, first, last: END_OF_TIME };
}

function extentOf(
  spec: ScheduleSpec,
  kind: ScheduleKind,
  context: ScheduleContext,
  zone: Zone,
  start?: Moment,
): Extent {
  switch (kind) {
    case "cron":
      return endless(new CronSeries(parseCron(spec.cron!), zone));
    case "daily":
      return endless(new DailySeries(spec.daily!, zone));
    case "calendarInterval": {
      const anchor = start ?? { instant: context.anchor, wall: zone.wallAt(context.anchor) };
      return endless(calendarIntervalSeries(spec.calendarInterval!, anchor, zone), anchor.instant);
    }
    case "every": {
      const step = parseInterval(spec.every!);
      const first = context.restart?.startAt ?? start?.instant ?? context.anchor;
      const repeat = (context.restart ?? spec).repeat ?? Infinity;
      return { series: new IntervalSeries(first, step), first, last: first + repeat * step };
    }
    case "at": {
      const { instant } = parseMoment(spec.at!, zone);
      return { series: EVERY_MILLISECOND, first: instant, last: instant };
    }
    case "delay":
      parseInterval(spec.delay!);
      return endless(EVERY_MILLISECOND);
  }
}

/** The instants at which the trigger may fire. For `delay` that is any, since its runs decide. */
export function compileInstants(spec: ScheduleSpec, context: ScheduleContext): BoundedSchedule {
  const kind = scheduleKind(spec);
  const zone = zoneOf(spec);
  const start = startOf(spec, zone);
  const end = endOf(spec, zone);
  if (start && end < start.instant) throw new ScheduleError(`is before startAt (${spec.startAt})`, ["endAt"]);
  const calendars = spec.exclude?.length ? calendarsOf(spec, context) : undefined;
  const { series, first, last } = within([kind], () =>
    extentOf(calendars ? withMakeUpDays(spec, calendars) : spec, kind, context, zone, start),
  );
  const exclusion = calendars && new Exclusion(series, calendars, zone);
  return new BoundedSchedule(series, Math.max(first, start?.instant ?? first), Math.min(last, end), exclusion);
}

/** The trigger's instants, with those that its calendars exclude. */
export function compileWithExcluded(spec: ScheduleSpec, context: ScheduleContext): BoundedSchedule {
  return compileInstants({ ...withMakeUpDays(spec, calendarsOf(spec, context)), exclude: [] }, context);
}

/** For `delay`, `next(end)` is the fire that follows a run which ended at `end`. */
export function compileSchedule(spec: ScheduleSpec, context: ScheduleContext): Schedule {
  const instants = compileInstants(spec, context);
  return spec.delay === undefined ? instants : new DelaySchedule(instants, parseInterval(spec.delay));
}

/** The first fire of a trigger put at `now`: a past `at` is still owed, an interval anchored now fires now. */
export function firstFire(spec: ScheduleSpec, context: ScheduleContext, now: number): number | null {
  const instants = compileInstants(spec, context);
  if (spec.at !== undefined) return instants.next(-Infinity);
  const startsNow = spec.delay !== undefined || instants.start === now;
  return instants.next(startsNow ? now - 1 : now);
}
