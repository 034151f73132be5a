/** Whether an attempt that has ended is followed by another, and when. */
import type { Result } from "../link/messages.js";
import type { RunPolicy } from "../model/job.js";
import { backoff } from "../runtime/backoff.js";
import { parseDuration } from "../time/duration.js";
import type { RunRecord } from "./lifecycle.js";

const DEFAULT_BACKOFF = 1000;
const DEFAULT_MAX_BACKOFF = 3_600_000;
/** A task that kills its executor must not go on killing executors for ever. */
const MOST_RECOVERIES = 10;

/** The milliseconds to wait before the next attempt, or undefined if there is to be none. */
export function delayBeforeRetry(run: RunRecord, result: Result, { recover, retry }: RunPolicy): number | undefined {
  const recoveries = run.detail?.recoveries ?? 0;
  if (result.outcome === "lost") return recover && recoveries < MOST_RECOVERIES ? 0 : undefined;

  const failures = run.row.attempt - recoveries;
  const retriable = result.outcome === "timed-out" || (result.outcome === "failed" && !result.permanent);
  if (!retry || !retriable || failures >= retry.maxAttempts) return undefined;
  const first = retry.backoff ? parseDuration(retry.backoff) : DEFAULT_BACKOFF;
  const longest = retry.maxBackoff ? parseDuration(retry.maxBackoff) : Math.max(first, DEFAULT_MAX_BACKOFF);
  return backoff(failures, first, longest);
}
