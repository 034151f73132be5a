/**
 * How pending runs reach their shard's owner from anywhere else. One-offs, runs by hand, dependents, backfills and
 * retries by hand all come this way: a row among the open runs, and a change row that names it.
 */
import { noticeRuns } from "../store/changes.js";
import { deleteFinishedRuns } from "../store/runs/history.js";
import { claimKeys, setKeyExpiries } from "../store/runs/keys.js";
import { flagCancelled, insertOpenRuns, WAKE_AT_ADOPTION } from "../store/runs/open.js";
import type { Session } from "../store/session.js";
import type { FinishedRunRow } from "../store/tables.js";
import { recordOf, reopenRun, rowToSave, type RunRecord } from "./lifecycle.js";

async function storeAndNotify(tx: Session, runs: RunRecord[]): Promise<void> {
  const notices = runs.map(({ row }): [string, number] => [row.id, row.wake_at]);
  await Promise.all([insertOpenRuns(tx, runs.map(rowToSave)), noticeRuns(tx, notices)]);
}

/** Stores new runs, except those whose key is taken. Resolves to the id that stands for each. */
export async function submitRuns(tx: Session, runs: RunRecord[], now: number): Promise<string[]> {
  const wanted = new Map<string, string>();
  for (const { row, detail } of runs)
    if (detail?.key && !wanted.has(detail.key.hash)) wanted.set(detail.key.hash, row.id);
  const holders = await claimKeys(tx, wanted, now);
  const ids = runs.map(({ row, detail }) => (detail?.key ? holders.get(detail.key.hash)! : row.id));
  await storeAndNotify(
    tx,
    runs.filter(({ row }, i) => ids[i] === row.id),
  );
  return ids;
}

/** Moves finished runs, whose rows the transaction has locked, back among the pending ones. */
export async function resubmitRuns(tx: Session, rows: FinishedRunRow[], now: number): Promise<RunRecord[]> {
  const runs = rows.map(recordOf);
  for (const run of runs) reopenRun(run, now);
  const keys = runs.flatMap(({ row, detail }) =>
    detail?.key ? { hash: detail.key.hash, run_id: row.id, expires_at: null } : [],
  );
  await deleteFinishedRuns(
    tx,
    rows.map((row) => row.id),
  );
  await setKeyExpiries(tx, keys);
  await storeAndNotify(tx, runs);
  return runs;
}

/** Flags unfinished runs for their owner to stop. One that has not started now never will. Resolves to the number found. */
export async function requestCancel(tx: Session, ids: string[]): Promise<number> {
  const found = await flagCancelled(tx, ids);
  if (found > 0)
    await noticeRuns(
      tx,
      ids.map((id) => [id, WAKE_AT_ADOPTION]),
    );
  return found;
}
