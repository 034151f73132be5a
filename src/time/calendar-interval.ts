import { DAY, dayOf, END_OF_TIME, firstDayOf, HOUR, lengthOf, MINUTE, monthOf, SECOND } from "./civil.js";
import type { Moment } from "./instant.js";
import { IntervalSeries } from "./interval.js";
import { ScheduleError, type ScheduleSpec } from "./spec.js";
import type { Series } from "./types.js";
import type { Zone } from "./zone.js";

/** From `month` up these are the longest that the unit can be. */
const UNIT_LENGTHS = {
  millisecond: 1,
  second: SECOND,
  minute: MINUTE,
  hour: HOUR,
  day: DAY,
  week: 7 * DAY,
  month: 31 * DAY,
  year: 12 * 31 * DAY,
};

type WallSteps = Pick<Series, "next">;

/** Each step is counted from the start, so that a short month clamps its own fire and no later one. */
class MonthSteps implements WallSteps {
  private readonly month: number;
  private readonly dayIndex: number;
  private readonly time: number;

  constructor(
    start: number,
    private readonly months: number,
  ) {
    const day = dayOf(start);
    this.month = monthOf(day);
    this.dayIndex = day - firstDayOf(this.month);
    this.time = start - day * DAY;
  }

  next(after: number): number {
    const steps = Math.max(0, Math.floor((monthOf(dayOf(after)) - this.month) / this.months));
    const wall = this.at(steps);
    return wall > after ? wall : this.at(steps + 1);
  }

  private at(steps: number): number {
    const month = this.month + steps * this.months;
    return (firstDayOf(month) + Math.min(this.dayIndex, lengthOf(month) - 1)) * DAY + this.time;
  }
}

/** Steps of a day or more on the wall clock. */
class WallSeries implements Series {
  constructor(
    private readonly start: number,
    private readonly steps: WallSteps,
    private readonly zone: Zone,
  ) {}

  next(after: number): number {
    // The start may lie in the second pass of a repeated hour, and `resolve` only ever gives the first.
    if (after < this.start) return this.start;
    for (let wall = this.steps.next(this.zone.wallAt(after)); wall <= END_OF_TIME + DAY; wall = this.steps.next(wall)) {
      const instant = this.zone.resolve(wall);
      if (instant > after) return instant;
    }
    return Infinity;
  }

  count(after: number, until: number): number {
    let count = 0;
    for (let instant = this.next(after); instant <= until; instant = this.next(instant)) count++;
    return count;
  }

  nextWall(wall: number): number {
    return this.steps.next(wall - 1);
  }
}

export function calendarIntervalSeries(
  { every, unit }: NonNullable<ScheduleSpec["calendarInterval"]>,
  start: Moment,
  zone: Zone,
): Series {
  const length = every * UNIT_LENGTHS[unit];
  if (!Number.isInteger(every) || every < 1) throw new ScheduleError("must be a whole number, 1 or more", ["every"]);
  if (length > 100 * UNIT_LENGTHS.year) throw new ScheduleError("is longer than the limit of 100 years", ["every"]);
  if (UNIT_LENGTHS[unit] < DAY) return new IntervalSeries(start.instant, length);
  const steps =
    unit === "month" || unit === "year"
      ? new MonthSteps(start.wall, length / UNIT_LENGTHS.month)
      : new IntervalSeries(start.wall, length);
  return new WallSeries(start.instant, steps, zone);
}
