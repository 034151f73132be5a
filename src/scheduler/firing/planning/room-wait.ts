/**
 * Waiting for room in a live pool is never a misfire. A trigger's `excusedThrough` says up to which instant its lateness
 * is of that kind. It is stored once the wait has lasted a moment, so that a restart or another owner knows it too.
 */
import type { QueueEntry } from "../cache/entry-queue.js";
import { CachedTrigger, type CompiledTrigger } from "../cache/job.js";
import type { Planning } from "./batch.js";

/** A shorter wait is not worth a write: it is a small part of any misfire threshold that a restart could use up. */
const STORE_AFTER = 1000;

/** From when an instant's lateness counts. A past `at` is late only from the moment that it was put. */
export function lateFrom({ row }: CachedTrigger, { spec, jitter }: CompiledTrigger, instant: number): number {
  return Math.max(jitter.startOf(instant), spec.at ? row.anchor : -Infinity);
}

/** From when the first instant after `time` that the trigger has yet to fire is late. */
function firstOwedAfter(trigger: CachedTrigger, time: number): number {
  const { row, compiled } = trigger;
  if (!compiled || row.next_at === null) return Infinity;
  const instant = row.next_at > time ? row.next_at : compiled.spec.delay ? null : compiled.schedule.next(time);
  return instant === null ? Infinity : lateFrom(trigger, compiled, instant);
}

/** `dueAt` is when an instant that the trigger has yet to fire was to start. */
export const passedInPause = ({ row }: CachedTrigger, dueAt: number): boolean =>
  row.resumed_at !== null && dueAt <= row.resumed_at;

/**
 * Notes that from `from` until `until` nothing but room held the trigger up. That excuses nothing if an instant was too
 * late already at `from`, passed in a pause, or piled up behind the job's own run: its misfire policy must decide about
 * it, and about those behind it.
 */
export function excuseWait(trigger: CachedTrigger, from: number, until: number): void {
  const { compiled } = trigger;
  const owed = firstOwedAfter(trigger, trigger.excusedThrough);
  if (!compiled || trigger.row.paused || trigger.overran) return;
  if (from - owed > compiled.threshold || passedInPause(trigger, owed)) return;
  trigger.excusedThrough = Math.max(trigger.excusedThrough, compiled.jitter.instantAt(until));
}

/** Call when something other than room begins to hold the work up, or when it leaves the queue. */
export function endRoomWait(entry: QueueEntry, now: number): void {
  if (entry.readyAt && entry.work instanceof CachedTrigger) excuseWait(entry.work, entry.readyAt, now);
  entry.readyAt = 0;
}

/** Has the batch store `excusedThrough`, if an instant that the stored value does not cover has waited for long. */
export function storeExcuse({ batch, now }: Planning, trigger: CachedTrigger, isLastChance = false): void {
  const { row, compiled, excusedThrough } = trigger;
  const stored = row.excused_through ?? -Infinity;
  if (!compiled || row.next_at === null || excusedThrough < row.next_at || excusedThrough <= stored) return;
  const patience = isLastChance ? 0 : Math.min(compiled.threshold / 2, stored < row.next_at ? STORE_AFTER : Infinity);
  if (now - stored < patience || now - firstOwedAfter(trigger, stored) < patience) return;
  batch.excuse(trigger);
}

/** `isLastChance` is for a node that is about to stop. */
export function storeRoomWaits(planning: Planning, isLastChance: boolean): void {
  const { cache, now } = planning;
  for (const { work, readyAt } of cache.queue.waitingForRoom()) {
    if (!(work instanceof CachedTrigger)) continue;
    excuseWait(work, readyAt, now);
    storeExcuse(planning, work, isLastChance);
  }
  // An executor that has drained meanwhile has ended the waits for its room, and the backfills' runs that it had.
  for (const job of isLastChance ? cache.jobs.values() : [])
    for (const trigger of job.triggers) storeExcuse(planning, trigger, true);
}
