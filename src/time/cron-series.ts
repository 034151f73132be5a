import { DAY } from "./civil.js";
import type { CronPattern } from "./cron-pattern.js";
import type { Series } from "./types.js";
import type { Zone } from "./zone.js";

/** More than any zone has ever moved its clocks by. */
const MARGIN = 2 * DAY;

/**
 * A cron pattern in a zone. With fixed hours it fires once per wall-clock time: skipped times collapse into one fire
 * when the gap ends, and a repeated time fires the first time round. With all 24 hours it follows elapsed time.
 */
export class CronSeries implements Series {
  private readonly fixedHours: boolean;

  constructor(
    private readonly pattern: CronPattern,
    private readonly zone: Zone,
  ) {
    this.fixedHours = pattern.fields.hours.size < 24;
  }

  next(after: number): number {
    for (let from = after + 1; from < Infinity;) {
      const { end, offset, start: changedAt, offsetBefore } = this.zone.periodAt(from);
      let wall = from + offset;
      if (this.fixedHours) {
        // Search from what the clock showed just as it changed. That includes times which were skipped, and leaves
        // out those which come round a second time.
        const stopped = changedAt + offsetBefore;
        if (from === changedAt || wall < stopped) wall = stopped;
      }
      const instant = Math.max(this.pattern.next(wall) - offset, from);
      if (instant < end) return instant;
      // Clocks that are about to go back may show again a match that lies behind `wall`.
      from = end - from < MARGIN ? end : Math.max(end, instant - MARGIN);
    }
    return Infinity;
  }

  count(after: number, until: number): number {
    let count = 0;
    // A clock change can move only the first fire after it. The rest of each period are the pattern's plain matches.
    for (let first = this.next(after); first <= until;) {
      const { end, offset } = this.zone.periodAt(first);
      const last = Math.min(until, end - 1);
      count += 1 + this.pattern.count(first + offset, last + offset);
      first = last < until ? this.next(last) : Infinity;
    }
    return count;
  }

  nextWall(wall: number): number {
    return this.fixedHours ? this.pattern.next(wall) : Infinity;
  }
}
