/**
 * The one place that decides whether due work may start. Firing asks it about what is in the cache, and `explain` asks
 * it about what is in the store, so the two apply the same rules. Work that passes every check waits only for its
 * limits, if it has any, and for an executor.
 */
import type { Overlap } from "../model/job.js";

/** What the checks need to know of a trigger's due instant, or of a pending run that is due. */
export interface StartFacts {
  isOneOff: boolean;
  /** A backfill queued it, or queued the run that it depends on. */
  isBackfill: boolean;
  /** It is a run that a trigger has fired. One that has not started and holds no place has been waiting for a limit. */
  isFire: boolean;
  /** It has had an attempt. */
  hasStarted: boolean;
  /** It is the run that keeps its job's other runs from starting, as one between two attempts is. */
  holdsJobPlace: boolean;
  /** Its job, its group or the whole cluster is paused. */
  isPaused: boolean;
  /** `allow` for one-off work. */
  overlap: Overlap;
  /** Some run of its job holds the job's place. */
  jobIsBusy: boolean;
}

/** The codes of the answers that `explain` gives for work which a check holds back. */
export type WaitReason = "paused" | "behind-run";

/** What must happen before held work is worth checking again. */
export type Release = "pauses-change" | "job-changes";

export interface StartCheck {
  reason: WaitReason;
  releasedWhen: Release;
  holdsBack(work: StartFacts): boolean;
}

/** In order: the first check that holds work back is the one that it waits for. */
const START_CHECKS: readonly StartCheck[] = [
  {
    reason: "paused",
    releasedWhen: "pauses-change",
    // A paused trigger never comes due, and a run by hand ignores pauses. Work that has begun is allowed to finish.
    holdsBack: (work) =>
      work.isPaused && (work.isOneOff || work.isBackfill || work.isFire) && !work.hasStarted && !work.holdsJobPlace,
  },
  {
    reason: "behind-run",
    releasedWhen: "job-changes",
    holdsBack: (work) => work.jobIsBusy && work.overlap !== "allow" && !work.holdsJobPlace,
  },
];

/** The check that keeps this work from starting now, if any does. */
export function failedCheck(work: StartFacts): StartCheck | undefined {
  for (const check of START_CHECKS) if (check.holdsBack(work)) return check;
  return undefined;
}
