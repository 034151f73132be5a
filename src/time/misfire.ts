import { compileInstants, compileSchedule, endOf, type ScheduleKind, zoneOf } from "./compile.js";
import { parseInterval } from "./interval.js";
import { MISFIRE_POLICIES, type MisfirePolicy, ScheduleError, type ScheduleSpec } from "./spec.js";
import type { MisfireDecision, Restart, ScheduleContext } from "./types.js";

/**
 * A restart runs now and counts the interval from now. Its repeats are either all those that have not fired, or only
 * those that were not yet due.
 */
type Effect = MisfireDecision["action"] | "restart-with-unfired" | "restart-with-remaining";

/** Quartz's simple trigger has instructions of its own; `at` is one with no repeats. */
function suits(kind: ScheduleKind, policy: MisfirePolicy): boolean {
  const simple = kind === "every" || kind === "at";
  if (policy === "FIRE_ONCE_NOW" || policy === "DO_NOTHING") return !simple;
  return simple || !(policy === "FIRE_NOW" || policy.startsWith("RESCHEDULE_"));
}

export function checkPolicy(kind: ScheduleKind, policy: MisfirePolicy): void {
  if (suits(kind, policy)) return;
  const valid = MISFIRE_POLICIES.filter((each) => suits(kind, each)).join(", ");
  throw new ScheduleError(`${policy} is for another kind of trigger; with ${kind}, write one of ${valid}`, ["misfire"]);
}

function effectOf(policy: MisfirePolicy, simple: boolean, repeat: number | undefined): Effect {
  switch (policy) {
    case "all":
    case "IGNORE_MISFIRE_POLICY":
      return "all";
    case "once":
    case "FIRE_ONCE_NOW":
      return "once";
    case "skip":
    case "DO_NOTHING":
    case "RESCHEDULE_NEXT_WITH_EXISTING_COUNT":
    case "RESCHEDULE_NEXT_WITH_REMAINING_COUNT":
      return "skip";
    case "RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT":
      return "restart-with-unfired";
    case "RESCHEDULE_NOW_WITH_REMAINING_REPEAT_COUNT":
      return "restart-with-remaining";
    case "FIRE_NOW":
      return repeat === 0 ? "once" : "restart-with-remaining";
    case "SMART_POLICY":
      if (!simple || repeat === 0) return "once";
      return repeat === undefined ? "skip" : "restart-with-unfired";
  }
}

/** What becomes of a trigger whose fire `due` is found missed at `now`. */
export function decideMisfire(
  spec: ScheduleSpec,
  context: ScheduleContext,
  policy: MisfirePolicy,
  due: number,
  now: number,
): MisfireDecision {
  const schedule = compileSchedule(spec, context);
  const later = spec.delay === undefined ? schedule.between(due, now) : { count: 0, last: null };
  const count = later.count + 1;
  const last = later.last ?? due;
  const repeat = spec.at === undefined ? (context.restart ?? spec).repeat : 0;
  const effect = effectOf(policy, spec.every !== undefined || spec.at !== undefined, repeat);

  if (effect === "all") return { action: "all", count, last, next: schedule.next(spec.delay ? now : due) };
  if (effect === "once" || effect === "skip") return { action: effect, count, last, next: schedule.next(now) };
  if (now > endOf(spec, zoneOf(spec))) return { action: "skip", count, last, next: null };
  if (spec.every === undefined) return { action: "once", count, last, next: null };

  const restart: Restart = { startAt: now };
  if (repeat !== undefined) {
    const spentUntil = effect === "restart-with-unfired" ? due : now;
    const spent = Math.floor((spentUntil - compileInstants(spec, context).start) / parseInterval(spec.every));
    restart.repeat = Math.max(0, repeat - spent);
  }
  return { action: "once", count, last, next: compileSchedule(spec, { ...context, restart }).next(now), restart };
}
