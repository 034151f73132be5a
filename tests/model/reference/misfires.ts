/** When the misfire policy decides: "Misfires" in docs/schedules.md, and the guarantee about waiting for room. */
import { overdue } from "./instants.js";
import type { Run, Trigger } from "./world.js";

/** A past `at` is late only from when it was put. */
const lateBy = (trigger: Trigger, instant: number, now: number) => now - Math.max(instant, trigger.anchor);

/**
 * The policy deals with all overdue instants at once. So if the oldest has only waited, and later ones are missed, it
 * is open whether the oldest runs by itself first.
 */
function miss(trigger: Trigger, instants: number[], now: number) {
  if (instants[0] === trigger.next) trigger.missedThrough = Math.max(trigger.missedThrough, trigger.next);
  if (instants.length > 0) trigger.doubtfulThrough = now;
}

const unseen = (trigger: Trigger, now: number) => overdue(trigger, now).filter((instant) => instant > trigger.seenAt);

export function afterPause(trigger: Trigger, now: number) {
  miss(trigger, unseen(trigger, now), now);
  trigger.doubtfulThrough = now; // FAULT room
}

export function afterDowntime(trigger: Trigger, now: number) {
  const late = unseen(trigger, now).filter((instant) => lateBy(trigger, instant, now) > trigger.threshold);
  miss(trigger, late, now);
}

/** For a live run that kept its job's fires waiting. */
export function afterOwnRun(trigger: Trigger, { holdsSince }: Run, now: number) {
  if (trigger.next <= trigger.missedThrough) [trigger.missedThrough, trigger.doubtfulThrough] = [-Infinity, now]; // FAULT excused
  const waiting = overdue(trigger, now);
  const isMissed = (instants: number[]) =>
    instants.length >= 2 || instants.some((instant) => lateBy(trigger, instant, now) > trigger.threshold);
  // An instant at the very start or end of the run may count as within it or not.
  const within = waiting.filter((instant) => instant > holdsSince! && instant < now);
  if (isMissed(within)) miss(trigger, within, now);
  if (isMissed(waiting.filter((instant) => instant >= holdsSince!))) trigger.doubtfulThrough = now;
  if (waiting.length > 0 && lateBy(trigger, trigger.next, now) > trigger.threshold) trigger.doubtfulThrough = now;
}

/** Whether the policy decides about the next fire: one answer, or both where the manual leaves it open. */
export function policyDecides(trigger: Trigger, now: number): boolean[] {
  if (trigger.misfire === "all" || trigger.next > now) return [false];
  if (trigger.next <= trigger.missedThrough) return [true];
  if (trigger.misfire === "skip" && overdue(trigger, now).length >= 2) return [true, false];
  return trigger.next <= trigger.doubtfulThrough ? [true, false] : [false];
}
