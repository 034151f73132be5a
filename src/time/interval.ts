import { parseDuration } from "./duration.js";
import { ScheduleError } from "./spec.js";
import type { Series } from "./types.js";

export function parseInterval(text: string): number {
  const interval = parseDuration(text);
  if (interval === 0) throw new ScheduleError("must be at least 1ms");
  return interval;
}

/** Steps of elapsed time from `start`, without end. */
export class IntervalSeries implements Series {
  constructor(
    private readonly start: number,
    private readonly step: number,
  ) {}

  next(after: number): number {
    return this.start + this.slotsUpTo(after) * this.step;
  }

  count(after: number, until: number): number {
    return this.slotsUpTo(until) - this.slotsUpTo(after);
  }

  private slotsUpTo(instant: number): number {
    return instant < this.start ? 0 : Math.floor((instant - this.start) / this.step) + 1;
  }
}
