/** Each part of a broadcast is a run of its own, so that it can fail and be retried alone. */
import { describeLackOfExecutor } from "../../../model/placement.js";
import { addDetail, createRun, type RunRecord, takeJobPlace } from "../../../runs/lifecycle.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import { CachedRun } from "../cache/run.js";
import { type CachedWork, placementOf, routeOf, targetOf } from "../cache/work.js";
import type { Planning } from "./batch.js";
import { finish } from "./finish.js";
import { takeAsRun } from "./fire.js";

/** Long enough for an executor to restart, or to find a node that has. */
const WAIT_FOR_HOST = 30_000;
/** A node that has just started cannot tell an absent host from one that has yet to redial. */
const TIME_TO_LINK = 5000;
const LOOK_EVERY = 1000;

/** When this node first missed each waiting part's host. It is not stored, as a new owner must give the host time to link. */
const absentSince = new WeakMap<CachedRun, number>();

export const isUnsplitBroadcast = (work: CachedWork): boolean =>
  routeOf(work) === "broadcast" && !(work instanceof CachedRun && work.detail?.part);

/** There is a part for each host that the work names, present or not, or else for each executor. The first keeps the id. */
export function splitIntoParts({ cache, batch, now }: Planning, whole: CachedRun): void {
  const targets =
    placementOf(whole)?.hosts?.map((host) => ({ host })) ??
    cache.queue.candidates(whole).map((peer) => ({ meantFor: peer.id }));
  const { row, shard, job } = whole;
  const copy = (index: number): RunRecord =>
    createRun(`${row.id}.${index}`, row, row.scheduled_at, { ...whole.detail, key: undefined });
  targets.forEach((target, index) => {
    const run = index === 0 ? whole : new CachedRun(copy(index), shard, job);
    run.firedBy = whole.firedBy;
    run.dueAt = whole.dueAt;
    run.sentAt = now;
    addDetail(run, { part: { index, total: targets.length }, ...target });
    takeJobPlace(run);
    cache.addRun(run);
    cache.queueRun(run);
    batch.save(run);
  });
}

/**
 * Other work is not fired while it has no executor. A broadcast that names its hosts is, so that each one's absence is
 * recorded. Returns true if the work was such a broadcast, and has left the queue.
 */
export function splitIfAllHostsAreAbsent(planning: Planning, entry: QueueEntry): boolean {
  const { work } = entry;
  if (!isUnsplitBroadcast(work) || !placementOf(work)?.hosts || planning.cache.queue.candidates(work).length > 0)
    return false;
  entry.readyAt ||= planning.now;
  const whole = takeAsRun(planning, entry);
  if (whole) splitIntoParts(planning, whole);
  return true;
}

/** The part holds its job's place, so it must have ended before the next instant, or it would delay the other hosts. */
function endOfWait({ cache }: Planning, part: CachedRun, since: number): number {
  const instants = part.job?.policy?.overlap === "allow" ? [] : (part.job?.triggers ?? []);
  const end = Math.min(since + WAIT_FOR_HOST, ...instants.map(({ row }) => (row.next_at ?? Infinity) - LOOK_EVERY));
  return Math.max(end, cache.startedAt + TIME_TO_LINK);
}

/** Returns true if the host that this part is bound to can run it. Otherwise the part has been put off, or has failed. */
export function findsItsHost(planning: Planning, part: CachedRun, entry: QueueEntry): boolean {
  const { queue } = planning.cache;
  if (queue.candidates(part).length > 0) {
    absentSince.delete(part);
    return true;
  }
  const now = Math.max(planning.now, entry.dueAt);
  if (!absentSince.has(part)) absentSince.set(part, now);
  const until = endOfWait(planning, part, absentSince.get(part)!);
  if (now < until) {
    queue.schedule(part, Math.min(now + LOOK_EVERY, until), entry.priority);
  } else {
    const { pool, task } = targetOf(part);
    const error = { name: "HostAbsent", message: describeLackOfExecutor(pool, task, placementOf(part)) };
    finish(planning, part, { state: "failed", at: now, error });
  }
  return false;
}
