/**
 * Feeds backfills. There is no loop: the commit that ends a backfill's run also leaves a change row, and the
 * transaction that consumes the row counts the run and queues the next. So each instant is queued once whatever
 * crashes, and a scheduler without a backfill does nothing.
 */
import sql from "sql-template-tag";
import { fireOfRun, runIdPrefix } from "../../model/ids.js";
import { isFailure } from "../../model/run.js";
import { type BackfillNews, byShard, sendChanges } from "../../store/changes.js";
import { definitionOf } from "../../store/jobs/definitions.js";
import {
  type BackfillProgress,
  type BackfillRow,
  type Ending,
  ENDINGS,
  INSTANTS_PER_PAGE,
  jobIdOfBackfill,
  planOf,
  progressOf,
  type Slot,
} from "../../store/runs/backfills.js";
import { enqueue, pendingRun, subjectOf } from "../../store/runs/pending.js";
import type { Session } from "../../store/session.js";
import { backfillPages, backfills, type JobRow, type OpenRunRow } from "../../store/tables.js";
import type { OpenRun } from "./cache.js";

/** The most runs at once, where the job allows overlap; never more than half of what its pool can run. */
const MOST_AT_ONCE = 10;
/** It waits while dependent jobs have this many of its runs unfinished, so that it goes at the slowest step's pace. */
const MOST_DOWNSTREAM = 10;

export interface Feeding {
  now: number;
  capacityOf(pool: string): number;
  /** Told of a backfill whose rows are damaged. It is passed over, and harms no other work. */
  onDamage(id: string, error: unknown): void;
}

function report(tx: Session, news: BackfillNews[]): Promise<void> {
  return sendChanges(
    tx,
    byShard(
      news,
      ({ id }) => jobIdOfBackfill(id),
      (some) => ({ type: "backfill", news: some }),
    ),
  );
}

/** Says that a dependent job has been given a run, once for each backfill named. */
export function reportQueued(tx: Session, ids: string[]): Promise<void> {
  return report(
    tx,
    ids.map((id) => ({ id, downstream: 1 })),
  );
}

export function reportEnded(tx: Session, finished: OpenRun[]): Promise<void> {
  const news: BackfillNews[] = [];
  for (const { row, detail } of finished) {
    if (!detail?.backfill) continue;
    const { backfill: id, origin, part } = detail;
    const ending = row.state === "succeeded" ? "succeeded" : isFailure(row.state) ? "failed" : "cancelled";
    if (origin === "backfill") news.push({ id, ended: { run: fireOfRun(row.id), ending, parts: part?.total ?? 1 } });
    else if (!part?.index) news.push({ id, downstream: -1 });
  }
  return report(tx, news);
}

const worse = (a: Ending, b: Ending): Ending => (ENDINGS.indexOf(a) > ENDINGS.indexOf(b) ? a : b);

function count(progress: BackfillProgress, { ended, downstream = 0 }: BackfillNews): void {
  progress.downstream = Math.max(0, progress.downstream + downstream);
  // A run that is retried by hand ends a second time, and is no longer open here.
  const open = ended && progress.open[ended.run];
  if (!open) return;
  open.worst = worse(open.worst, ended.ending);
  if (++open.parts < ended.parts) return;
  progress[open.worst]++;
  delete progress.open[ended.run];
}

async function nextRuns(
  tx: Session,
  row: BackfillRow,
  progress: BackfillProgress,
  job: JobRow,
  feeding: Feeding,
): Promise<OpenRunRow[]> {
  const half = Math.floor(feeding.capacityOf(job.pool) / 2);
  const window = definitionOf(job)?.overlap === "allow" ? Math.max(1, Math.min(MOST_AT_ONCE, half)) : 1;
  const room = window - Object.keys(progress.open).length;
  if (room <= 0 || progress.fed === row.total || progress.downstream >= MOST_DOWNSTREAM) return [];

  const { rate, triggers } = planOf(row);
  const page = await tx.one<{ slots: string }>(sql`SELECT slots FROM {backfill_pages}
    WHERE backfill_id = ${row.id} AND page = ${Math.floor(progress.fed / INSTANTS_PER_PAGE)}`);
  const first = progress.fed % INSTANTS_PER_PAGE;
  return (JSON.parse(page?.slots ?? "") as Slot[]).slice(first, first + room).map(([instant, index]) => {
    const { name, number, data } = triggers[index]!;
    const id = `${runIdPrefix(job.id, instant)}${number.toString(36)}-b${row.id.slice(-16)}`;
    const startAt = Math.max(feeding.now, progress.nextAt);
    progress.nextAt = startAt + 1000 / rate;
    progress.open[id] = { parts: 0, worst: "succeeded" };
    progress.reached = instant;
    progress.fed++;
    const detail = { origin: "backfill", backfill: row.id, data, notBefore: Math.ceil(startAt) } as const;
    return pendingRun(id, subjectOf(job, name), instant, detail);
  });
}

async function advance(tx: Session, row: BackfillRow, news: BackfillNews[], feeding: Feeding): Promise<OpenRunRow[]> {
  const progress = progressOf(row);
  for (const each of news) count(progress, each);
  let fresh: OpenRunRow[] = [];
  if (row.state === "running") {
    const job = await tx.one<JobRow>(sql`SELECT * FROM {jobs} WHERE id = ${jobIdOfBackfill(row.id)}`);
    const deleted = !job?.definition || job.created_at > row.created_at;
    if (!deleted) fresh = await nextRuns(tx, row, progress, job, feeding);
    const done = progress.fed === row.total && Object.keys(progress.open).length === 0;
    if (deleted || done) {
      row.state = deleted ? "cancelled" : "completed";
      row.finished_at = feeding.now;
      await tx.delete(backfillPages, [row.id]);
    }
  }
  row.progress = JSON.stringify(progress);
  return fresh;
}

export async function feedBackfills(tx: Session, news: BackfillNews[], feeding: Feeding): Promise<void> {
  const byId = new Map<string, BackfillNews[]>();
  for (const each of news) if (!byId.get(each.id)?.push(each)) byId.set(each.id, [each]);
  // The lock orders this against a cancel, which must see every run that has been queued.
  const rows = await tx.allAmong<BackfillRow>(
    "id",
    [...byId.keys()],
    (among) => sql`SELECT * FROM {backfills} t ${tx.dialect.byPrimaryKey} WHERE id ${among} ${tx.dialect.forUpdate}`,
  );
  const fresh: OpenRunRow[] = [];
  for (const row of rows) {
    try {
      fresh.push(...(await advance(tx, row, byId.get(row.id)!, feeding)));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      feeding.onDamage(row.id, error);
    }
  }
  await tx.update(backfills, rows, { set: ["state", "progress", "finished_at"] });
  await enqueue(tx, fresh, feeding.now);
}
