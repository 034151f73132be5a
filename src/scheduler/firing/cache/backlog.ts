import type { Cache } from "./cache.js";
import type { LaneRotation } from "./lane-rotation.js";
import { CachedRun } from "./run.js";
import { targetOf } from "./work.js";

/** A pool's due work that waits only for an executor, or for room on one. Pauses, limits and overlap hold none of it. */
export interface PoolBacklog {
  pool: string;
  /** When the oldest was due. That is always cached, as the front of each lane is. */
  oldestDueAt: number;
  /** How much of it is not in `longLanes`. */
  counted: number;
  /** Lanes that have due runs past their cached front, and so can be counted only in the store. */
  longLanes: Set<string>;
}

export interface Backlog {
  /** Those that it is about. */
  shards: number[];
  pools: PoolBacklog[];
}

export function describeBacklog({ queue, turns, shards }: Cache, now: number): Backlog {
  const pools = new Map<string, PoolBacklog>();
  const rotations = new Set<LaneRotation>();
  const withoutExecutor = queue.withoutExecutor().flatMap((entries) => entries.all());
  for (const { work, dueAt } of [...queue.waitingForRoom(), ...turns.waitingForRoom(), ...withoutExecutor]) {
    // Work joins these queues a moment ahead of its time.
    if (dueAt > now) continue;
    const { pool } = targetOf(work);
    let backlog = pools.get(pool);
    if (!backlog) pools.set(pool, (backlog = { pool, oldestDueAt: dueAt, counted: 0, longLanes: new Set() }));
    backlog.oldestDueAt = Math.min(backlog.oldestDueAt, dueAt);
    const lane = work instanceof CachedRun ? work.lane : undefined;
    if (lane?.next && lane.next.wake_at <= now) backlog.longLanes.add(lane.name);
    else backlog.counted++;
    // The closed lanes wait for the same executors, and each has a run at least.
    if (!lane?.rotation || rotations.has(lane.rotation)) continue;
    rotations.add(lane.rotation);
    backlog.counted += lane.rotation.countDue(now);
  }
  return { shards: [...shards.keys()], pools: [...pools.values()] };
}
