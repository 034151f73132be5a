/** What an executor's report on an attempt, or the lack of one, means for the run. */
import type { Result, Update } from "../../../link/messages.js";
import { isBehindGateway, isRunId, jobIdOfRun } from "../../../model/ids.js";
import { UNTIL_WOKEN } from "../../../model/lane.js";
import {
  addDetail,
  applyLateResult,
  applyReport,
  type AttemptEnd,
  correctStart,
  outlivedJob,
  postponeRun,
  retryRun,
  returnAttempt,
  saveOwnState,
} from "../../../runs/lifecycle.js";
import { delayBeforeRetry, delayBeforeTrial, passesTrial, trialOf } from "../../../runs/retry-policy.js";
import { lineInCall } from "../../../store/runs/logs.js";
import { parseDuration } from "../../../time/duration.js";
import type { Peer } from "../../executors/peer.js";
import type { Cache, RevivedAttempt } from "../cache/cache.js";
import type { CachedJob } from "../cache/job.js";
import type { CachedRun } from "../cache/run.js";
import type { OwnedShard } from "../cache/shard.js";
import { policyOf } from "../cache/work.js";
import { type Batch, lateStateCounts, type Planning } from "./batch.js";
import { finish, requeue, stop } from "./finish.js";

/** The executor enforces a timeout first. The scheduler steps in if nothing comes of that within this time. */
const TIMEOUT_GRACE = 1000;

/** Executors report durations, which are rounded and take time to arrive. But nothing starts before it is sent. */
function startOf(run: CachedRun, { ranFor }: Update, reportedAt: number): number {
  return Math.min(Math.max(reportedAt - ranFor, run.sentAt), reportedAt);
}

/**
 * Takes in a result's times and last report, and returns when the attempt ended. Any message may have waited unread, as
 * while this node was frozen, so the earliest start that one of them implies is the truest, and the end follows from it.
 */
function applyLastReport(run: CachedRun, result: Result, endedBy: number): number {
  const startedAt = startOf(run, result, endedBy);
  correctStart(run, startedAt);
  applyReport(run, result, startedAt);
  // A gateway that has taken over a running attempt knows only for how long it has watched it.
  return isBehindGateway(run.row.executor!) ? endedBy : Math.min(endedBy, run.row.started_at! + result.ranFor);
}

export function applyUpdate({ cache, batch }: Planning, update: Update, receivedAt: number): void {
  const run = cache.findAttempt(update);
  if (!run) return;
  const rowChanged = applyReport(run, update, startOf(run, update, receivedAt));
  const passed = passesTrial(run, update.ranFor);
  if (passed) addDetail(run, { passedTrial: true });
  if (rowChanged || passed) batch.save(run);
  else batch.saveLog(run);
  if (run.peer && update.log?.length && update.logFrom !== undefined)
    batch.confirmLog(run.peer, update, lineInCall(run.newLog!.at(-1)!.end_line));
}

/** A blocked executor repeats how long each attempt has run. That is saved only when something follows from it. */
export function applyRunningTime(planning: Planning, run: CachedRun, ranFor: number, receivedAt: number): void {
  const { id, shard, fence, started_at: startedAt } = run.row;
  if (startedAt === null || passesTrial(run, ranFor))
    applyUpdate(planning, { id, shard, fence: fence!, ranFor }, receivedAt);
}

const hasLostJob = (run: CachedRun): boolean => run.job !== undefined && (!run.job.policy || outlivedJob(run));

const isUnwanted = (run: CachedRun): boolean => run.detail?.stop === "cancelled" || hasLostJob(run);

function saveState(batch: Batch, job: CachedJob, { state, fence }: Pick<Result, "state" | "fence">): void {
  if (state === undefined || !job.policy) return;
  job.state = state;
  job.stateFence = Math.max(job.stateFence, fence);
  batch.savedStates.add(job);
}

/** A job's state is for all its later runs, and a one-off's for its later attempts. */
export function saveAttemptState(batch: Batch, run: CachedRun, report: Pick<Result, "state" | "fence">): void {
  if (report.state === undefined) return;
  if (!run.job) saveOwnState(run, report);
  else if (!hasLostJob(run)) saveState(batch, run.job, report);
}

function saveLateState({ cache, batch }: Planning, result: Result, startedAt: number): void {
  const late = { jobId: jobIdOfRun(result.id), state: result.state, fence: result.fence, startedAt };
  const job = cache.jobs.get(late.jobId);
  if (job && lateStateCounts(late, job)) saveState(batch, job, result);
  if (!job && late.state !== undefined) batch.lateStates.push(late);
}

/** For an attempt that provably never started. It costs the run nothing. */
export function takeBack(planning: Planning, run: CachedRun): void {
  const ends = isUnwanted(run);
  planning.cache.removeAttempt(run);
  returnAttempt(run, trialOf(run) ? planning.now + delayBeforeTrial() : run.dueAt);
  if (ends) finish(planning, run, { state: "cancelled", at: planning.now });
  else requeue(planning, run);
}

