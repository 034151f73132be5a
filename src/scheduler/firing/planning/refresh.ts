/** Brings the cache up to date with rows that have been read while no batch was under way. */
import { LRUCache } from "lru-cache";
import { messageOf } from "../../../model/errors.js";
import { jobIdOfRun, shardOf } from "../../../model/ids.js";
import { parseStored } from "../../../model/json.js";
import { thresholdOf } from "../../../model/trigger.js";
import { bringForward, noteCancelFlag, outlivedJob, recordOf } from "../../../runs/lifecycle.js";
import { jitterOf, type StoredJob } from "../../../store/jobs/definitions.js";
import { contextOf, realignedFire } from "../../../store/jobs/triggers.js";
import { CANCELLED } from "../../../store/runs/open.js";
import type { OpenRunRow, TriggerRow } from "../../../store/tables.js";
import { cached } from "../../../time/cache.js";
import { compileSchedule } from "../../../time/compile.js";
import type { Fleet } from "../../executors/fleet.js";
import type { Cache } from "../cache/cache.js";
import { fixedMembers, mergeDataText } from "../cache/dispatch-text.js";
import { CachedJob, CachedTrigger, type CompiledTrigger, type JobPolicy, NO_DEPENDENTS } from "../cache/job.js";
import type { Lane } from "../cache/lanes.js";
import { CachedRun } from "../cache/run.js";
import type { LoadedJob } from "../loading/jobs.js";
import type { LoadedPage } from "../loading/loader.js";
import type { Planning } from "./batch.js";
import { finish, giveUp, stop } from "./finish.js";
import { endRoomWait } from "./room-wait.js";

const names = new LRUCache<string, string>({ max: 10_000, memoMethod: (name) => name });

/** Most jobs have the same few groups, pools and tasks. One copy of each saves memory, and is quick to compare. */
const shared = (name: string): string => names.memo(name);

const policies = cached(1000, (text) => JSON.parse(text) as JobPolicy);

function sharedPolicy(job: StoredJob): JobPolicy {
  const { executor, route, labels, hosts, overlap, timeout, retry, recover, limits, succeedWithin } = job;
  return policies(
    JSON.stringify({ executor, route, labels, hosts, overlap, timeout, retry, recover, limits, succeedWithin }),
  );
}

function compile(job: CachedJob, row: TriggerRow, { definition, calendars }: LoadedJob): CompiledTrigger | undefined {
  const spec = definition?.triggers.find((each) => each.name === row.name);
  if (!spec) throw new Error("its definition is unreadable");
  if (spec.dependsOn) return undefined;
  return {
    spec,
    calendars,
    schedule: compileSchedule(spec, contextOf(row, calendars)),
    jitter: jitterOf(job, spec, calendars),
    threshold: thresholdOf(spec),
    fixedMembers: fixedMembers({ group: job.group, job: job.name, trigger: row.name, task: job.task }, job.policy),
    data: mergeDataText(job.data, spec.data),
  };
}

function queueIfIdle(cache: Cache, trigger: CachedTrigger): void {
  if (!trigger.entry && !trigger.wakeIsStale) cache.queueTrigger(trigger);
}

function refreshTrigger(
  { cache, batch, now }: Planning,
  job: CachedJob,
  stored: TriggerRow,
  loaded: LoadedJob,
): CachedTrigger {
  const known = job.triggers.find((each) => each.row.number === stored.number);
  if (
    known?.row.version === stored.version &&
    known.row.ordinal === stored.ordinal &&
    known.row.next_at === stored.next_at
  ) {
    queueIfIdle(cache, known);
    return known;
  }
  // The row that was read is kept, since a copy of each would bring a full garbage collection into a large burst.
  const row = Object.assign(stored, { old_ordinal: stored.ordinal });
  const storedError = row.error;
  const trigger = known ?? new CachedTrigger(job, row);
  if (trigger.entry) endRoomWait(trigger.entry, now);
  trigger.excusedThrough = Math.max(trigger.excusedThrough, stored.excused_through ?? -Infinity);
  trigger.retire();
  trigger.row = row;
  row.error = null;
  try {
    trigger.compiled = compile(job, row, loaded);
  } catch (error) {
    row.error = JSON.stringify(messageOf(error));
  }
  // A node with other zone rules may have planned it. Fired as it stands, it could come due again under this node's.
  if (trigger.compiled) row.next_at = realignedFire(trigger.compiled.spec, row, loaded.calendars, now) ?? row.next_at;
  if (row.error !== storedError) batch.errorsChanged.push(trigger);
  cache.queueTrigger(trigger);
  return trigger;
}

