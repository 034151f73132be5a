/**
 * Queries on `changes`. A write reaches the owner of its shard as a change row, which commits with it. The owner
 * consumes rows by deleting them, never by remembering the last id, because ids are not given out in order of commit.
 */
import sql, { empty, raw } from "sql-template-tag";
import type { NamedEvent } from "../model/events.js";
import { jobIdOfRun, shardOf, SHARDS } from "../model/ids.js";
import type { ParsedJob } from "../model/job.js";
import { LIMITED_LANE } from "../model/lane.js";
import { byKey } from "./dialects/dialect.js";
import { type Ending, jobIdOfBackfill } from "./runs/backfills.js";
import { type Session, slices, slicesBySize } from "./session.js";
import type { RowOf } from "./table.js";
import { changes, type OpenRunRow } from "./tables.js";

/** With no lane, the run is to be read at once: it has been flagged. */
export type RunNotice = [id: string, wakeAt: number, lane?: string | undefined, size?: number];

/** News that the owner answers by reading rows again. Each id comes with the time that it next needs attention. */
export type Notice =
  | { type: "jobs"; ids: [id: number, wakeAt: number | null][] }
  | { type: "runs"; ids: RunNotice[] }
  /** So many runs have joined these lanes, from these times on, that they are not named. */
  | { type: "lanes"; lanes: [lane: string, wakeAt: number][] }
  /** These runs have been rewritten so many times. A copy in the cache that has fewer is outdated. */
  | { type: "replaced"; ids: [id: string, times: number][] }
  | { type: "pauses" }
  | { type: "overrides" }
  /** The shard has been handed to its present owner. */
  | { type: "shard" };

/** Work that the owner carries out, in the transaction that deletes the row, and so exactly once. */
export type OwnerRequest =
  /** What a caller's transaction did, for the owner's listeners. The caller's own process cannot see the commit. */
  | { type: "events"; events: NamedEvent[] }
  /** Only 0.1.0 writes these two, for calls in a caller's transaction. */
  | { type: "enqueue"; runs: OpenRunRow[] }
  | { type: "put"; jobs: ParsedJob[]; ifAbsent: boolean; force: boolean; actor: string }
  | { type: "upstream"; signals: Signal[] }
  | { type: "steps"; news: StepNews[] }
  | { type: "backfill"; news: BackfillNews[] };

/** A job that this one depends on has finished a run for this instant. */
export type Signal = [jobId: number, scheduledAt: number];

/** A backfill has started, one of its runs has ended, or the number of runs that it has caused downstream has changed. */
export interface BackfillNews {
  id: string;
  ended?: { run: string; ending: Ending; parts: number };
  downstream?: number;
}

/** With only `run`: that run has begun to wait for steps. */
export interface StepNews {
  run: string;
  step?: number;
  /** So many more of the step's children have ended, and of those so many gave no result. */
  ended?: number;
  failed?: number;
  /** The run has been cancelled, and its children from this index on are to be. With no `step`, those of every step. */
  cancelFrom?: number;
  /** A late result has corrected this child of the step, which may have been counted as lost. */
  corrected?: { id: string; index: number };
}

export type Change = Notice | OwnerRequest;

const REQUESTS = new Set<Change["type"]>(["events", "enqueue", "put", "upstream", "steps", "backfill"]);

export function isRequest(change: Change): change is OwnerRequest {
  return REQUESTS.has(change.type);
}

export function sendChanges(tx: Session, list: [shard: number, change: Change][]): Promise<void> {
  return tx.append(
    changes,
    list.map(([shard, change]) => ({ shard, body: JSON.stringify(change) })),
  );
}

export function noticeEveryShard(tx: Session, notice: Notice): Promise<void> {
  return sendChanges(
    tx,
    Array.from({ length: SHARDS }, (_, shard) => [shard, notice]),
  );
}

/** Sends each item to the shard of its job, in as few rows as their size allows. */
function sendByShard<T>(
  tx: Session,
  items: T[],
  jobIdOf: (item: T) => number,
  wrap: (items: T[]) => Change,
): Promise<void> {
  const shards = new Map<number, T[]>();
  for (const item of items) {
    const shard = shardOf(jobIdOf(item));
    if (!shards.get(shard)?.push(item)) shards.set(shard, [item]);
  }
  const rows = [...shards].flatMap(([shard, all]) =>
    [...slices(all)].map((some): [number, Change] => [shard, wrap(some)]),
  );
  return sendChanges(tx, rows);
}

