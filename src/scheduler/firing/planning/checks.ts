/** Puts cached work to the start checks of `runs/start-checks.ts`, and acts on their answer. */
import { holdsJobPlace } from "../../../runs/lifecycle.js";
import { failedCheck, type StartCheck, type StartFacts, type WaitReason } from "../../../runs/start-checks.js";
import { EVERY_GROUP } from "../../../store/jobs/paused-groups.js";
import type { Cache } from "../cache/cache.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import { CachedTrigger } from "../cache/job.js";
import { CachedRun } from "../cache/run.js";
import { type CachedWork, isBackfill } from "../cache/work.js";
import type { Planning } from "./batch.js";
import { applyOverlapPolicy } from "./overlap.js";

function isPaused({ pausedGroups }: Cache, work: CachedWork): boolean {
  if (work instanceof CachedTrigger) return false;
  return work.job?.paused || pausedGroups.has(work.row.job_group) || pausedGroups.has(EVERY_GROUP);
}

function describeWork(cache: Cache, work: CachedWork): StartFacts {
  const { job } = work;
  const run = work instanceof CachedRun ? work : undefined;
  return {
    isOneOff: !job,
    isBackfill: isBackfill(work),
    isFire: run !== undefined && !run.detail?.origin,
    hasStarted: run !== undefined && run.row.attempt > 0,
    holdsJobPlace: run !== undefined && holdsJobPlace(run),
    isPaused: isPaused(cache, work),
    overlap: job?.policy?.overlap ?? "allow",
    jobIsBusy: job !== undefined && cache.isBusy(job),
  };
}

type Handler = (planning: Planning, entry: QueueEntry, hold: () => void) => void;

/** What becomes of work that fails each check. `hold` keeps it until the check's release. */
const ON_FAILURE: Record<WaitReason, Handler> = {
  paused({ cache }, entry, hold) {
    hold();
    // It may have been first in its job's queue, and must not keep those behind it waiting.
    cache.jobChanged(entry.work.job);
  },
  "behind-run": applyOverlapPolicy,
};

function holdBack(planning: Planning, entry: QueueEntry, { reason, releasedWhen }: StartCheck): void {
  ON_FAILURE[reason](planning, entry, () => planning.cache.held.holdUntil(releasedWhen, entry));
}

/** Returns true if the work may start now. Otherwise it has been held, or ended by a policy. */
export function passesChecks(planning: Planning, entry: QueueEntry): boolean {
  const { cache, batch } = planning;
  if (batch.mustWaitFor(entry.work)) {
    cache.held.holdUntilBatchIsDone(entry);
    return false;
  }
  const check = failedCheck(describeWork(cache, entry.work));
  if (check) holdBack(planning, entry, check);
  return !check;
}
