import { DAY, MINUTE } from "./civil.js";
import { compileInstants } from "./compile.js";
import type { ScheduleSpec } from "./spec.js";
import type { ScheduleContext } from "./types.js";

/** No change of rules has moved a zone's clocks by more. */
const LARGEST_SHIFT = DAY;

/** An instant this near may have been fired already, since a fire is committed ahead of its time. */
const IMMINENT = MINUTE;

/** Whether the trigger's instants can differ between two releases, or two versions of the zone rules. */
export function dependsOnRules({ timeZone, exclude }: ScheduleSpec): boolean {
  return timeZone !== undefined || exclude !== undefined;
}

/**
 * The fire that `next` stands for under this process's rules, where `next` may have been planned under others. It is
 * `next` itself if the rules agree, and null if the trigger has ended.
 *
 * Planning afresh from now would be wrong both ways. A 09:00 that has moved an hour later would fire again on the day
 * that it has fired, and one that has moved an hour earlier would be lost if that hour had begun. So the search starts
 * halfway from the `last` fire, and a fire that has moved into the past keeps its old time.
 */
export function realign(
  spec: ScheduleSpec,
  context: ScheduleContext,
  { next, last }: { next: number; last: number | null },
  now: number,
): number | null {
  let from = last === null ? context.anchor : Math.floor((last + next) / 2);
  // A `delay` counts from its last run, or from when it was put. Only its `startAt` is on the wall clock.
  if (spec.delay && (last !== null || !spec.startAt)) from = next;
  if (spec.at) from = -Infinity;
  const own = compileInstants(spec, context).next(Math.max(Math.min(from, next - 1), next - LARGEST_SHIFT - 1));
  return own !== null && own < next && own <= now + IMMINENT ? next : own;
}
