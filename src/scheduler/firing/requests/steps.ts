/**
 * Acts on news of this node's parents. A run that waits for steps is stored with no time to start, and sends news of
 * itself. So whether it begins to wait before or after its children end, the later of the two finds it here.
 */
import { UNTIL_WOKEN } from "../../../model/lane.js";
import { applyCounts } from "../../../runs/children.js";
import { bringForward, recordOf, rowToSave, type RunRecord } from "../../../runs/lifecycle.js";
import { requestCancel } from "../../../runs/submit.js";
import { noticePendingRuns, noticeRuns, sendStepNews, type StepNews } from "../../../store/changes.js";
import { readChildHeads } from "../../../store/runs/children.js";
import { readOpenRuns, updateOpenRuns, WAKE_AT_ADOPTION } from "../../../store/runs/open.js";
import { deleteSteps, type StepHead } from "../../../store/runs/steps.js";
import type { Session } from "../../../store/session.js";

/** Firing waits for this transaction, so further children are left to the next. */
const CANCELS_AT_ONCE = 2000;

/** When the first of the steps that a run waits for finishes. */
function endOfWait({ row, detail }: RunRecord, steps: StepHead[], now: number): number {
  // It is cancelled, and its owner files it when it comes due.
  if (row.cancelled) return now;
  const ends = new Map(steps.map(({ name, finished_at: end }) => [name, end ?? UNTIL_WOKEN]));
  return Math.min(...detail!.postponed!.steps!.map((name) => ends.get(name) ?? now));
}

/** Only an owner with no batch under way may write these rows. The notices bring the cache up to date. */
async function wakeParents(tx: Session, ids: string[], steps: Map<string, StepHead[]>, now: number): Promise<void> {
  const woken: RunRecord[] = [];
  for (const run of (await readOpenRuns(tx, ids)).map(recordOf)) {
    if (run.row.state !== "pending" || !run.detail?.postponed?.steps) continue;
    if (bringForward(run, endOfWait(run, steps.get(run.row.id) ?? [], now))) woken.push(run);
  }
  const rows = woken.map(rowToSave);
  await Promise.all([
    updateOpenRuns(tx, rows),
    noticePendingRuns(
      tx,
      rows.filter(({ lane }) => lane !== null),
    ),
    noticeRuns(
      tx,
      rows.filter(({ lane }) => lane === null).map(({ id }) => [id, WAKE_AT_ADOPTION]),
    ),
  ]);
}

async function cancelChildren(tx: Session, news: StepNews[], steps: Map<string, StepHead[]>): Promise<void> {
  const ids: string[] = [];
  const left: StepNews[] = [];
  for (const { run, step: only, cancelFrom: ordinal } of news) {
    if (ordinal === undefined) continue;
    for (const { step, kind, finished_at: end } of steps.get(run) ?? []) {
      if (kind !== "call" || end !== null || (only ?? step) !== step) continue;
      const room = CANCELS_AT_ONCE - ids.length;
      const children = room > 0 ? await readChildHeads(tx, { run_id: run, step, ordinal }, room, "unfinished") : [];
      ids.push(...children.map((child) => child.child_id));
      if (children.length === room) left.push({ run, step, cancelFrom: children.at(-1)?.ordinal ?? ordinal });
    }
  }
  await Promise.all([requestCancel(tx, ids), sendStepNews(tx, left)]);
}

export async function followSteps(tx: Session, news: StepNews[], now: number): Promise<void> {
  if (news.length === 0) return;
  const steps = await applyCounts(tx, news, now);
  await wakeParents(tx, [...new Set(news.map(({ run }) => run))], steps, now);
  await cancelChildren(tx, news, steps);
  // A child that outlives its parent's history has just left its result there.
  const gone = news.filter(({ run, ended }) => ended && !steps.has(run));
  await deleteSteps(tx, [...new Set(gone.map(({ run }) => run))]);
}
