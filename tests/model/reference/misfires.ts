/** When the misfire policy decides: "Misfires" in docs/guides/schedules.md, and 5 in docs/reference/guarantees.md. */

import { overdue } from "./instants.js";
import { STORED_EARLY } from "./terms.js";
import type { Run, Trigger } from "./world.js";

/** A past `at` is late only from when it was put. */
const isLate = (trigger: Trigger, instant: number, now: number) =>
  now - Math.max(instant, trigger.anchor) > trigger.threshold;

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
  // The manual does not say whether one that was overdue already passed during the pause.
  trigger.doubtfulThrough = now;
}

export function afterDowntime(trigger: Trigger, now: number, isBehindBackfill: boolean) {
  trigger.outageEndedAt = now;
  const late = unseen(trigger, now).filter((instant) => isLate(trigger, instant, now));
  // One that was about to come may have joined the queue for room already. One that a backfill's run was holding up
  // would have waited with no downtime too, and a backfill costs no live instant.
  const mayBeExcused = trigger.next <= trigger.seenAt + STORED_EARLY || isBehindBackfill;
  if (late.length > 0 && mayBeExcused) trigger.doubtfulThrough = now;
  else miss(trigger, late, now);
  // An instant that was waiting for its job's own run has no excuse for being late now.
  if (trigger.next <= trigger.behindOwnRunAt && isLate(trigger, trigger.next, now)) trigger.doubtfulThrough = now;
}

/** The backlog of a run that has ended may simply run late, if the job changes nodes before the policy has seen it. */
export function afterRestart(trigger: Trigger, now: number) {
  if (trigger.next > trigger.behindOwnRunAt || isLate(trigger, trigger.next, now)) return;
  if (trigger.next <= trigger.missedThrough) [trigger.missedThrough, trigger.doubtfulThrough] = [-Infinity, now];
}

/** The policy decides only when there is room. An instant that is still waiting then may be in time by a new threshold. */
export function afterNewThreshold(trigger: Trigger, now: number) {
  if (trigger.next <= trigger.missedThrough && !isLate(trigger, trigger.next, now))
    [trigger.missedThrough, trigger.doubtfulThrough] = [-Infinity, now];
}

/** For a live run that kept its job's fires waiting. */
export function afterOwnRun(trigger: Trigger, { holdsSince, startedAt = Infinity }: Run, now: number) {
  const waiting = overdue(trigger, now);
  const isMissed = (instants: number[]) =>
    instants.length >= 2 || instants.some((instant) => isLate(trigger, instant, now));
  // An instant at the very start or end of the run may count as within it or not.
  const within = waiting.filter((instant) => instant > startedAt + STORED_EARLY && instant < now);
  if (isMissed(within)) miss(trigger, within, now);
  if (isMissed(waiting.filter((instant) => instant >= holdsSince!))) trigger.doubtfulThrough = now;

  afterWaitingBehindRun(trigger, now);
}

/** How much of its lateness was a wait for room and how much a wait for the run is left open. */
export function afterWaitingBehindRun(trigger: Trigger, now: number) {
  if (isLate(trigger, trigger.next, now)) trigger.doubtfulThrough = now;
  trigger.behindOwnRunAt = now;
}

/** Whether the policy decides about the next fire: one answer, or both where the manual leaves it open. */
export function policyDecides(trigger: Trigger, now: number): boolean[] {
  if (trigger.misfire === "all" || trigger.next > now) return [false];
  if (trigger.next <= trigger.missedThrough) return [true];
  // A backlog that built up only while it waited for room is no misfire, even under `skip`.
  const isBacklog = trigger.next <= Math.max(trigger.outageEndedAt, trigger.behindOwnRunAt);
  if (trigger.misfire === "skip" && isBacklog && overdue(trigger, now).length >= 2) return [true, false];
  return trigger.next <= trigger.doubtfulThrough ? [true, false] : [false];
}