export function noticeJobs(tx: Session, ids: [id: number, wakeAt: number | null][]): Promise<void> {
  return sendByShard(
    tx,
    ids,
    ([id]) => id,
    (some) => ({ type: "jobs", ids: some }),
  );
}

export function noticeRuns(tx: Session, ids: RunNotice[]): Promise<void> {
  return sendByShard(
    tx,
    ids,
    ([id]) => jobIdOfRun(id),
    (some) => ({ type: "runs", ids: some }),
  );
}

export function noticeReplacedRuns(tx: Session, ids: [id: string, times: number][]): Promise<void> {
  return sendByShard(
    tx,
    ids,
    ([id]) => jobIdOfRun(id),
    (some) => ({ type: "replaced", ids: some }),
  );
}

/** Past this many new runs in a lane, its owners read them in the lane's order. Read as named, they might start out of it. */
const NAMED_PER_LANE = 200;
/** A limit by key may have thousands of lanes, and the cache then has room for only a few runs of each. */
const NAMED_PER_LIMITED_LANE = 4;

/** Tells their shards' owners of new pending runs. */
export function noticePendingRuns(tx: Session, rows: readonly Readonly<OpenRunRow>[]): Promise<unknown> {
  const byLane = new Map<string, Readonly<OpenRunRow>[]>();
  for (const row of rows) if (!byLane.get(row.lane!)?.push(row)) byLane.set(row.lane!, [row]);
  const named: RunNotice[] = [];
  const unnamed: [shard: number, lane: string, wakeAt: number][] = [];
  for (const [lane, runs] of byLane) {
    if (runs.length <= (lane.startsWith(LIMITED_LANE) ? NAMED_PER_LIMITED_LANE : NAMED_PER_LANE)) {
      for (const { id, wake_at: wakeAt, size } of runs) named.push([id, wakeAt, lane, size]);
      continue;
    }
    const first = runs.reduce((earliest, run) => Math.min(earliest, run.wake_at), Infinity);
    for (const shard of new Set(runs.map((run) => run.shard))) unnamed.push([shard, lane, first]);
  }
  return Promise.all([
    noticeRuns(tx, named),
    sendByShard(
      tx,
      unnamed,
      ([shard]) => shard,
      (some) => ({ type: "lanes", lanes: some.map(([, lane, at]) => [lane, at]) }),
    ),
  ]);
}

export function sendUpstreamSignals(tx: Session, signals: Signal[]): Promise<void> {
  return sendByShard(
    tx,
    signals,
    ([id]) => id,
    (some) => ({ type: "upstream", signals: some }),
  );
}

export function sendBackfillNews(tx: Session, news: BackfillNews[]): Promise<void> {
  return sendByShard(
    tx,
    news,
    ({ id }) => jobIdOfBackfill(id),
    (some) => ({ type: "backfill", news: some }),
  );
}

export function sendStepNews(tx: Session, news: StepNews[]): Promise<void> {
  return sendByShard(
    tx,
    news,
    ({ run }) => jobIdOfRun(run),
    (some) => ({ type: "steps", news: some }),
  );
}

/** Always to one shard, so that they keep their order. */
export function sendEvents(tx: Session, events: NamedEvent[]): Promise<void> {
  const parts = [...slicesBySize(events, (event) => 2 * JSON.stringify(event).length)];
  return sendChanges(
    tx,
    parts.map((some) => [0, { type: "events", events: some }]),
  );
}

/** The oldest rows of a node's shards, leaving out those in `except`. */
export function readChanges(
  session: Session,
  node: string,
  except: number[],
  limit: number,
): Promise<RowOf<typeof changes>[]> {
  const wanted = except.length > 0 ? sql`AND NOT (id ${session.dialect.among("bigint", except)})` : empty;
  return session.all(
    byKey(sql`SELECT id, shard, body FROM {changes} c
      WHERE (SELECT owner FROM {shards} s WHERE s.id = c.shard) = ${node} ${wanted} ORDER BY id LIMIT ${raw(String(limit))}`),
  );
}

/** The lowest and highest id among the rows with signals for dependents; null if there are none. */
export async function readSignalIds(session: Session): Promise<{ oldest: number | null; newest: number | null }> {
  const signals = sql`{changes} WHERE body LIKE ${'{"type":"upstream"%'}`;
  return (await session.one(sql`SELECT MIN(id) AS oldest, MAX(id) AS newest FROM ${signals}`))!;
}

/** Resolves to the number of rows found. */
export function deleteChanges(session: Session, ids: readonly number[]): Promise<number> {
  return session.delete(changes, ids);
}
