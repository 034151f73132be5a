import { checkCalendar } from "./calendar.js";
import { compileInstants, scheduleKind } from "./compile.js";
import { checkPolicy } from "./misfire.js";
import { type MisfirePolicy, ScheduleError, type ScheduleSpec, within } from "./spec.js";

/**
 * Throws `ScheduleError` for a schedule that makes no sense, or a policy of another kind of trigger.
 * Whether named calendars exist, and whether it will ever fire, depend on where and when it is put.
 */
export function checkSchedule(spec: ScheduleSpec, policy?: MisfirePolicy): void {
  compileInstants(spec.exclude ? { ...spec, exclude: [] } : spec, { anchor: 0 });
  if (spec.repeat !== undefined && spec.every === undefined)
    throw new ScheduleError("goes only with every", ["repeat"]);
  spec.exclude?.forEach((entry, i) => {
    if (typeof entry !== "string") within(["exclude", i], () => checkCalendar(entry));
  });
  if (policy) checkPolicy(scheduleKind(spec), policy);
}
