/** Whether an attempt that has ended is followed by another, and when. */
import type { Result } from "../link/messages.js";
import { recovers, type RunPolicy } from "../model/job.js";
import { backoff } from "../runtime/backoff.js";
import { parseDuration } from "../time/duration.js";
import type { RunRecord } from "./lifecycle.js";

const DEFAULT_BACKOFF = 1000;
const DEFAULT_MAX_BACKOFF = 3_600_000;
/** A task that kills its executor must not go on killing executors for ever. */
const MOST_RECOVERIES = 10;
/** The limit on all of a run's losses, including those that its task is known not to have caused. */
const MOST_RECOVERIES_IN_ALL = 100;
const LOSSES_BEFORE_TRIAL = 2;
const FIRST_TRIAL = 2000;
const LONGEST_TRIAL = 86_400_000;

const countedLosses = ({ detail }: RunRecord): number => (detail?.recoveries ?? 0) - (detail?.excused ?? 0);

/**
 * When a task kills its executor, every run there is lost, and nothing shows which was the cause. So from its second loss
 * on, a run starts "on trial" for this many milliseconds, and an executor has only one run on trial at a time. Only a
 * loss during the trial counts against the run. A later loss doubles the next trial, to catch a task that kills late.
 */
export function trialOf(run: RunRecord): number | undefined {
  if (countedLosses(run) < LOSSES_BEFORE_TRIAL || run.detail!.earlier?.at(-1)?.state !== "lost") return undefined;
  return Math.min(FIRST_TRIAL * 2 ** (run.detail!.excused ?? 0), LONGEST_TRIAL);
}

export function passesTrial(run: RunRecord, ranFor: number): boolean {
  return !run.detail?.passedTrial && ranFor >= (trialOf(run) ?? Infinity);
}

/** For a run that was returned because another was on trial. It is random, so that those which wait do not come together. */
export const delayBeforeTrial = (): number => 500 + Math.floor(Math.random() * 1000);

/** The milliseconds to wait before the next attempt, or undefined if there is to be none. */
export function delayBeforeRetry(
  run: RunRecord,
  result: Result,
  policy: RunPolicy,
  excused = false,
): number | undefined {
  const recoveries = run.detail?.recoveries ?? 0;
  if (result.outcome === "lost") {
    const mayRecover = recoveries < MOST_RECOVERIES_IN_ALL && (excused || countedLosses(run) < MOST_RECOVERIES);
    return recovers(policy) && mayRecover ? 0 : undefined;
  }

  const { retry } = policy;
  const failures = run.row.attempt - recoveries;
  const retriable = result.outcome === "timed-out" || (result.outcome === "failed" && !result.permanent);
  if (!retry || !retriable || failures >= retry.maxAttempts) return undefined;
  const first = retry.backoff ? parseDuration(retry.backoff) : DEFAULT_BACKOFF;
  const longest = retry.maxBackoff ? parseDuration(retry.maxBackoff) : Math.max(first, DEFAULT_MAX_BACKOFF);
  return backoff(failures, first, longest);
}
