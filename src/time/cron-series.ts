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
      const { end, offset, changedAt, offsetBefore } = this.zone.periodAt(from);
      let wall = from + offset;
      if (this.fixedHours) {
        // Go on from the reading at which the old clock stopped: it is before a gap, and after a repeated stretch.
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
    // A clock change bears only on which fire is its period's first; the rest are plain matches.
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
