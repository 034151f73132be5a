/** Turns a schedule into a few evenly spaced series, by counting its fires rather than stepping through them. */
import type { BoundedSchedule } from "../../time/bounded.js";
import { HOUR, MINUTE, SECOND } from "../../time/civil.js";
import { compileInstants, zoneOf } from "../../time/compile.js";
import { parseInterval } from "../../time/interval.js";
import type { Leeway } from "../../time/jitter.js";
import type { ScheduleContext } from "../../time/index.js";
import type { ScheduleSpec } from "../../time/spec.js";

/** `count` fires, `step` apart. */
export interface ForecastSeries {
  first: number;
  step: number;
  count: number;
  /** The least time from one of these to the schedule's next fire. */
  gap: number;
  /** Near `endAt` or excluded time: how much less than the jitter the leeway is, at the first fire and the last. */
  lost?: [first: number, last: number];
}

const UNITS: Record<string, number> = { millisecond: 1, second: SECOND, minute: MINUTE, hour: HOUR };

/** The lengths after which its fires may repeat, shortest first. A cron has the same seconds in each of its minutes. */
function periodsOf({ every, daily, calendarInterval }: ScheduleSpec): number[] {
  const step = every ?? daily?.every;
  if (step) return [parseInterval(step)];
  const unit = calendarInterval && UNITS[calendarInterval.unit];
  return unit ? [unit * calendarInterval.every] : [MINUTE, HOUR];
}

/**
 * How many whole periods from `first` each hold `size` fires. None can hold more, so if their total is right, each is.
 */
function repeats(schedule: BoundedSchedule, first: number, period: number, size: number, until: number): number {
  const full = (count: number): boolean => schedule.count(first - 1, first + count * period - 1) === count * size;
  let low = 1;
  let high = Math.floor((until + 1 - first) / period);
  if (high <= 1 || full(high)) return Math.max(1, high);
  while (high - low > 1) {
    const middle = Math.min(2 * low, Math.floor((low + high) / 2));
    if (full(middle)) low = middle;
    else high = middle;
  }
  return low;
}

/** The fires in (after, until]. A `delay` must have been turned into an interval. */
export function* seriesOf(
  spec: ScheduleSpec,
  context: ScheduleContext,
  after: number,
  until: number,
): Generator<ForecastSeries> {
  const schedule = compileInstants(spec, context);
  const periods = periodsOf(spec);
  for (let first = schedule.next(after) ?? Infinity; first <= until;) {
    let next = schedule.next(first) ?? Infinity;
    if (next > Math.min(until, first + periods.at(-1)!)) {
      yield { first, step: 0, count: 1, gap: next - first };
      first = next;
      continue;
    }
    const fires = [first];
    let [step, count] = [0, 1];
    for (const period of periods) {
      for (; next < first + period && next <= until; next = schedule.next(next) ?? Infinity) fires.push(next);
      if (next !== first + period) continue;
      // A clock change can shift the fires within a period and leave their number alone.
      const steady = Math.min(until, zoneOf(spec).periodAt(first).end - 1);
      [step, count] = [period, repeats(schedule, first, period, fires.length, steady)];
      if (count > 1) break;
    }
    const gaps = fires.map((fire, i) => (fires[i + 1] ?? next) - fire);
    if (count > 1 && gaps.every((gap) => gap === gaps[0])) {
      yield { first, step: gaps[0]!, count: count * fires.length, gap: gaps[0]! };
    } else {
      for (const [i, fire] of fires.entries()) yield { first: fire, step: count > 1 ? step : 0, count, gap: gaps[i]! };
    }
    first = count > 1 ? (schedule.next(first + count * step - 1) ?? Infinity) : next;
  }
}

/** Splits each series where the leeway for jitter starts or stops shrinking. */
export function* withLeeway(all: Iterable<ForecastSeries>, leeway: Leeway): Generator<ForecastSeries> {
  for (const { first: from, step, count: total, gap } of all) {
    let first = from;
    for (const range of leeway.ranges(from, step, total)) {
      const { count } = range;
      const series: ForecastSeries = { first, step, count, gap };
      if (range.first < leeway.most) series.lost = [leeway.most - range.first, leeway.most - range.last];
      yield series;
      first += count * step;
    }
  }
}
