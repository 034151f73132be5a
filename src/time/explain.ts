import { openTimes } from "./calendar.js";
import { DAY, dayOf } from "./civil.js";
import { calendarsOf, compileInstants, zoneOf } from "./compile.js";
import { edgesUpTo } from "./spans.js";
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
  const bare = compileInstants({ ...spec, exclude: [] }, context);
  const scheduled = bare.next(instant - 1) === instant;

  const { offset, start: changedAt, offsetBefore } = zoneOf(spec).periodAt(instant);
  const wall = instant + offset;
  const day = dayOf(wall);
  const index = calendarsOf(spec, context).findIndex(
    (calendar) => edgesUpTo(openTimes([calendar], day), wall - day * DAY) % 2 === 0,
  );

  const meant = (scheduled && instant === changedAt ? bare.series.nextWall?.(instant + offsetBefore) : wall) ?? wall;
  return {
    scheduled,
    excludedBy: index < 0 ? null : { index, calendar: spec.exclude![index]! },
    movedFrom: meant < wall ? new Date(meant).toISOString().replace(/(?:\.000)?Z$/, "") : null,
  };
}
