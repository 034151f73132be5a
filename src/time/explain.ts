import { calendarsOf, compileWithExcluded, zoneOf } from "./compile.js";
import { firstExcluded } from "./exclusion.js";
import type { CalendarSpec, ScheduleSpec } from "./spec.js";
import type { ScheduleContext } from "./types.js";

export interface InstantFacts {
  /** Whether the schedule has this instant, calendars aside. A `delay` has every one from its start to its end. */
  scheduled: boolean;
  /** The first entry of `exclude` that covers the instant, whether or not it is scheduled. */
  excludedBy: { index: number; calendar: string | CalendarSpec } | null;
  /** The skipped wall-clock time, such as `2027-03-14T02:30:00`, that this fire stands for; the first, if several. */
  movedFrom: string | null;
}

export function explainInstant(spec: ScheduleSpec, context: ScheduleContext, instant: number): InstantFacts {
  const bare = compileWithExcluded(spec, context);
  const scheduled = bare.next(instant - 1) === instant;

  const zone = zoneOf(spec);
  const { offset, start: changedAt, offsetBefore } = zone.periodAt(instant);
  const wall = instant + offset;
  const index = calendarsOf(spec, context).findIndex(
    (each) => firstExcluded([each], zone, instant, instant) === instant,
  );

  const meant = (scheduled && instant === changedAt ? bare.series.nextWall?.(instant + offsetBefore) : wall) ?? wall;
  return {
    scheduled,
    excludedBy: index < 0 ? null : { index, calendar: spec.exclude![index]! },
    movedFrom: meant < wall ? new Date(meant).toISOString().replace(/(?:\.000)?Z$/, "") : null,
  };
}
