/**
 * Moves a trigger on to its next fire. The stored `wake_at` stays behind while the trigger is cached, so that most fires
 * touch no index. Moving it, when the next fire is far off, doubles the cost of the write.
 */
import type { CachedTrigger } from "../cache/job.js";
import type { Planning } from "./batch.js";

/** Once a batch has more fires than this, they matter more than `wake_at`, which is left for a later batch. */
const MANY_FIRES = 100;

export function setNextFire({ cache, batch, now }: Planning, trigger: CachedTrigger, next: number | null): void {
  const { row } = trigger;
  const isFar = next !== null && next > cache.keepUntil;
  row.next_at = next;
  if (isFar && row.wake_at !== null && batch.fired.length > MANY_FIRES) {
    trigger.entry = undefined;
    trigger.wakeIsStale = true;
    cache.staleWakes.push({ trigger, since: now });
    return;
  }
  if (isFar || next === null || row.wake_at === null) row.wake_at = next;
  cache.queueTrigger(trigger);
}

export function moveStaleWakes({ cache, batch }: Planning, limit: number): void {
  for (const { trigger } of cache.staleWakes.splice(0, limit)) {
    if (!trigger.wakeIsStale) continue;
    trigger.wakeIsStale = false;
    trigger.row.wake_at = trigger.row.next_at;
    batch.wakesMoved.push({ ...trigger.row });
    cache.queueTrigger(trigger);
    cache.jobChanged(trigger.job);
  }
}
