/** Reads jobs and runs into the cache. It runs only between batches, when the cache and the store agree. */
import { LRUCache } from "lru-cache";
import sql from "sql-template-tag";
import { messageOf } from "../../model/errors.js";
import { jobIdOfRun, shardOf, SHARDS } from "../../model/ids.js";
import { parseStored } from "../../model/json.js";
import { DEFAULT_MISFIRE_THRESHOLD } from "../../model/trigger.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames, definitionOf, jitterOf, type StoredJob } from "../../store/jobs/definitions.js";
import { contextOf, readTriggers } from "../../store/jobs/triggers.js";
import { parseDetail } from "../../store/runs/record.js";
import type { Session } from "../../store/session.js";
import type { JobRow, OpenRunRow, TriggerRow } from "../../store/tables.js";
import { cached } from "../../time/cache.js";
import { parseDuration } from "../../time/duration.js";
import { compileSchedule } from "../../time/index.js";
import { CachedJob, CachedTrigger, isBackfill, type JobPolicy, OpenRun, type TriggerPlan } from "./cache.js";
import { finish, stop } from "./finish.js";
import { policyOf } from "./routing.js";
import { describeWork, mergeDataText } from "./send.js";
import type { Term } from "./term.js";

type LoadedJob = Pick<JobRow, "id" | "job_group" | "name" | "pool" | "task" | "version" | "definition"> & {
  state: string | null;
};

const names = new LRUCache<string, string>({ max: 10_000, memoMethod: (name) => name });

/** Most jobs have the same few groups, pools and tasks. One copy of each saves memory, and compares at a glance. */
const shared = (name: string): string => names.memo(name);

const policies = cached(1000, (text) => JSON.parse(text) as JobPolicy);

function sharedPolicy({ executor, route, overlap, timeout, retry, recover, succeedWithin }: StoredJob): JobPolicy {
  return policies(JSON.stringify({ executor, route, overlap, timeout, retry, recover, succeedWithin }));
}

/** Spelled out, since V8 keeps a literal's fields within the object and a driver's rows may each have a table of them. */
function cachedRow(row: TriggerRow): CachedTrigger["row"] {
  const { job_id, number, version, ordinal, next_at, last_at, wake_at, anchor, restart, paused, resumed_at, error } =
    row;
  const name = shared(row.name);
  const old_ordinal = ordinal;
  return {
    job_id,
    number,
    name,
    version,
    ordinal,
    old_ordinal,
    next_at,
    last_at,
    wake_at,
    anchor,
    restart,
    paused,
    resumed_at,
    error,
  };
}

/** What a job's triggers are planned from. */
interface Source {
  definition: StoredJob | undefined;
  calendars: Calendars;
}

function planOf(job: CachedJob, row: TriggerRow, { definition, calendars }: Source): TriggerPlan | undefined {
  const spec = definition?.triggers.find((each) => each.name === row.name);
  if (!spec) throw new Error("its definition is unreadable");
  if (spec.dependsOn) return undefined;
  return {
    spec,
    calendars,
    schedule: compileSchedule(spec, contextOf(row, calendars)),
    jitter: jitterOf(job, spec),
    threshold: spec.misfireThreshold ? parseDuration(spec.misfireThreshold) : DEFAULT_MISFIRE_THRESHOLD,
    work: describeWork(job, row.name, job.policy),
    data: mergeDataText(job.data, spec.data),
  };
}

function refreshTrigger(term: Term, job: CachedJob, stored: TriggerRow, source: Source): CachedTrigger {
  const row = cachedRow(stored);
  const known = job.triggers.find((each) => each.row.number === row.number);
  if (known?.row.version === row.version && known.row.ordinal === row.ordinal && known.row.next_at === row.next_at) {
    if (!known.ticket && !known.unparked) term.arm(known);
    return known;
  }
  const trigger = known ?? new CachedTrigger(job, row);
  trigger.retire();
  trigger.row = row;
  let error: string | null = null;
  try {
    trigger.plan = planOf(job, row, source);
  } catch (cause) {
    error = JSON.stringify(messageOf(cause));
  }
  if (error !== row.error) term.batch.judged.push(trigger);
  row.error = error;
  term.arm(trigger);
  return trigger;
}

