/**
 * How pending runs reach their shard's owner from anywhere else. One-offs, runs by hand, dependents, backfills and
 * retries by hand all come this way: a row among the open runs, and a change row that names it.
 */
import { CarillonError } from "../model/errors.js";
import { mapPaced } from "../runtime/pacer.js";
import { noticePendingRuns, noticeRuns, type Signal } from "../store/changes.js";
import { cancelBackfillsOfJobs } from "../store/runs/backfills.js";
import { deleteFinishedRuns } from "../store/runs/history.js";
import { claimKeys, type KeyClaim, setKeyExpiries } from "../store/runs/keys.js";
import { flagCancelled, flagRunsOfDeletedJobs, insertOpenRuns, WAKE_AT_ADOPTION } from "../store/runs/open.js";
import { readVerdicts } from "../store/runs/verdicts.js";
import { type Session, slices } from "../store/session.js";
import type { FinishedRunRow } from "../store/tables.js";
import { writeInSlices } from "../store/write-in-slices.js";
import { reopenChildren } from "./children.js";
import { addDetail, recordOf, reopenRun, rowToSave, type RunRecord } from "./lifecycle.js";

/** Gives each key that is free to the first of these runs that has it, and resolves to the holder of every key. */
function claimKeysOf(tx: Session, runs: RunRecord[], now: number): Promise<Map<string, KeyClaim>> {
  const claims = new Map<string, KeyClaim>();
  for (const { row, detail } of runs) {
    const hash = detail?.key?.hash;
    if (hash && !claims.has(hash)) claims.set(hash, { hash, run_id: row.id, task: row.task });
  }
  return claimKeys(tx, [...claims.values()], now);
}

async function storeSome(tx: Session, runs: RunRecord[], now: number, anyHolder: boolean): Promise<string[]> {
  const holders = await claimKeysOf(tx, runs, now);
  const ids = runs.map(({ row, detail }) => {
    if (!detail?.key) return row.id;
    const { run_id: id, task } = holders.get(detail.key.hash)!;
    if (anyHolder || task === null || task === row.task) return id;
    throw new CarillonError(
      "conflict",
      `the key ${JSON.stringify(detail.key.text)} is held by a run of the task "${task}" (${id}); a group's tasks share its keys, so put the task's name in the key`,
    );
  });
  await insertOpenRuns(
    tx,
    runs.filter(({ row }, i) => ids[i] === row.id).map((run) => run.row),
  );
  return ids;
}

/**
 * Stores new runs, except those whose key is taken, and resolves to the id that stands for each. A key that a run of
 * another task holds is a `conflict`, unless `anyHolder` is set: that run would not do this one's work.
 */
export async function submitRuns(
  tx: Session,
  runs: RunRecord[],
  now: number,
  { anyHolder = false } = {},
): Promise<string[]> {
  const rows = await mapPaced(runs, rowToSave);
  const ids: Promise<string[]>[] = [];
  await Promise.all([
    // News of a run that turns out to be a duplicate does no harm, and sending it now saves a trip to the database.
    noticePendingRuns(tx, rows),
    writeInSlices(runs, (some) => (ids[ids.length] = storeSome(tx, some, now, anyHolder))),
  ]);
  return (await Promise.all(ids)).flat();
}

/** Gives dependents the upstream results that they lacked, if those can be had now. Resolves to the runs that lack none. */
async function withUpstreamResults(tx: Session, runs: RunRecord[]): Promise<RunRecord[]> {
  const verdictOn = await readVerdicts(
    tx,
    runs.flatMap(({ row, detail }) => detail?.lacksResults?.map(([, id]): Signal => [id, row.scheduled_at]) ?? []),
  );
  return runs.filter((run) => {
    const { lacksResults, upstream } = run.detail ?? {};
    if (!lacksResults) return true;
    const found = lacksResults.map(([name, id]) => ({ name, ...verdictOn(id, run.row.scheduled_at) }));
    if (found.some(({ state, resultCut }) => state !== "succeeded" || resultCut)) return false;
    const results = Object.fromEntries(found.map(({ name, result }) => [name, result]));
    addDetail(run, { upstream: { ...upstream, ...results }, lacksResults: undefined });
    return true;
  });
}

/**
 * Moves finished runs, whose rows the transaction has locked, back among the pending ones, and resolves to them. It
 * passes over a dependent that would have to run without an upstream result.
 */
export async function resubmitRuns(tx: Session, rows: FinishedRunRow[], now: number): Promise<RunRecord[]> {
  const runs = await withUpstreamResults(tx, rows.map(recordOf));
  for (const run of runs) reopenRun(run, now);
  await reopenChildren(tx, runs, now);
  const keys = runs.flatMap(({ row, detail }) =>
    detail?.key ? { hash: detail.key.hash, run_id: row.id, expires_at: null } : [],
  );
  await deleteFinishedRuns(
    tx,
    runs.map(({ row }) => row.id),
  );
  await setKeyExpiries(tx, keys);
  // A key's row is gone if a cancel has freed it, or if retention has swept since it expired.
  await claimKeysOf(tx, runs, now);
  const pending = runs.map(rowToSave);
  await Promise.all([insertOpenRuns(tx, pending), noticePendingRuns(tx, pending)]);
  return runs;
}

/** Flags unfinished runs for their owner to stop. One that has not started now never will. Resolves to the number found. */
export async function requestCancel(tx: Session, ids: string[], force = false): Promise<number> {
  const found = await flagCancelled(tx, ids, force);
  if (found > 0)
    await noticeRuns(
      tx,
      ids.map((id) => [id, WAKE_AT_ADOPTION]),
    );
  return found;
}

/** Cancels the backfills and pending runs of jobs that are being deleted, and any further attempt of their running runs. */
export async function cancelRunsOfDeletedJobs(tx: Session, jobIds: number[], now: number): Promise<void> {
  if (jobIds.length === 0) return;
  // First, so that a run which a backfill is queuing at this moment is found below.
  await cancelBackfillsOfJobs(tx, jobIds, now);
  const ids = await flagRunsOfDeletedJobs(tx, jobIds);
  for (const some of slices(ids))
    await noticeRuns(
      tx,
      some.map((id) => [id, WAKE_AT_ADOPTION]),
    );
}
