import { jobIdOfRun, shardOf } from "../model/ids.js";
import { LIMITS } from "../model/limits.js";
import type { FinishedState } from "../model/run.js";
import { noticeRuns } from "../store/changes.js";
import { parseDetail, pastAttemptOf, type RunDetail } from "../store/runs/record.js";
import type { Session } from "../store/session.js";
import { type FinishedRunRow, type OpenRunRow, openRuns, runKeys, runs } from "../store/tables.js";

/** The same run, pending again, with its last attempt moved among the earlier ones. */
function reopened({ finished_at: finishedAt, ...row }: FinishedRunRow, now: number): OpenRunRow {
  const { error, earlier = [], ...old } = parseDetail(row.detail);
  const last = row.executor ? [pastAttemptOf(row, row.state as FinishedState, finishedAt, error)] : [];
  const ended = { reason: undefined, stop: undefined, progress: undefined, result: undefined, resultCut: undefined };
  const detail: RunDetail = {
    ...old,
    ...ended,
    earlier: [...earlier, ...last].slice(-LIMITS.attemptsKept),
    notBefore: now,
  };
  const blank = { state: "pending", started_at: null, executor: null, fence: null, cancelled: 0 };
  return { ...row, ...blank, detail: JSON.stringify(detail), shard: shardOf(jobIdOfRun(row.id)), wake_at: now };
}

/** Moves finished runs, whose rows the transaction has locked, back among the pending ones. */
export async function reopenRuns(tx: Session, rows: FinishedRunRow[], now: number): Promise<OpenRunRow[]> {
  const pending = rows.map((row) => reopened(row, now));
  await tx.delete(
    runs,
    rows.map((row) => row.id),
  );
  await tx.insert(openRuns, pending);
  const keys = rows.flatMap((row) => {
    const { key } = parseDetail(row.detail);
    return key ? [{ hash: key.hash, run_id: row.id, expires_at: null }] : [];
  });
  await tx.update(runKeys, keys, { set: ["expires_at"], expect: ["run_id"] });
  await noticeRuns(
    tx,
    pending.map((run) => [run.id, run.wake_at]),
  );
  return pending;
}
