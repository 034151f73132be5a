/**
 * How a parent learns of its children's ends. The transaction that ends a child copies its result to the parent's step,
 * and sends a count to the owner of the parent's shard. So children that end together never wait for one row.
 */
import { UNTIL_WOKEN } from "../model/lane.js";
import { hasFinished } from "../model/run.js";
import { sendStepNews, type StepNews } from "../store/changes.js";
import { readRuns } from "../store/runs/by-id.js";
import { GAVE_RESULT, readChildContents, saveChildren } from "../store/runs/children.js";
import { type ParentLink, parseDetail, type RunDetail, type RunRow } from "../store/runs/record.js";
import { readStepHeads, type StepHead, updateSteps } from "../store/runs/steps.js";
import type { Session } from "../store/session.js";
import type { ChildRow } from "../store/tables.js";
import { addDetail, type RunRecord } from "./lifecycle.js";
import type { SavedRuns } from "./observer.js";

type CorrectedChild = NonNullable<StepNews["corrected"]>;

export function childRowOf(
  { id: run_id, step, index: ordinal }: Omit<ParentLink, "name">,
  child_id: string,
  ending: string | null = null,
  value?: unknown,
): ChildRow {
  const content = JSON.stringify(value) ?? null;
  return { run_id, step, ordinal, child_id, ending, size: content?.length ?? 0, content };
}

function endedChildRow(row: Pick<RunRow, "id" | "state">, { parent, result, resultCut, error }: RunDetail): ChildRow {
  if (row.state === "succeeded" && !resultCut) return childRowOf(parent!, row.id, GAVE_RESULT, result);
  const cause = error && { name: error.name, message: error.message };
  return childRowOf(parent!, row.id, resultCut ? "cut" : row.state, cause);
}

function countByStep(children: ChildRow[]): StepNews[] {
  const counts = new Map<string, Required<Pick<StepNews, "run" | "step" | "ended" | "failed">>>();
  for (const { run_id: run, step, ending } of children) {
    const count = counts.get(`${run} ${step}`) ?? { run, step, ended: 0, failed: 0 };
    counts.set(`${run} ${step}`, count);
    count.ended++;
    if (ending !== GAVE_RESULT) count.failed++;
  }
  return [...counts.values()];
}

/** Sends the news of children that have ended, of parents that have begun to wait, and of parents that were cancelled. */
export function reportSteps(tx: Session, { open, ended, corrected }: SavedRuns): Promise<unknown> | undefined {
  const children: ChildRow[] = [];
  const news: StepNews[] = [];
  for (const { row, detail } of open)
    if (detail?.notBefore === UNTIL_WOKEN && row.state === "pending") news.push({ run: row.id });
  for (const { row, detail } of ended) {
    if (detail?.parent && !detail.parent.isSettled) children.push(endedChildRow(row, detail));
    // One that was told to stop may have ended otherwise, as when its executor died.
    if (detail?.hasSteps && (row.state === "cancelled" || detail.stop === "cancelled"))
      news.push({ run: row.id, cancelFrom: 0 });
  }
  for (const { row, detail } of corrected) {
    const parent = detail?.parent;
    if (parent) news.push({ run: parent.id, step: parent.step, corrected: { id: row.id, index: parent.index } });
  }
  if (children.length + news.length === 0) return undefined;
  return Promise.all([saveChildren(tx, children), sendStepNews(tx, [...countByStep(children), ...news])]);
}

/**
 * Replaces the copy of a child's loss with how it really ended. A parent that may have read the loss and gone on keeps it,
 * so that each call of its task is given the same. Resolves to whether the copy has changed. `head` must be locked.
 */
async function correctChild(tx: Session, head: StepHead, { id, index }: CorrectedChild): Promise<boolean> {
  const [[stored], rows] = await Promise.all([
    readChildContents(tx, { ...head, ordinal: index }, 1),
    readRuns(tx, [head.run_id, id]),
  ]);
  const [parent, child] = [head.run_id, id].map((wanted) => rows.find((row) => row.id === wanted));
  if (stored?.ending !== "lost" || !parent || !child || !hasFinished(child)) return false;
  if (head.finished_at !== null && (!hasFinished(parent) || parent.state === "succeeded")) return false;
  const copy = endedChildRow(child, parseDetail(child.detail!));
  await saveChildren(tx, [copy]);
  if (copy.ending === GAVE_RESULT) head.failed--;
  return true;
}

/** Adds the counts in `news` to their steps. Resolves to the steps of each run that the news names and that has any. */
export async function applyCounts(tx: Session, news: StepNews[], now: number): Promise<Map<string, StepHead[]>> {
  const byRun = new Map<string, StepHead[]>();
  for (const head of await readStepHeads(tx, [...new Set(news.map(({ run }) => run))], { lock: true }))
    if (!byRun.get(head.run_id)?.push(head)) byRun.set(head.run_id, [head]);
  const changed = new Set<StepHead>();
  const headOf = ({ run, step }: StepNews): StepHead | undefined => byRun.get(run)?.find((head) => head.step === step);
  for (const each of news) {
    const head = each.corrected && headOf(each);
    if (head && (await correctChild(tx, head, each.corrected!))) changed.add(head);
  }
  for (const each of news) {
    const { ended, failed = 0 } = each;
    const head = ended && headOf(each);
    if (!head) continue;
    head.ended += ended;
    head.failed += failed;
    head.finished_at = head.ended >= head.total ? now : null;
    changed.add(head);
  }
  await updateSteps(tx, [...changed], ["ended", "failed", "finished_at"]);
  return byRun;
}

/**
 * For runs that are being retried by hand. A child that had failed is waited for again. One that had given its result
 * is not, since its parent may have gone on with that.
 */
export async function reopenChildren(tx: Session, runs: RunRecord[], now: number): Promise<void> {
  const children = runs.filter(({ detail }) => detail?.parent && !detail.parent.isSettled);
  // First, so that no late result corrects a copy after it has been read here.
  await readStepHeads(tx, [...new Set(children.map(({ detail }) => detail!.parent!.id))], { lock: true });
  const reopened = await Promise.all(
    children.map(async (run) => {
      const parent = run.detail!.parent!;
      const row = childRowOf(parent, run.row.id);
      const [stored] = await readChildContents(tx, row, 1);
      if (stored?.ending && stored.ending !== GAVE_RESULT) return [row];
      addDetail(run, { parent: { ...parent, isSettled: true } });
      return [];
    }),
  );
  const rows = reopened.flat();
  await saveChildren(tx, rows);
  await applyCounts(
    tx,
    rows.map(({ run_id: run, step }) => ({ run, step, ended: -1, failed: -1 })),
    now,
  );
}
