import { DAY } from "./civil.js";
import type { Exclusion } from "./exclusion.js";
import type { Schedule, Series } from "./types.js";

/** A schedule whose calendars exclude every instant for this long is taken to have ended. */
const LONGEST_SEARCH = 36_525 * DAY;

/** Up to this many fires are quicker to step through than to count. */
const FEW_FIRES = 4;

/** A series between its start and end, both inclusive, less what its calendars exclude. */
export class BoundedSchedule implements Schedule {
  constructor(
    readonly series: Series,
    readonly start: number,
    readonly end: number,
    private readonly exclusion: Exclusion | undefined,
  ) {}

  next(after: number): number | null {
    const from = Math.max(after, this.start - 1);
    if (from >= this.end) return null;
    let fire = this.series.next(from);
    if (this.exclusion && fire <= this.end) fire = this.first(fire - 1, Math.min(this.end, fire + LONGEST_SEARCH));
    return fire <= this.end ? fire : null;
  }

  between(after: number, until: number): { count: number; last: number | null } {
    const to = Math.min(until, this.end);
    let last = Math.max(after, this.start - 1);
    let count = 0;
    for (; count < FEW_FIRES; count++) {
      const fire = last < to ? this.first(last, to) : Infinity;
      if (fire > to) return { count, last: count === 0 ? null : last };
      last = fire;
    }
    return { count: count + this.count(last, to), last: this.latest(last, to) };
  }

  /** How many fires lie in (after, until], without the search for the last of them. */
  count(after: number, until: number): number {
    const from = Math.max(after, this.start - 1);
    const to = Math.min(until, this.end);
    return from < to ? (this.exclusion ?? this.series).count(from, to) : 0;
  }

  /** The first fire in (after, until]; later than `until` if there is none. */
  private first(after: number, until: number): number {
    return this.exclusion ? this.exclusion.first(after, until) : this.series.next(after);
  }

  /** The last fire up to `until`, given that `known` is a fire. It bisects, because a series can only search forwards. */
  private latest(known: number, until: number): number {
    let low = known;
    let high = until;
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const fire = this.first(middle, high);
      if (fire <= high) low = fire;
      else high = middle;
    }
    return low;
  }
}

/** A pause after each run. `allowed` holds every millisecond at which a run may start. */
export class DelaySchedule implements Schedule {
  constructor(
    private readonly allowed: Schedule,
    private readonly delay: number,
  ) {}

  next(end: number): number | null {
    return this.allowed.next(end + this.delay - 1);
  }

  /** Only one fire can come due, because the next waits for its run. */
  between(after: number, until: number): { count: number; last: number | null } {
    const fire = this.next(after);
    return fire !== null && fire <= until ? { count: 1, last: fire } : { count: 0, last: null };
  }
}
