/** Ends a cached run or makes it wait again, and keeps the cache and its job's triggers in step. */
import type { StopReason } from "../../../link/messages.js";
import { fireOfRun, fireRunId } from "../../../model/ids.js";
import {
  addDetail,
  type AttemptEnd,
  attemptStartedAt,
  finishRun,
  holdsJobPlace,
  isFinished,
} from "../../../runs/lifecycle.js";
import type { CachedTrigger, CompiledTrigger } from "../cache/job.js";
import type { CachedRun } from "../cache/run.js";
import { isBackfill } from "../cache/work.js";
import type { Planning } from "./batch.js";
import { setNextFire } from "./next-fire.js";
import { excuseWait } from "./room-wait.js";

/** Whether this is the last unfinished part of the trigger's latest fire. */
function endsLatestFire({ job, row }: CachedTrigger, run: CachedRun): boolean {
  const fire = fireOfRun(run.row.id);
  if (fire !== fireRunId(job.id, run.row.scheduled_at, row.number, row.ordinal)) return false;
  return !run.detail?.part || !job.runs.some((other) => fireOfRun(other.row.id) === fire);
}

/** A `delay` trigger has no next time until its run ends. */
function rearmDelay(planning: Planning, trigger: CachedTrigger, { schedule }: CompiledTrigger, run: CachedRun): void {
  if (trigger.row.next_at !== null || !endsLatestFire(trigger, run)) return;
  setNextFire(planning, trigger, schedule.next(run.row.finished_at));
  if (!trigger.inBatch) planning.batch.rearmed.push({ job: trigger.job, row: { ...trigger.row } });
}

/** Notes what the instants that came due while this run held the job's place were waiting for. */
function noteInstantsBehind(trigger: CachedTrigger, { schedule, jitter }: CompiledTrigger, run: CachedRun): void {
  const { next_at: nextAt } = trigger.row;
  const firstAttempt = (run.detail?.reopenedAfter ?? 0) + 1;
  const startedAt =
    run.detail?.earlier?.find(({ attempt }) => attempt >= firstAttempt)?.startedAt ?? attemptStartedAt(run);
  const endedAt = run.row.finished_at;
  if (startedAt === null || nextAt === null || jitter.startOf(nextAt) > endedAt) return;

  const sentAt = Math.min(run.sentAt || startedAt, startedAt);
  // Until the run started it was waiting for room, and so were the instants behind it. A backfill must cost no live
  // instant, so the whole of its run counts as such a wait.
  if (isBackfill(run)) return excuseWait(trigger, sentAt, endedAt);
  if (run.row.attempt === firstAttempt) excuseWait(trigger, sentAt, startedAt);
  const first = schedule.next(Math.max(nextAt - 1, jitter.instantAt(startedAt)));
  const second = first === null ? null : schedule.next(first);
  if (second !== null && jitter.startOf(second) <= endedAt) trigger.overran = true;
}

export function finish(planning: Planning, run: CachedRun, end: AttemptEnd): void {
  const { cache, batch } = planning;
  const { job } = run;
  const keptOthersWaiting = holdsJobPlace(run) && job?.policy?.overlap !== "allow";
  const { lane } = run;
  cache.removeRun(run);
  if (lane?.runs.size === 0 && !lane.next) cache.turns.dropIfEmpty(lane.name);
  finishRun(run, end);
  batch.save(run);
  if (!job) return;
  for (const trigger of job.triggers) {
    const { compiled } = trigger;
    if (compiled?.spec.delay) rearmDelay(planning, trigger, compiled, run);
    else if (compiled && keptOthersWaiting) noteInstantsBehind(trigger, compiled, run);
  }
  cache.jobChanged(job);
}

/** For a run that has become pending again. If it is far off, or behind its lane's front, it waits in the store alone. */
export function requeue({ cache, batch }: Planning, run: CachedRun): void {
  const { lane, wake_at: wakeAt } = run.row;
  batch.save(run);
  if (lane !== null && wakeAt > cache.keepUntil) cache.lanes.noteUncached(lane, run.row);
  if (lane !== null && !cache.lanes.admits(lane, run.row)) return cache.evict(run);
  cache.queueRun(run);
  // A job that fires faster than its limits allow lengthens its lane with no read of the store.
  if (run.lane) cache.lanes.trim([run.lane]);
  cache.jobChanged(run.job);
}

/** A pending run ends at once. A running attempt is only asked to stop, and holds its place until its executor says that it has. */
export function stop(planning: Planning, run: CachedRun, reason: StopReason, why?: string): void {
  if (isFinished(run) || run.detail?.stop === "cancelled" || run.detail?.stop === reason) return;
  addDetail(run, { reason: why });
  if (run.row.state === "pending") return finish(planning, run, { state: "cancelled", at: planning.now });
  addDetail(run, { stop: reason });
  planning.batch.save(run);
  planning.batch.stopped.push(run);
}

/** Ends a run at an operator's word, though its task may never end. */
export function giveUp(planning: Planning, run: CachedRun): void {
  const { peer, row } = run;
  // With no executor it is pending, or its result has arrived.
  if (!peer) return stop(planning, run, "cancelled");
  planning.batch.givenUp.push({ peer, runId: row.id, shard: row.shard, fence: row.fence! });
  addDetail(run, { reason: "it was given up by force" });
  finish(planning, run, { state: "cancelled", at: planning.now });
}
