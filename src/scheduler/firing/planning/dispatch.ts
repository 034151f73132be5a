/** Moves due work through the start checks to executors that have room. */
import { startAttempt } from "../../../runs/lifecycle.js";
import type { Peer } from "../../executors/peer.js";
import { definedMembers } from "../cache/dispatch-text.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import { CachedTrigger } from "../cache/job.js";
import { CachedRun } from "../cache/run.js";
import { inheritTaskPolicy, targetOf } from "../cache/work.js";
import type { Planning } from "./batch.js";
import { findsItsHost, isUnsplitBroadcast, splitIfAllHostsAreAbsent, splitIntoParts } from "./broadcast.js";
import { passesChecks } from "./checks.js";
import { takeAsRun } from "./fire.js";
import { beginTurns, endTurns, limitsOf, startInTurn, waitForTurn } from "./limits.js";
import { endRoomWait } from "./room-wait.js";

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

function startDue(planning: Planning, limit: number, ahead: number): boolean {
  const { queue, lanes, turns } = planning.cache;
  // Bounded, so that the first of a burst start before the rest have been looked at.
  let checksLeft = 2 * limit;
  for (let taken = 0; taken < limit; taken++) {
    for (let due; checksLeft > 0 && (due = queue.popDue(planning.now, ahead)); checksLeft--)
      queueForRoom(planning, due);
    if (lanes.mustRefill(planning.now)) return true;
    if (turns.hasOpenLines && turns.goesFirst() && startInTurn(planning, start)) continue;
    const next = queue.take();
    if (!next && startInTurn(planning, start)) continue;
    if (!next) return checksLeft === 0;
    // Things may have changed while it waited for room.
    if (!passesChecks(planning, next.entry)) continue;
    const run = takeAsRun(planning, next.entry);
    if (run) start(planning, run, next.peer);
  }
  return true;
}

/** Starts up to `limit` runs that are due within `ahead` milliseconds. Returns true if there may be more to do at once. */
export function dispatch(planning: Planning, limit: number, ahead: number): boolean {
  beginTurns(planning);
  const hasMore = startDue(planning, limit, ahead);
  endTurns(planning);
  return hasMore;
}
