import { nextBit } from "./bits.js";
import { DAY, dayOf, weekdayOf } from "./civil.js";
import { parseWeekdays, parseWindow } from "./instant.js";
import { IntervalSeries, parseInterval } from "./interval.js";
import { ScheduleError, type ScheduleSpec, within } from "./spec.js";
import type { Series } from "./types.js";
import type { Zone } from "./zone.js";

/** A window on the wall clock of chosen weekdays, stepped through in elapsed time from its start. */
export class DailySeries implements Series {
  private readonly from: number;
  private readonly to: number;
  private readonly step: number;
  private readonly weekdays: number;

  constructor(
    spec: NonNullable<ScheduleSpec["daily"]>,
    private readonly zone: Zone,
  ) {
    const { days } = spec;
    ({ from: this.from, to: this.to } = parseWindow(spec));
    this.step = within(["every"], () => parseInterval(spec.every));
    this.weekdays = days ? within(["days"], () => parseWeekdays(days)) : 0x7f;
    if (this.to < this.from) {
      throw new ScheduleError("is before from; for a window across midnight, use one trigger on each side", ["to"]);
    }
    if (this.step > DAY) throw new ScheduleError("is longer than a day; use a calendarInterval trigger", ["every"]);
    if (this.weekdays === 0) throw new ScheduleError("names no day; leave it out to fire on all", ["days"]);
  }

  next(after: number): number {
    for (let day = this.firstDay(after); ; day = this.nextDay(day + 1)) {
      const instant = this.slots(day).next(after);
      if (instant <= this.close(day)) return instant;
    }
  }

  count(after: number, until: number): number {
    let count = 0;
    // A gap at midnight can make one window close as the next opens. That instant is one fire.
    let counted = after;
    for (let day = this.firstDay(after); this.open(day) <= until; day = this.nextDay(day + 1)) {
      const last = Math.min(until, this.close(day));
      if (last <= counted) continue;
      const slots = this.slots(day);
      const found = slots.count(counted, last);
      if (found > 0) counted = slots.next(last) - this.step;
      count += found;
    }
    return count;
  }

  nextWall(wall: number): number {
    return this.nextDay(Math.ceil((wall - this.from) / DAY)) * DAY + this.from;
  }

  /** The first day whose window may reach past `after`. */
  private firstDay(after: number): number {
    return this.nextDay(dayOf(this.zone.wallAt(after)));
  }

  private nextDay(from: number): number {
    const weekday = weekdayOf(from);
    return from + nextBit(this.weekdays | (this.weekdays << 7), weekday) - weekday;
  }

  private open(day: number): number {
    return this.zone.resolve(day * DAY + this.from);
  }

  private close(day: number): number {
    return this.zone.resolve(day * DAY + this.to);
  }

  private slots(day: number): IntervalSeries {
    return new IntervalSeries(this.open(day), this.step);
  }
}