/** For an attempt whose task has asked to be called again later. */
function postpone(planning: Planning, run: CachedRun, endedAt: number, { delay, reason, waitFor }: Result): void {
  if (isUnwanted(run)) return finish(planning, run, { state: "cancelled", at: planning.now });
  planning.cache.removeAttempt(run);
  postponeRun(run, waitFor ? UNTIL_WOKEN : endedAt + delay!, reason, waitFor);
  requeue(planning, run);
}

/** `reported` is false for the result that stands in for one from a dead executor. */
export function endAttempt(
  planning: Planning,
  run: CachedRun,
  result: Result,
  receivedAt: number,
  reported = true,
): void {
  const { outcome, error, resultCut } = result;
  if (outcome === "returned") return takeBack(planning, run);
  const { cache, batch } = planning;
  const { row } = run;
  const endedBy = Math.max(receivedAt - (result.endedAgo ?? 0), row.started_at ?? run.sentAt);
  // Nobody knows when, or whether, an attempt started on an executor that died without reporting on it.
  const endedAt = reported ? applyLastReport(run, result, endedBy) : endedBy;
  saveAttemptState(batch, run, result);
  if (outcome === "postponed") return postpone(planning, run, endedAt, result);

  const end: AttemptEnd = { state: outcome, at: endedAt, error, result: result.result, resultCut };
  // An executor that reports a loss is stopping in good order, so no task has killed it, unless it says otherwise.
  if (outcome === "lost") end.excused = (reported && !result.crashed) || run.detail?.passedTrial;
  const policy = outcome === "succeeded" || isUnwanted(run) ? undefined : policyOf(run);
  const delay = policy && delayBeforeRetry(run, result, policy, end.excused);
  if (delay === undefined) return finish(planning, run, end);
  cache.removeAttempt(run);
  retryRun(run, end, endedAt + delay);
  requeue(planning, run);
  batch.retrying.push(run);
}

export function applyResult(planning: Planning, peer: Peer, result: Result, receivedAt: number): void {
  const { cache, batch } = planning;
  // Unacknowledged, the result will be sent again to whoever claims its shard next.
  if (!cache.shards.has(result.shard) || cache.isSetAside(result.id)) return;
  batch.acknowledge(peer, result);
  const run = cache.findAttempt(result);
  if (run) return endAttempt(planning, run, result, receivedAt);

  // It repeats a result that is recorded, or is about an attempt that was given up as lost.
  if (!isRunId(result.id)) return;
  forgetRevived(cache, jobIdOfRun(result.id), ({ fence }) => fence === result.fence);
  const endedAt = receivedAt - (result.endedAgo ?? 0);
  saveLateState(planning, result, endedAt - result.ranFor);
  // A cached run that has gone on to another attempt was queued in between, and so it is in `runsById`.
  const later = cache.runsById.get(result.id);
  if (!later) batch.late.push({ result, endedAt });
  else if (applyLateResult(later, result, endedAt)) batch.save(later);
}

export function forgetRevived(cache: Cache, jobId: number, test: (attempt: RevivedAttempt) => boolean): void {
  const left = cache.revived.get(jobId)?.filter((attempt) => !test(attempt));
  if (!left) return;
  if (left.length > 0) cache.revived.set(jobId, left);
  else cache.revived.delete(jobId);
  cache.jobChanged(cache.jobs.get(jobId));
}

/** The attempts in these shards that were sent to this executor, and have no result yet. */
export function attemptsAt(peer: Peer, shards: Iterable<OwnedShard>): CachedRun[] {
  return [...shards].flatMap((shard) => shard.running.values().filter((run) => run.peer === peer));
}

/** Ends the attempts of an executor that has died, or that has said goodbye and so never started them. */
export function loseAttempts(planning: Planning, peer: Peer): void {
  const { cache, now } = planning;
  const message = `The executor ${peer.label || peer.id} was lost before it gave a result`;
  const error = { name: "ExecutorLost", message };
  for (const run of attemptsAt(peer, cache.shards.values())) {
    const { id, shard, fence } = run.row;
    if (peer.departed || !run.hasLeft) takeBack(planning, run);
    else endAttempt(planning, run, { id, shard, fence: fence!, outcome: "lost", ranFor: 0, error }, now, false);
  }
}

export function enforceTimeouts(planning: Planning): void {
  for (const run of planning.cache.timed) {
    const timeout = policyOf(run)?.timeout;
    // Until its executor says that it has started, it may be queued there or not have arrived.
    const since = run.row.started_at ?? Infinity;
    if (timeout && planning.now > since + parseDuration(timeout) + TIMEOUT_GRACE) stop(planning, run, "timed-out");
  }
}
