/**
 * Queries on `changes`. A write reaches the owner of its shard as a change row, which commits with it. The owner
 * consumes rows by deleting them, never by remembering the last id, because ids are not given out in order of commit.
 */
import sql, { empty } from "sql-template-tag";
import type { NamedEvent } from "../model/events.js";
import { jobIdOfRun, shardOf } from "../model/ids.js";
import type { ParsedJob } from "../model/job.js";
import { type Ending, jobIdOfBackfill } from "./runs/backfills.js";
import { type Session, slices, slicesBySize } from "./session.js";
import type { RowOf } from "./table.js";
import { changes, type OpenRunRow } from "./tables.js";

/** News that the owner answers by reading rows again. Each id comes with the time that it next needs attention. */
export type Notice =
  | { type: "jobs"; ids: [id: number, wakeAt: number | null][] }
  | { type: "runs"; ids: [id: string, wakeAt: number | null][] }
  | { type: "pauses" }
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
  | { type: "backfill"; news: BackfillNews[] };

/** A job that this one depends on has finished a run for this instant. */
export type Signal = [jobId: number, scheduledAt: number];

/** A backfill has started, one of its runs has ended, or the number of runs that it has caused downstream has changed. */
export interface BackfillNews {
  id: string;
  ended?: { run: string; ending: Ending; parts: number };
  downstream?: number;
}

export type Change = Notice | OwnerRequest;

const REQUESTS = new Set<Change["type"]>(["events", "enqueue", "put", "upstream", "backfill"]);

export function isRequest(change: Change): change is OwnerRequest {
  return REQUESTS.has(change.type);
}

export function sendChanges(tx: Session, list: [shard: number, change: Change][]): Promise<void> {
  return tx.insert(
    changes,
    list.map(([shard, change]) => ({ shard, body: JSON.stringify(change) })),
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

export function noticeRuns(tx: Session, ids: [id: string, wakeAt: number | null][]): Promise<void> {
  return sendByShard(
    tx,
    ids,
    ([id]) => jobIdOfRun(id),
    (some) => ({ type: "runs", ids: some }),
  );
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
  return session.all(sql`SELECT id, shard, body FROM {changes}
    WHERE shard IN (SELECT id FROM {shards} WHERE owner = ${node}) ${wanted} ORDER BY id LIMIT ${limit}`);
}

/** Resolves to the number of rows found. */
export function deleteChanges(session: Session, ids: readonly number[]): Promise<number> {
  return session.delete(changes, ids);
}
