/** When schedules fire: docs/guides/schedules.md and docs/reference/schedules.md. */
import type { Trigger } from "./world.js";

type Placed = Pick<Trigger, "schedule" | "anchor">;

/** The first instant after `time`, or Infinity. `delay` and `dependsOn` have no instants of their own. */
export function instantAfter({ schedule, anchor }: Placed, time: number): number {
  if (schedule.kind === "at") return schedule.time > time ? schedule.time : Infinity;
  if (schedule.kind === "cron") return (Math.floor(time / schedule.period) + 1) * schedule.period;
  if (schedule.kind !== "every") return Infinity;
  const start = schedule.startAt ?? anchor;
  const index = Math.max(0, Math.floor((time - start) / schedule.period) + 1);
  return index > (schedule.repeat ?? Infinity) ? Infinity : start + index * schedule.period;
}

/** The instants in (after, until]. */
export function instantsBetween(trigger: Placed, after: number, until: number): number[] {
  const instants = [];
  for (let at = instantAfter(trigger, after); at <= until; at = instantAfter(trigger, at)) instants.push(at);
  return instants;
}

/** The instants that have come and are not in history, oldest first. */
export function overdue(trigger: Trigger, now: number): number[] {
  return trigger.next > now ? [] : [trigger.next, ...instantsBetween(trigger, trigger.next, now)];
}
