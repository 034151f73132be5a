/**
 * Plans the starts of work that has limits. Such work waits as a pending run in a lane of its limits and keys, and holds
 * nothing. Its start is planned on what the node believes of its buckets, and `committing/limits.ts` has the last word.
 */
import { mergeData, parseStored } from "../../../model/json.js";
import { withOverride } from "../../../model/run-limit.js";
import { addDetail, moveToLane, withdrawAttempt } from "../../../runs/lifecycle.js";
import { claimIsOutdated, giveBack } from "../../../runs/limits/bucket.js";
import {
  type GivenLimits,
  labelOf,
  limitedLaneOf,
  limitsFor,
  type LimitUse,
  usesOf,
} from "../../../runs/limits/uses.js";
import { parseDuration } from "../../../time/duration.js";
import type { Peer } from "../../executors/peer.js";
import type { Cache } from "../cache/cache.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import type { Lane } from "../cache/lanes.js";
import { CachedRun } from "../cache/run.js";
import { type CachedWork, ownPolicyOf, targetOf } from "../cache/work.js";
import type { PolledLimits } from "../loading/limits.js";
import type { Batch, Planning } from "./batch.js";
import { isUnsplitBroadcast } from "./broadcast.js";
import { passesChecks } from "./checks.js";
import { requeue } from "./finish.js";
import { takeAsRun } from "./fire.js";
import type { LimitsOutcome } from "./limit-changes.js";

const WAIT_WORTH_NOTING = 1000;

/**
 * Undefined also while no executor has the task, so that such work waits for one as any other does. A task's limits are
 * those of its newest executor, so that a deploy's hold from when it begins.
 */
export function limitsOf({ queue, turns }: Cache, work: CachedWork): GivenLimits | undefined {
  const own = ownPolicyOf(work)?.limits;
  if (!own && !turns.tasksHaveLimits) return undefined;
  const { pool, task } = targetOf(work);
  const newest = queue.candidates(work).at(-1);
  const [job_group, job_name] = work.job ? [work.job.group, work.job.name] : [(work as CachedRun).row.job_group, null];
  return newest && limitsFor({ job_group, job_name, pool, task }, own, newest.taskLimits.get(task));
}

interface Place {
  uses: LimitUse[];
  lane: string;
}

function placeOf(run: CachedRun, given: GivenLimits): Place {
  const { row, job, detail } = run;
  const needsData = job && given.limits.some(({ by }) => by !== undefined);
  const base = needsData ? parseStored(run.trigger?.compiled?.data ?? job.data) : undefined;
  const uses = usesOf(given, mergeData(base, detail?.data));
  return { uses, lane: limitedLaneOf(job ? { ...row, pool: job.pool, task: job.task } : row, detail, uses) };
}

/** Saves hashing for each run of a backlog. A one-off's data is fixed, so its lane is right unless its task's limits have changed. */
function knownPlaceOf({ turns }: Cache, { job, row }: CachedRun, { limits }: GivenLimits): Place | undefined {
  const queue = job || row.lane === null ? undefined : turns.queueOf(row.lane);
  return queue?.uses.length === limits.length && queue.uses.every(({ limit }) => limits.includes(limit))
    ? queue
    : undefined;
}

/** An instant gets its run at once. It is then stored, so no wait, restart or edit can make it a misfire. */
function fireToWait(planning: Planning, entry: QueueEntry, given: GivenLimits): void {
  entry.readyAt ||= planning.now;
  const run = takeAsRun(planning, entry);
  if (!run) return;
  moveToLane(run, placeOf(run, given).lane);
  planning.cache.addRun(run);
  requeue(planning, run);
}

/** Takes in due work that has limits, and has passed the start checks. */
export function waitForTurn(planning: Planning, entry: QueueEntry, given: GivenLimits): void {
  const { cache } = planning;
  const { work: run } = entry;
  if (!(run instanceof CachedRun)) return fireToWait(planning, entry, given);
  if (run.inBatch) return cache.held.holdUntilBatchIsDone(entry);
  const { uses, lane } = knownPlaceOf(cache, run, given) ?? placeOf(run, given);
  const isMisplaced = run.row.lane !== null && run.row.lane !== lane;
  if (isMisplaced) cache.turns.misplaced.set(run, lane);
  // It must not pass earlier runs of its key that are in the store alone.
  if (!isMisplaced || cache.lanes.admits(lane, run.row)) cache.turns.add(entry, lane, uses);
  // It may have been first in its job's queue, and must not keep those behind it waiting.
  if (run.job?.held) cache.jobChanged(run.job);
}

/** Makes the places that the batch gives back count, and opens the lines for which something has changed. */
export function beginTurns({ cache: { turns }, batch, now }: Planning): void {
  turns.wake(now);
  const changes = batch.limits;
  while (changes && changes.believed < changes.givenBack.length) {
    const { bucket: id, per, startedAt } = changes.givenBack[changes.believed++]!;
    const bucket = turns.buckets.find(id);
    if (!bucket) continue;
    giveBack(bucket.state, per, startedAt ?? now, now);
    turns.reopen(bucket.line);
  }
}

