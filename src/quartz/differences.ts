/** Finds the first instant at which Quartz and Carillon part, without walking through a year of seconds. */
import { DAY, dayOf, HOUR } from "../time/civil.js";
import type { Schedule } from "../time/index.js";
import { parseWindow } from "../time/instant.js";
import { findZone } from "../time/zone-names.js";
import { asQuartzReads, ELAPSED_UNITS, firstFrom, type Plan, quartzFires } from "./fire-times.js";
import { formatInstant } from "./java/time.js";

/** What each does next, once they have last agreed. Infinity stands for no fire before the horizon. */
export interface Difference {
  quartz: number;
  carillon: number;
}

/** Every fire in it is compared, and the first one after it. */
type Stretch = [first: number, last: number];

/** Fires compared one by one before skipping begins, where calendars in other zones leave no telling where to look. */
const FIRES_IN_FULL = 20_000;

function clockChanges(zone: string, from: number, until: number): number[] {
  const changes: number[] = [];
  const table = findZone(zone);
  for (let period = table.periodAt(from - DAY); period.end < until + DAY;) {
    const next = table.periodAt(period.end);
    if (next.offset !== period.offset) changes.push(period.end);
    period = next;
  }
  return changes;
}

/** The times of day around which the two may part on any day. */
function timesOfDay({ timing, calendars }: Plan): number[] {
  const windows = calendars.flatMap(({ specs }) => specs.flatMap(({ daily }) => (daily ? parseWindow(daily) : [])));
  if (timing.kind === "daily") windows.push(timing);
  const oddDays = timing.kind === "cron" && (/\dW/i.test(timing.expression) || isMisread(timing.expression));
  return oddDays || windows.length + calendars.length > 0
    ? [0, ...windows.flatMap(({ from, to }) => [from, to + 1])]
    : [];
}

export const isMisread = (expression: string): boolean => asQuartzReads(expression) !== expression.toUpperCase();

/** Between these, two schedules that agree go on agreeing. */
function stretchesOfDoubt(plan: Plan, from: number, until: number): Stretch[] {
  const { timing, zone, end, calendars } = plan;
  if (timing.kind === "calendarInterval" && !ELAPSED_UNITS[timing.unit]) return [[from, until]];
  const stretches: Stretch[] = end <= until + DAY ? [[end, end]] : [];
  if (timing.kind === "cron" || timing.kind === "daily") {
    for (const change of clockChanges(zone, from, until)) stretches.push([change - 2 * HOUR, change + 2 * HOUR]);
  }
  const times = new Set(timesOfDay(plan));
  for (const name of new Set([zone, ...calendars.map((calendar) => calendar.zone)])) {
    const table = findZone(name);
    for (let day = dayOf(from) - 1; times.size > 0 && day <= dayOf(until) + 1; day++) {
      for (const time of times) stretches.push([table.resolve(day * DAY + time), table.resolve(day * DAY + time)]);
    }
  }
  return stretches.sort((a, b) => a[0] - b[0]);
}

/** Compares the fires in [from, until]. `storedNext` is the first of Quartz's, if its database holds that one. */
export function firstDifference(
  plan: Plan,
  ours: Schedule,
  { from, until, storedNext }: { from: number; until: number; storedNext?: number | undefined },
): Difference | undefined {
  const theirs = quartzFires(plan, until);
  const within = (fire: number | null): number => (fire !== null && fire <= until ? fire : Infinity);
  let quartz = storedNext === undefined ? firstFrom(theirs, from) : within(storedNext);
  let carillon = within(ours.next(from - 1));

  const agree = (): boolean => quartz === carillon && carillon !== Infinity;
  const stepFrom = (fire: number): void => {
    quartz = theirs(fire);
    carillon = within(ours.next(fire));
  };
  const inFull = plan.calendars.some(({ zone }) => zone !== plan.zone) ? FIRES_IN_FULL : 1;
  for (let n = 0; n < inFull && agree(); n++) stepFrom(carillon);
  for (const [first, last] of stretchesOfDoubt(plan, from, until)) {
    if (!agree() || first > until + DAY) break;
    if (carillon < first) stepFrom(ours.between(carillon, Math.min(first - 1, until)).last ?? carillon);
    while (agree() && carillon <= last) stepFrom(carillon);
  }
  return quartz === carillon ? undefined : { quartz, carillon };
}

/** A few words on the likely cause, for the report. */
export function causeOf(plan: Plan, { quartz, carillon }: Difference): string | undefined {
  const { timing, zone, start, end, calendars } = plan;
  const at = Math.min(quartz, carillon);
  const wall = (instant: number): Date => new Date(findZone(zone).wallAt(instant));
  if (timing.kind === "cron" && isMisread(timing.expression)) {
    return `Quartz ignores what follows a name, and reads "${asQuartzReads(timing.expression)}"`;
  }
  if (at >= end || (quartz === Infinity && end - at < DAY)) return "the end time";
  if (calendars.some((each) => each.excludesMidnight) && wall(at).getTime() % DAY === 0) {
    return "Quartz's daily calendar excludes midnight";
  }
  const steps = timing.kind === "calendarInterval";
  if (steps && /month|year/.test(timing.unit) && wall(at).getUTCDate() < wall(start).getUTCDate())
    return "a month's end";
  if (clockChanges(zone, steps ? start : at, at).length > 0) return "a clock change";
  if (calendars.some((calendar) => calendar.zone !== zone)) return "its calendar's zone";
  return timing.kind === "cron" && /\dW/i.test(timing.expression) ? "W on a day that the month lacks" : undefined;
}

/** `other` names the scheduler that fires as Quartz does. */
export function describeDifference(
  other: string,
  { quartz, carillon, cause }: Difference & { cause: string | undefined },
): string {
  const [first, second] = quartz < carillon ? [other, "Carillon"] : ["Carillon", other];
  const later = Math.max(quartz, carillon);
  const otherwise = later === Infinity ? "not again within the year" : `next at ${formatInstant(later)}`;
  return `${first} fires at ${formatInstant(Math.min(quartz, carillon))}, ${second} ${otherwise}${cause ? ` (${cause})` : ""}`;
}
