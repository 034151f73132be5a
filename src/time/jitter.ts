/**
 * Jitter starts a trigger's runs later than their instants, by the job's own share of the leeway. The leeway is the
 * whole `jitter`, except shortly before `endAt` or excluded time, where it is only what is left. So jitter drops no
 * instant, starts no run out of bounds, keeps the runs in order, and still spreads the jobs out.
 */
import type { Calendar } from "./calendar.js";
import { SECOND } from "./civil.js";
import { calendarsOf, endOf, zoneOf } from "./compile.js";
import { parseDuration } from "./duration.js";
import { firstExcluded } from "./exclusion.js";
import type { ScheduleSpec } from "./spec.js";
import type { ScheduleContext } from "./types.js";
import type { Zone } from "./zone.js";

/** A run starts a little after it is due, so the leeway ends this long before its bound. */
const MARGIN = SECOND;

export type JitteredSpec = ScheduleSpec & { jitter?: string };

/** Consecutive instants of an even series, over which the leeway goes evenly from `first` to `last`. */
export interface LeewayRange {
  count: number;
  first: number;
  last: number;
}

export class Leeway {
  readonly most: number;
  private readonly zone: Zone;
  private readonly end: number;
  private readonly calendars: Calendar[];

  constructor(spec: JitteredSpec, calendars: ScheduleContext["calendars"]) {
    this.most = parseDuration(spec.jitter ?? "0s");
    this.zone = zoneOf(spec);
    this.end = endOf(spec, this.zone);
    this.calendars = calendarsOf(spec, { calendars });
  }

  at(instant: number): number {
    return this.before(this.boundAfter(instant, instant), instant);
  }

  /** Splits the `count` instants that are `step` apart from `from` on. None of them may be excluded. */
  *ranges(from: number, step: number, count: number): Generator<LeewayRange> {
    const until = from + (count - 1) * step;
    for (let instant = from, left = count; left > 0;) {
      const bound = this.boundAfter(instant, until);
      const first = this.before(bound, instant);
      // The leeway is whole at first, then shrinks, and is none within the margin.
      const alikeUntil = first === 0 ? bound - 1 : bound - MARGIN - (first === this.most ? this.most : 0);
      const alike = Math.max(1, Math.min(left, Math.floor((alikeUntil - instant) / (step || 1)) + 1));
      yield { count: alike, first, last: this.before(bound, instant + (alike - 1) * step) };
      instant += alike * step;
      left -= alike;
    }
  }

  /** The first time from `from` on at which no run may start, if it is near enough to matter to an instant up to `until`. */
  private boundAfter(from: number, until: number): number {
    const horizon = Math.min(this.end, until + this.most + MARGIN);
    return Math.min(this.end + 1, firstExcluded(this.calendars, this.zone, from, horizon));
  }

  private before(bound: number, instant: number): number {
    return Math.max(0, Math.min(this.most, bound - MARGIN - instant));
  }
}

/** Whether the trigger's leeway is ever less than its jitter. */
export function hasBoundedJitter({ jitter, endAt, exclude }: JitteredSpec): boolean {
  return jitter !== undefined && (endAt !== undefined || Boolean(exclude?.length));
}

export class Jitter {
  /** The delay while the leeway is whole. */
  readonly offset: number;

  /** `share` is from 0 up to but not including 1. Without `leeway`, it is `most` at every instant. */
  constructor(
    readonly share: number,
    most: number,
    private readonly leeway?: Leeway,
  ) {
    this.offset = Math.floor(share * most);
  }

  /** When the run for an instant is due to start. A later instant never starts earlier. */
  startOf(instant: number): number {
    return instant + (this.leeway ? Math.floor(this.share * this.leeway.at(instant)) : this.offset);
  }

  /** The latest instant whose run would be due by `time`. */
  instantAt(time: number): number {
    let low = time - this.offset;
    if (!this.leeway || this.startOf(low + 1) > time) return low;
    for (let high = time; low < high;) {
      const middle = Math.ceil((low + high) / 2);
      if (this.startOf(middle) <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}

export const NO_JITTER = new Jitter(0, 0);
