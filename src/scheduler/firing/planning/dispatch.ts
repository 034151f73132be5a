/** Moves due work through the start checks to executors that have room. */
import { startAttempt } from "../../../runs/lifecycle.js";
import type { Peer } from "../../executors/peer.js";
import { definedMembers } from "../cache/dispatch-text.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import { CachedTrigger } from "../cache/job.js";
import { CachedRun } from "../cache/run.js";
import { inheritTaskPolicy, targetOf } from "../cache/work.js";
import { type Planning, SIZE_PER_BATCH } from "./batch.js";
import { findsItsHost, isUnsplitBroadcast, splitIfAllHostsAreAbsent, splitIntoParts } from "./broadcast.js";
import { passesChecks } from "./checks.js";
import { takeAsRun } from "./fire.js";
import { beginTurns, endTurns, limitsOf, startInTurn, waitForTurn } from "./limits.js";
import { endRoomWait } from "./room-wait.js";

const SHARE_FOR_OTHER_POOLS = 1 / 4;

function queueForRoom(planning: Planning, entry: QueueEntry): void {
  const { cache, now } = planning;
  const trigger = entry.work instanceof CachedTrigger ? entry.work : undefined;
  if (trigger && !entry.readyAt && now - entry.dueAt > trigger.compiled!.threshold) entry.cause ??= "downtime";
  if (!passesChecks(planning, entry)) return;
  if (entry.work instanceof CachedRun && entry.work.detail?.host && !findsItsHost(planning, entry.work, entry)) return;
  if (splitIfAllHostsAreAbsent(planning, entry)) return;
  const limits = limitsOf(cache, entry.work);
  if (limits) return waitForTurn(planning, entry, limits);
  if (cache.queue.waitForRoom(entry)) {
    entry.readyAt ||= now;
  } else {
    endRoomWait(entry, now);
    entry.cause ??= "no-executor";
  }
}

function start(planning: Planning, run: CachedRun, peer: Peer): void {
  if (isUnsplitBroadcast(run)) return splitIntoParts(planning, run);
  const { cache, batch, now } = planning;
  startAttempt(run, peer.id, run.shard.nextFence(), targetOf(run));
  inheritTaskPolicy(run, peer.policies.get(run.row.task));
  // The job may be edited or deleted before a run that starts ahead of its instant is sent.
  if (run.job) run.definedMembers = definedMembers(run);
  run.startedUnder = run.job?.policy;
  run.sentAt = Math.max(now, run.dueAt);
  cache.addRun(run);
  cache.addAttempt(run, peer);
  batch.start(run);
  if (run.job?.held) cache.jobChanged(run.job);
}

function startTaken(planning: Planning, { entry, peer }: { entry: QueueEntry; peer: Peer }): void {
  // Things may have changed while it waited for room.
  if (!passesChecks(planning, entry)) return;
  const run = takeAsRun(planning, entry);
  if (run) start(planning, run, peer);
}

function startDue(planning: Planning, limit: number, ahead: number): boolean {
  const { queue, lanes, turns } = planning.cache;
  // Bounded, so that the first of a burst start before the rest have been looked at.
  let checksLeft = 2 * limit;
  for (let taken = 0; taken < limit && planning.batch.startedSize < SIZE_PER_BATCH; taken++) {
    for (let due; checksLeft > 0 && (due = queue.popDue(planning.now, ahead)); checksLeft--)
      queueForRoom(planning, due);
    if (lanes.mustRefill(planning.now)) return true;
    if (turns.hasOpenLines && turns.goesFirst() && startInTurn(planning, start)) continue;
    const next = queue.take();
    if (!next && startInTurn(planning, start)) continue;
    if (!next) return checksLeft === 0;
    startTaken(planning, next);
  }
  return true;
}

/**
 * Work goes earliest first, so a backlog whose executors are quicker than this node would fill every batch until it was
 * gone. The pools that a batch has passed over therefore get a further share of it, those that are still on time first.
 */
function startInPoolsPassedOver(planning: Planning, limit: number): void {
  const { cache, batch, now } = planning;
  const largestSize = batch.startedSize + SIZE_PER_BATCH * SHARE_FOR_OTHER_POOLS;
  let left = limit * SHARE_FOR_OTHER_POOLS;
  for (const pool of cache.queue.readyPools()) {
    if (batch.started.some((run) => run.peer?.pool === pool)) continue;
    for (; left > 0 && batch.startedSize < largestSize && !cache.lanes.mustRefill(now, pool); left--) {
      const next = cache.queue.take(pool);
      if (!next) break;
      startTaken(planning, next);
    }
  }
}

/** Starts up to `limit` runs that are due within `ahead` milliseconds. Returns true if there may be more to do at once. */
export function dispatch(planning: Planning, limit: number, ahead: number): boolean {
  beginTurns(planning);
  const hasMore = startDue(planning, limit, ahead);
  if (hasMore) startInPoolsPassedOver(planning, limit);
  endTurns(planning);
  return hasMore;
}