function refreshJob(planning: Planning, loaded: LoadedJob): CachedJob {
  const { cache } = planning;
  const { id, row, definition } = loaded;
  const job = cache.jobs.get(id) ?? new CachedJob(id, cache.shards.get(shardOf(id))!);
  // A pause of the job changes no version.
  const hasChanged = job.version !== row?.version || job.paused !== Boolean(row.paused);
  cache.jobs.set(id, job);
  job.policy = definition && sharedPolicy(definition);
  job.data = JSON.stringify(definition?.data);
  job.dependents = loaded.dependents ?? NO_DEPENDENTS;
  if (row) {
    job.group = shared(row.job_group);
    job.name = row.name;
    job.pool = shared(row.pool);
    job.task = shared(row.task);
    job.version = row.version;
    job.createdAt = row.created_at;
    job.paused = Boolean(row.paused);
    job.state = parseStored(row.state);
    job.stateFence = row.state_fence ?? 0;
  }
  // A job that was deleted between the two reads seems to have its triggers still.
  const stored = row?.definition ? loaded.triggers : [];
  const triggers = stored.map((each) => refreshTrigger(planning, job, each, loaded));
  for (const old of job.triggers) if (!triggers.includes(old)) old.retire();
  job.triggers = triggers;
  for (const run of job.runs) if (run.entry && hasChanged) cache.queueRun(run);
  return job;
}

function adoptRun(planning: Planning, row: OpenRunRow, fleet: Pick<Fleet, "peer">): CachedRun {
  const { cache, now } = planning;
  const run = new CachedRun(recordOf(row), cache.shards.get(row.shard)!, cache.jobs.get(jobIdOfRun(row.id)));
  cache.runsById.set(row.id, run);
  cache.addRun(run);
  if (row.state === "running" && row.executor) {
    run.unconfirmed = true;
    cache.addAttempt(run, fleet.peer(row.executor));
    run.putInDoubt();
    run.markSent();
  } else if (run.detail?.unreadable) {
    // Its data is gone, and running it without would be worse than not running it.
    finish(planning, run, { state: "failed", at: now });
  } else {
    cache.queueRun(run);
  }
  return run;
}

function applyCancelFlag(planning: Planning, run: CachedRun, flag: number): void {
  noteCancelFlag(run, flag);
  if (flag === CANCELLED.forced) giveUp(planning, run);
  else if (!outlivedJob(run)) stop(planning, run, "cancelled");
  else if (run.row.state === "pending") stop(planning, run, "cancelled", "its job has been deleted");
}

function followWait(cache: Cache, run: CachedRun, stored: OpenRunRow): void {
  if (run.row.state !== "pending" || !bringForward(run, recordOf(stored).dueAt)) return;
  cache.queueRun(run);
}

function refreshRuns(planning: Planning, runs: OpenRunRow[], fleet: Pick<Fleet, "peer">): void {
  const { cache } = planning;
  const grown = new Set<Lane>();
  for (const row of runs) {
    if (cache.isSetAside(row.id)) continue;
    if (row.lane !== null && !row.cancelled && !cache.lanes.admits(row.lane, row)) continue;
    // Only the owner writes an open run, so of one that is cached already only the cancel flag can be news,
    // or the end of a wait for steps, which the owner writes outside its batches.
    const run = cache.findRun(row) ?? adoptRun(planning, row, fleet);
    if (run.detail?.postponed?.steps) followWait(cache, run, row);
    if (row.cancelled) applyCancelFlag(planning, run, row.cancelled);
    if (run.lane) grown.add(run.lane);
  }
  cache.lanes.trim(grown);
}

export function refreshCache(planning: Planning, page: LoadedPage, fleet: Pick<Fleet, "peer">): void {
  const { cache } = planning;
  for (const id of page.nearJobIds)
    for (const trigger of cache.jobs.get(id)?.triggers ?? []) queueIfIdle(cache, trigger);
  const jobs = page.jobs.filter(({ id }) => !cache.setAside.has(id)).map((loaded) => refreshJob(planning, loaded));
  cache.lanes.takePage(page.bounds, () => refreshRuns(planning, page.runs, fleet));
  for (const job of jobs) {
    const orphans = job.policy ? [] : job.runs.filter((run) => run.row.state === "pending");
    for (const run of orphans) stop(planning, run, "cancelled", "its job has been deleted, or is unreadable");
    cache.jobChanged(job);
  }
}
