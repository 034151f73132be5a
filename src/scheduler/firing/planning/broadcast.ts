/** Each part of a broadcast is a run of its own, so that it can fail and be retried alone. */
import { describeLackOfExecutor } from "../../../model/placement.js";
import { addDetail, createRun, type RunRecord, takeJobPlace } from "../../../runs/lifecycle.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import { CachedRun } from "../cache/run.js";
import { placementOf, routeOf, targetOf } from "../cache/work.js";
import type { Planning } from "./batch.js";
import { finish } from "./finish.js";

/** Long enough for an executor to restart, or to find a node that has. */
const WAIT_FOR_HOST = 30_000;
const LOOK_EVERY = 1000;

/** When this node first missed each waiting part's host. It is not stored, as a new owner must give the host time to link. */
const absentSince = new WeakMap<CachedRun, number>();

export const isUnsplitBroadcast = (run: CachedRun): boolean => routeOf(run) === "broadcast" && !run.detail?.part;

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

/** The part holds its job's place, so it must have ended before the next instant, or it would delay the other hosts. */
function endOfWait(part: CachedRun, since: number): number {
  const instants = part.job?.policy?.overlap === "allow" ? [] : (part.job?.triggers ?? []);
  return Math.min(since + WAIT_FOR_HOST, ...instants.map(({ row }) => (row.next_at ?? Infinity) - LOOK_EVERY));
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
  const until = endOfWait(part, absentSince.get(part)!);
  if (now < until) {
    queue.schedule(part, Math.min(now + LOOK_EVERY, until), entry.priority);
  } else {
    const { pool, task } = targetOf(part);
    const error = { name: "HostAbsent", message: describeLackOfExecutor(pool, task, placementOf(part)) };
    finish(planning, part, { state: "failed", at: now, error });
  }
  return false;
}