/** Plans the start of the run whose turn it is. Returns false if there is none. */
export function startInTurn(
  planning: Planning,
  start: (planning: Planning, run: CachedRun, peer: Peer) => void,
): boolean {
  const { cache, batch, now } = planning;
  const { turns } = cache;
  if (turns.lastBatch?.done === false) return false;
  const turn = turns.next(now);
  if (!turn) return false;
  const { queue, entry, peer } = turn;
  const run = entry.work as CachedRun;
  if (run.inBatch) cache.held.holdUntilBatchIsDone(entry);
  // Things may have changed while it waited.
  if (run.inBatch || !passesChecks(planning, entry)) return true;
  run.entry = undefined;
  // Its parts take places of their own.
  if (isUnsplitBroadcast(run)) {
    start(planning, run, peer);
    return true;
  }

  const { uses, lane, buckets } = queue;
  batch.changeLimits().takes.push({ run, uses, lane, entry, before: { ...run.row }, sentAt: run.sentAt });
  for (const { state } of buckets) state.taken++;
  start(planning, run, peer);
  const holds = uses.map(({ bucket, limit }): [string, number?] => {
    const { per } = withOverride(limit, turns.buckets.overrides);
    return per === undefined ? [bucket] : [bucket, parseDuration(per)];
  });
  addDetail(run, { holds });
  const { waitedFor } = queue;
  if (waitedFor && now - run.dueAt >= WAIT_WORTH_NOTING) addDetail(run, { waitedFor: labelOf(waitedFor) });
  // The start may yet be refused, so nothing may be skipped or replaced for it. To the job, this batch counts as another.
  if (run.job && run.job.policy?.overlap !== "allow") {
    const { status } = batch;
    run.job.lastBatch = {
      get done() {
        return status.done;
      },
    };
  }
  return true;
}

/** Moves the runs that have to wait into their keys' lanes, so that the runs behind them can be read. */
function sortIntoLanes({ cache, batch }: Planning): void {
  const grown = new Set<Lane>();
  for (const [run, lane] of cache.turns.misplaced) {
    // It has started, or has left the cache.
    if (!run.lane) continue;
    cache.lanes.remove(run);
    moveToLane(run, lane);
    batch.changeLimits();
    batch.save(run);
    if (!cache.lanes.admits(lane, run.row)) cache.evict(run);
    else cache.lanes.add(run, lane);
    if (run.lane) grown.add(run.lane);
  }
  cache.turns.misplaced.clear();
  cache.lanes.trim(grown);
}

/** Has the batch store what follows for the work that could not start: its lanes, and this node's claims. */
export function endTurns(planning: Planning): void {
  const { cache, batch, now } = planning;
  const { buckets, misplaced, polled } = cache.turns;
  if (misplaced.size > 0) sortIntoLanes(planning);
  if (!batch.limits && polled.length === 0) return;
  const claimant = buckets.claimant();
  for (const bucket of polled.splice(0)) {
    const waits = buckets.isAwaitedElsewhere(bucket);
    if (claimant && claimIsOutdated(bucket.state, claimant, waits, now))
      batch.changeLimits().waits.set(bucket.id, waits);
  }
  if (!batch.limits || !claimant) return;
  batch.limits.claimant = claimant;
  for (const { bucket: id } of batch.limits.takes.flatMap(({ uses }) => uses)) {
    const bucket = buckets.find(id);
    batch.limits.waits.set(id, bucket !== undefined && bucket.line.length > 0 && bucket.state.claims.length > 0);
  }
}

/** Takes in what has been read while no batch was under way. */
export function refreshLimits({ turns, lanes }: Cache, { states, overrides }: PolledLimits): void {
  for (const [bucket, state] of states) {
    bucket.state = state;
    turns.polled.push(bucket);
    turns.reopen(bucket.line);
  }
  if (!overrides || JSON.stringify([...overrides]) === JSON.stringify([...turns.buckets.overrides])) return;
  turns.buckets.overrides = overrides;
  lanes.rotations.limitsChanged();
  for (const { line } of turns.buckets.all()) turns.reopen(line);
}

/** Takes in what the store said. A run whose start it refused is pending again, as if it had never been planned. */
export function applyLimitsOutcome(cache: Cache, batch: Batch, { refused, buckets, overrides }: LimitsOutcome): void {
  const { turns } = cache;
  if (refused.size > 0) {
    batch.runs = batch.runs.filter((run) => !refused.has(run));
    batch.started = batch.started.filter((run) => !refused.has(run));
  }
  for (const { run, before, sentAt, lane, uses, entry, bucket: id } of [...refused.values()].reverse()) {
    cache.removeRun(run);
    withdrawAttempt(run, before);
    run.sentAt = sentAt;
    run.inBatch = false;
    if (before.lane !== null && !cache.lanes.admits(before.lane, before)) {
      cache.jobChanged(run.job);
      continue;
    }
    cache.addRun(run);
    cache.queueRun(run);
    if (run.lane) cache.lanes.givePlace(run.lane.name);
    cache.queue.recheck((run.entry = entry));
    const bucket = turns.buckets.get(id);
    bucket.hasLostRace ||= bucket.isKnown;
    turns.putFirst(turns.queueFor(run, lane, uses), bucket);
    cache.jobChanged(run.job);
  }
  for (const [id, { state, change }] of buckets) {
    const bucket = turns.buckets.get(id);
    Object.assign(bucket, { state, isKnown: true, own: Math.max(0, bucket.own + change) });
    turns.reopen(bucket.line);
    turns.buckets.dropIfUnused(bucket);
  }
  refreshLimits(cache, { states: [], overrides });
}
