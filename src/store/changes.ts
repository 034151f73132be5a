/** How a write reaches the owner of its shard: as a row that commits with it. */
import { jobIdOfRun, shardOf } from "../model/ids.js";
import type { ParsedJob } from "../model/job.js";
import type { Ending } from "./runs/backfills.js";
import { type Session, slicesBySize } from "./session.js";
import { changes, type OpenRunRow } from "./tables.js";

/** News that the owner answers by reading rows again. Each id comes with the time that it next needs attention. */
export type Notice =
  | { type: "jobs"; ids: [id: number, wakeAt: number | null][] }
  | { type: "runs"; ids: [id: string, wakeAt: number | null][] }
  | { type: "pauses" }
  /** The shard has been handed to its present owner. */
  | { type: "shard" };

/** Work that the owner carries out, in the transaction that deletes the row. */
export type Errand =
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

export type Change = Notice | Errand;

export function sendChanges(tx: Session, list: [shard: number, change: Change][]): Promise<void> {
  return tx.insert(
    changes,
    list.map(([shard, change]) => ({ shard, body: JSON.stringify(change) })),
  );
}

/** As few changes for each shard as their size allows. */
export function byShard<T>(
  items: T[],
  jobIdOf: (item: T) => number,
  wrap: (items: T[]) => Change,
  lengthOf: (item: T) => number = () => 0,
): [number, Change][] {
  const shards = new Map<number, T[]>();
  for (const item of items) {
    const shard = shardOf(jobIdOf(item));
    const list = shards.get(shard);
    if (list) list.push(item);
    else shards.set(shard, [item]);
  }
  return [...shards].flatMap(([shard, all]) =>
    [...slicesBySize(all, lengthOf)].map((some): [number, Change] => [shard, wrap(some)]),
  );
}

export function noticeJobs(tx: Session, ids: [id: number, wakeAt: number | null][]): Promise<void> {
  return sendChanges(
    tx,
    byShard(
      ids,
      ([id]) => id,
      (some) => ({ type: "jobs", ids: some }),
    ),
  );
}

export function noticeRuns(tx: Session, ids: [id: string, wakeAt: number | null][]): Promise<void> {
  return sendChanges(
    tx,
    byShard(
      ids,
      ([id]) => jobIdOfRun(id),
      (some) => ({ type: "runs", ids: some }),
    ),
  );
}
