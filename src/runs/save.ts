/**
 * Stores runs whose state has changed. Every way in which a run can end comes through `saveRuns`, whether a task's
 * result, a policy, an edit or a pause ended it. So none can miss its history, counters, dependents, alerts or events.
 */
import { fireOfRun, jobIdOfRun } from "../model/ids.js";
import { isFailure } from "../model/run.js";
import { type BackfillNews, sendBackfillNews, sendUpstreamSignals, type Signal } from "../store/changes.js";
import { readDependents } from "../store/jobs/dependencies.js";
import { addToCounters } from "../store/runs/counters.js";
import { insertFinishedRuns, updateFinishedRuns } from "../store/runs/history.js";
import { setKeyExpiries } from "../store/runs/keys.js";
import { appendToLogs } from "../store/runs/logs.js";
import { deleteOpenRuns, insertOpenRuns, updateOpenRuns } from "../store/runs/open.js";
import type { Session } from "../store/session.js";
import { reportSteps } from "./children.js";
import { isFinished, rowToSave, type RunRecord } from "./lifecycle.js";
import type { RunObserver, SavedRuns } from "./observer.js";
import { counterRowsOf } from "./tally.js";

export interface RunRecorder {
  /** Names the rows of `counters` that it adds to. Writers that must not wait for each other need different names. */
  name: string;
  observers: readonly RunObserver[];
}

function extendKeys(tx: Session, ended: RunRecord[]): Promise<unknown> {
  const keys = ended
    .filter((run) => run.detail?.key)
    .map(({ row, detail }) => ({
      hash: detail!.key!.hash,
      run_id: row.id,
      expires_at: row.finished_at + detail!.key!.ttl,
    }));
  return setKeyExpiries(tx, keys);
}

/** Tells the owner of each dependent job to look at the instant again. */
async function signalDependents(tx: Session, ended: RunRecord[]): Promise<void> {
  const unknown = ended.filter(({ job, row }) => !job && row.job_name !== null).map(({ row }) => jobIdOfRun(row.id));
  const stored = unknown.length > 0 ? await readDependents(tx, [...new Set(unknown)]) : undefined;
  const signals: Signal[] = [];
  for (const { job, row } of ended) {
    for (const id of job?.dependents ?? stored?.get(jobIdOfRun(row.id)) ?? []) signals.push([id, row.scheduled_at]);
  }
  await sendUpstreamSignals(tx, signals);
}

function reportToBackfills(tx: Session, ended: RunRecord[]): Promise<void> {
  const news: BackfillNews[] = [];
  for (const { row, detail, storedIn } of ended) {
    if (!detail?.backfill) continue;
    const { backfill: id, origin, part } = detail;
    const ending = row.state === "succeeded" ? "succeeded" : isFailure(row.state) ? "failed" : "cancelled";
    if (origin === "backfill") news.push({ id, ended: { run: fireOfRun(row.id), ending, parts: part?.total ?? 1 } });
    // A dependent's run that ended without ever being queued was never counted as being downstream.
    else if (!part?.index && storedIn === "open") news.push({ id, downstream: -1 });
  }
  return sendBackfillNews(tx, news);
}

/** The statements go out together, and their number does not grow with the runs, except that each log over its limit adds one. */
export async function saveRuns(
  tx: Session,
  runs: readonly RunRecord[],
  { name, observers }: RunRecorder,
  now: number,
): Promise<void> {
  if (runs.length === 0) return;
  const saved: SavedRuns = { open: [], ended: [], corrected: [], now };
  for (const run of runs)
    saved[run.storedIn === "history" ? "corrected" : isFinished(run) ? "ended" : "open"].push(run);
  const { open, ended, corrected } = saved;
  const wasOpen = (run: RunRecord): boolean => run.storedIn === "open";

  tx.afterCommit(() => observers.forEach((observer) => observer.saved?.(saved)));
  await Promise.all([
    // First, because a call that replaces a run locks its key and then its row. In the other order the two would deadlock.
    extendKeys(tx, ended),
    insertOpenRuns(tx, open.filter((run) => !wasOpen(run)).map(rowToSave)),
    updateOpenRuns(tx, open.filter((run) => wasOpen(run) && !run.onlyLogIsNew).map(rowToSave)),
    deleteOpenRuns(
      tx,
      ended.filter(wasOpen).map((run) => run.row.id),
    ),
    insertFinishedRuns(tx, ended.map(rowToSave)),
    updateFinishedRuns(tx, corrected.map(rowToSave)),
    appendToLogs(
      tx,
      runs.filter((run) => run.newLog).flatMap((run) => run.newLog!),
    ),
    addToCounters(tx, counterRowsOf([...ended, ...corrected], name, now)),
    signalDependents(tx, [...ended, ...corrected]),
    reportToBackfills(tx, ended),
    reportSteps(tx, saved),
    ...observers.flatMap((observer) => observer.saving?.(tx, saved) ?? []),
  ]);
}
