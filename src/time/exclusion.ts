import { type Calendar, openTimes } from "./calendar.js";
import { DAY, dayOf } from "./civil.js";
import { edgesUpTo, type Spans } from "./spans.js";
import type { Series } from "./types.js";
import type { Zone } from "./zone.js";

/** The time from some instant to the end of its wall-clock day, or to the next clock change if that is sooner. */
interface Stretch {
  /** The instant at which a clock with this offset shows the day's midnight. */
  midnight: number;
  last: number;
  open: Spans;
}

/** With this few edges in a day's open times, counting its fires is quicker than looking the count up. */
const FEW_EDGES = 4;

/** The numbers of fires in stretches already counted: by their open times, then by their first and last time of day. */
type Tallies = Map<Spans, Map<number, number>>;

/**
 * A series without the instants that calendars exclude. It goes a stretch at a time, and within one leaps between the
 * series and the open times, so its cost follows whichever is sparser.
 *
 * In every kind of series, the time of day of one instant settles the rest of its stretch. So stretches that start
 * and end alike, with the same open times, hold the same number of fires, and only one of them has to be gone through.
 */
export class Exclusion {
  constructor(
    private readonly series: Series,
    private readonly calendars: readonly Calendar[],
    private readonly zone: Zone,
  ) {}

  /** The first fire in (after, until]; Infinity if there is none. */
  first(after: number, until: number): number {
    let tallies: Tallies | undefined;
    for (let instant = this.series.next(after); instant <= until;) {
      const stretch = this.stretchFrom(instant, until);
      // Most searches end in their first stretch, where counting would only be extra work.
      if (!tallies || this.tally(instant, stretch, tallies) > 0) {
        const fire = this.firstIn(instant, stretch);
        if (fire <= stretch.last) return fire;
      }
      tallies ??= new Map();
      instant = this.series.next(stretch.last);
    }
    return Infinity;
  }

  count(after: number, until: number): number {
    const tallies: Tallies = new Map();
    let count = 0;
    for (let instant = this.series.next(after); instant <= until;) {
      const stretch = this.stretchFrom(instant, until);
      count += this.tally(instant, stretch, tallies);
      instant = this.series.next(stretch.last);
    }
    return count;
  }

  private stretchFrom(instant: number, until: number): Stretch {
    const { end, offset, start: changedAt } = this.zone.periodAt(instant);
    const day = dayOf(instant + offset);
    const midnight = day * DAY - offset;
    // A fire at a clock change may have been moved there, and so be out of step with later ones. It is a stretch alone.
    const last = instant === changedAt ? instant : Math.min(until, end - 1, midnight + DAY - 1);
    return { midnight, last, open: openTimes(this.calendars, day) };
  }

  /** The first fire in the stretch from the series' instant `from` on; later than the stretch if there is none. */
  private firstIn(from: number, { midnight, last, open }: Stretch): number {
    let instant = from;
    while (instant <= last) {
      const edge = edgesUpTo(open, instant - midnight);
      if (edge % 2 === 1) break;
      instant = edge === open.length ? Infinity : this.series.next(midnight + open[edge]! - 1);
    }
    return instant;
  }

  private countIn(from: number, stretch: Stretch): number {
    const { midnight, last, open } = stretch;
    let count = 0;
    for (let fire = this.firstIn(from, stretch); fire <= last;) {
      const close = Math.min(last, midnight + open[edgesUpTo(open, fire - midnight)]! - 1);
      count += 1 + this.series.count(fire, close);
      fire = this.firstIn(this.series.next(close), stretch);
    }
    return count;
  }

  private tally(from: number, stretch: Stretch, tallies: Tallies): number {
    const { midnight, last, open } = stretch;
    if (open.length <= FEW_EDGES) return this.countIn(from, stretch);
    let byShape = tallies.get(open);
    if (!byShape) tallies.set(open, (byShape = new Map()));
    const shape = (from - midnight) * DAY + (last - midnight);
    let count = byShape.get(shape);
    if (count === undefined) byShape.set(shape, (count = this.countIn(from, stretch)));
    return count;
  }
}

/** The first instant from `from` on that a calendar excludes. It may be Infinity if there is none up to `until`. */
export function firstExcluded(calendars: readonly Calendar[], zone: Zone, from: number, until: number): number {
  for (let instant = from; calendars.length > 0 && instant <= until;) {
    const { end, offset } = zone.periodAt(instant);
    const day = dayOf(instant + offset);
    const midnight = day * DAY - offset;
    const open = openTimes(calendars, day);
    const edge = edgesUpTo(open, instant - midnight);
    if (edge % 2 === 0) return instant;
    instant = Math.min(midnight + open[edge]!, end);
  }
  return Infinity;
}
