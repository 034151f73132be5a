/**
 * Feeds backfills. There is no loop: the commit that ends a backfill's run also leaves a change row, and the
 * transaction that consumes the row counts the run and queues the next. So each instant is queued once whatever
 * crashes, and a scheduler without a backfill does nothing.
 */
import { runIdPrefix } from "../../../model/ids.js";
import { createRun, type RunRecord, subjectOfJob } from "../../../runs/lifecycle.js";
import { submitRuns } from "../../../runs/submit.js";
import type { BackfillNews } from "../../../store/changes.js";
import { definitionOf } from "../../../store/jobs/definitions.js";
import { readLiveJobs } from "../../../store/jobs/rows.js";
import {
  type BackfillProgress,
  type BackfillRow,
  deleteBackfillPages,
  type Ending,
  ENDINGS,
  INSTANTS_PER_PAGE,
  jobIdOfBackfill,
  lockBackfills,
  planOf,
  progressOf,
  readBackfillPage,
  saveBackfillProgress,
} from "../../../store/runs/backfills.js";
import type { Session } from "../../../store/session.js";
import type { JobRow } from "../../../store/tables.js";

/** The most runs at once, where the job allows overlap; never more than half of what its pool can run. */
const MOST_AT_ONCE = 10;
/** It waits while dependent jobs have this many of its runs unfinished, so that it goes at the slowest step's pace. */
const MOST_DOWNSTREAM = 10;

export interface FeedOptions {
  now: number;
  capacityOf(pool: string): number;
  /** Told of a backfill whose rows are damaged. It is passed over, and harms no other work. */
  onDamage(id: string, error: unknown): void;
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
  options: FeedOptions,
): Promise<RunRecord[]> {
  const half = Math.floor(options.capacityOf(job.pool) / 2);
  const window = definitionOf(job)?.overlap === "allow" ? Math.max(1, Math.min(MOST_AT_ONCE, half)) : 1;
  const room = window - Object.keys(progress.open).length;
  if (room <= 0 || progress.fed === row.total || progress.downstream >= MOST_DOWNSTREAM) return [];

  const { rate, triggers } = planOf(row);
  const slots = await readBackfillPage(tx, row.id, Math.floor(progress.fed / INSTANTS_PER_PAGE));
  const first = progress.fed % INSTANTS_PER_PAGE;
  return slots.slice(first, first + room).map(([instant, index]) => {
    const { name, number, data } = triggers[index]!;
    const id = `${runIdPrefix(job.id, instant)}${number.toString(36)}-b${row.id.slice(-16)}`;
    const startAt = Math.max(options.now, progress.nextAt);
    progress.nextAt = startAt + 1000 / rate;
    progress.open[id] = { parts: 0, worst: "succeeded" };
    progress.reached = instant;
    progress.fed++;
    const detail = { origin: "backfill", backfill: row.id, data, notBefore: Math.ceil(startAt) } as const;
    return createRun(id, subjectOfJob(job, name), instant, detail);
  });
}

async function advance(
  tx: Session,
  row: BackfillRow,
  news: BackfillNews[],
  options: FeedOptions,
): Promise<RunRecord[]> {
  const progress = progressOf(row);
  for (const each of news) count(progress, each);
  let fresh: RunRecord[] = [];
  if (row.state === "running") {
    const [job] = await readLiveJobs(tx, [jobIdOfBackfill(row.id)]);
    if (job) fresh = await nextRuns(tx, row, progress, job, options);
    const done = progress.fed === row.total && Object.keys(progress.open).length === 0;
    if (!job || done) {
      row.state = job ? "completed" : "cancelled";
      row.finished_at = options.now;
      await deleteBackfillPages(tx, row.id);
    }
  }
  row.progress = JSON.stringify(progress);
  return fresh;
}

export async function feedBackfills(tx: Session, news: BackfillNews[], options: FeedOptions): Promise<void> {
  const byId = new Map<string, BackfillNews[]>();
  for (const each of news) if (!byId.get(each.id)?.push(each)) byId.set(each.id, [each]);
  // The lock orders this against a cancel, which must see every run that has been queued.
  const rows = await lockBackfills(tx, [...byId.keys()]);
  const fresh: RunRecord[] = [];
  for (const row of rows) {
    try {
      fresh.push(...(await advance(tx, row, byId.get(row.id)!, options)));
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      options.onDamage(row.id, error);
    }
  }
  await saveBackfillProgress(tx, rows);
  await submitRuns(tx, fresh, options.now);
}