/** Leaves every job cached, so that its runs can be attached. The caller must `review` each. */
async function readJobs(term: Term, db: Session, ids: number[]): Promise<CachedJob[]> {
  const { cache } = term;
  const owned = ids.filter((id) => cache.shards.has(shardOf(id)));
  // Triggers first: if a write slips in between, their versions are stale, and so is any fire planned from them.
  const triggerRows = await readTriggers(db, owned);
  const rows = await db.allAmong<LoadedJob>(
    "bigint",
    owned,
    (among) => sql`SELECT j.id, j.job_group, j.name, j.pool, j.task, j.version, j.definition, s.state
      FROM {jobs} j LEFT JOIN {job_states} s ON s.job_id = j.id WHERE j.id ${among}`,
  );
  const edges = await db.allAmong<{ job_id: number; upstream_id: number }>(
    "bigint",
    owned,
    (among) => sql`SELECT job_id, upstream_id FROM {dependencies} WHERE upstream_id ${among}`,
  );
  const byId = new Map(rows.map((row) => [row.id, { row, definition: definitionOf(row) }]));
  const calendars = await readCalendars(
    db,
    calendarNames([...byId.values()].flatMap(({ definition }) => definition?.triggers ?? [])),
  );

  const jobs = owned.map((id) => {
    const job = cache.jobs.get(id) ?? new CachedJob(id, cache.shards.get(shardOf(id))!);
    const { row, definition } = byId.get(id) ?? {};
    const changed = job.version !== row?.version;
    cache.jobs.set(id, job);
    job.policy = definition && sharedPolicy(definition);
    job.data = JSON.stringify(definition?.data);
    job.dependents = job.quietUntil = undefined;
    if (row) {
      job.group = shared(row.job_group);
      job.name = row.name;
      job.pool = shared(row.pool);
      job.task = shared(row.task);
      job.version = row.version;
      job.state = parseStored(row.state);
    }
    const triggers = (triggerRows.get(id) ?? []).map((each) =>
      refreshTrigger(term, job, each, { definition, calendars }),
    );
    for (const old of job.triggers) if (!triggers.includes(old)) old.retire();
    job.triggers = triggers;
    // A backfill's run may have been held by a pause, which changes no version.
    for (const run of job.runs) if (run.ticket && (changed || isBackfill(run))) term.enqueue(run);
    return job;
  });
  for (const { job_id, upstream_id } of edges) (cache.jobs.get(upstream_id)!.dependents ??= []).push(job_id);
  return jobs;
}

function settleIn(term: Term, jobs: CachedJob[]): void {
  for (const job of jobs) {
    const orphans = job.policy ? [] : job.runs.filter((run) => run.row.state === "pending");
    for (const run of orphans) stop(term, run, "cancelled", "its job has been deleted, or is unreadable");
    term.review(job);
  }
}

function attachRun(term: Term, row: OpenRunRow): OpenRun {
  const { cache } = term;
  const detail = row.detail === null ? undefined : parseDetail(row.detail);
  const run = new OpenRun(
    // In this order: V8 gives each object a shape of its own if a key is added after a spread.
    { finished_at: NaN, ...row },
    detail,
    cache.shards.get(row.shard)!,
    cache.jobs.get(jobIdOfRun(row.id)),
  );
  run.stored = true;
  cache.add(run);
  if (row.wake_at === 0) cache.hold(run);
  if (row.state === "running" && row.executor) {
    run.unconfirmed = true;
    run.beginAttempt(term.fleet.peer(row.executor));
    if (policyOf(run)?.timeout) cache.timed.add(run);
  } else if (detail?.unreadable) {
    // Its data is gone, and running it without would be worse than not running it.
    finish(term, run, "failed", term.now);
  } else {
    term.enqueue(run);
  }
  return run;
}

/**
 * Brings these jobs and runs up to date. Call it once per batch: it may put changes in the batch, which a second
 * reading would not see. Only the owner writes an open run, so of a cached one only the cancel flag can be news.
 */
export async function load(term: Term, db: Session, jobIds: Iterable<number>, runRows: OpenRunRow[]): Promise<void> {
  const { cache } = term;
  const rows = runRows.filter((row) => cache.shards.has(row.shard));
  const parents = rows.map((row) => jobIdOfRun(row.id)).filter((id) => id >= SHARDS);
  const jobs = await readJobs(term, db, [...new Set([...jobIds, ...parents])]);
  const loaded = rows.map((row) => cache.runs.get(row.id) ?? attachRun(term, row));
  loaded.forEach((run, i) => rows[i]!.cancelled && stop(term, run, "cancelled"));
  settleIn(term, jobs);
}

export function readOpenRuns(db: Session, ids: string[]): Promise<OpenRunRow[]> {
  return db.allAmong("id", ids, (among) => sql`SELECT * FROM {open_runs} WHERE id ${among}`);
}

/** Every run that has started in these shards, which an owner must know before it fires anything. */
export function readStartedRuns(db: Session, shards: number[]): Promise<OpenRunRow[]> {
  return db.allAmong("int", shards, (among) => sql`SELECT * FROM {open_runs} WHERE wake_at = 0 AND shard ${among}`);
}
