/**
 * How a parent learns of its children's ends. The transaction that ends a child copies its result to the parent's step,
 * and sends a count to the owner of the parent's shard. So children that end together never wait for one row.
 */
import { UNTIL_WOKEN } from "../model/lane.js";
import { sendStepNews, type StepNews } from "../store/changes.js";
import { GAVE_RESULT, readChildContents, saveChildren } from "../store/runs/children.js";
import type { ParentLink } from "../store/runs/record.js";
import { readStepHeads, type StepHead, updateSteps } from "../store/runs/steps.js";
import type { Session } from "../store/session.js";
import type { ChildRow } from "../store/tables.js";
import { addDetail, type RunRecord } from "./lifecycle.js";
import type { SavedRuns } from "./observer.js";

export function childRowOf(
  { id: run_id, step, index: ordinal }: Omit<ParentLink, "name">,
  child_id: string,
  ending: string | null = null,
  value?: unknown,
): ChildRow {
  const content = JSON.stringify(value) ?? null;
  return { run_id, step, ordinal, child_id, ending, size: content?.length ?? 0, content };
}

function endedChildRow({ row, detail }: RunRecord): ChildRow {
  const { parent, result, resultCut, error } = detail!;
  if (row.state === "succeeded" && !resultCut) return childRowOf(parent!, row.id, GAVE_RESULT, result);
  const cause = error && { name: error.name, message: error.message };
  return childRowOf(parent!, row.id, resultCut ? "cut" : row.state, cause);
}

function countByStep(children: ChildRow[]): StepNews[] {
  const counts = new Map<string, Required<Omit<StepNews, "cancelFrom">>>();
  for (const { run_id: run, step, ending } of children) {
    const count = counts.get(`${run} ${step}`) ?? { run, step, ended: 0, failed: 0 };
    counts.set(`${run} ${step}`, count);
    count.ended++;
    if (ending !== GAVE_RESULT) count.failed++;
  }
  return [...counts.values()];
}

/** Sends the news of children that have ended, of parents that have begun to wait, and of parents that were cancelled. */
export function reportSteps(tx: Session, { open, ended }: SavedRuns): Promise<unknown> | undefined {
  const children: ChildRow[] = [];
  const news: StepNews[] = [];
  for (const { row, detail } of open)
    if (detail?.notBefore === UNTIL_WOKEN && row.state === "pending") news.push({ run: row.id });
  for (const run of ended) {
    const { row, detail } = run;
    if (detail?.parent && !detail.parent.isSettled) children.push(endedChildRow(run));
    if (detail?.hasSteps && row.state === "cancelled") news.push({ run: row.id, cancelFrom: 0 });
  }
  if (children.length + news.length === 0) return undefined;
  return Promise.all([saveChildren(tx, children), sendStepNews(tx, [...countByStep(children), ...news])]);
}

/** Adds the counts in `news` to their steps. Resolves to the steps of each run that the news names and that has any. */
export async function applyCounts(tx: Session, news: StepNews[], now: number): Promise<Map<string, StepHead[]>> {
  const byRun = new Map<string, StepHead[]>();
  for (const head of await readStepHeads(tx, [...new Set(news.map(({ run }) => run))], { lock: true }))
    if (!byRun.get(head.run_id)?.push(head)) byRun.set(head.run_id, [head]);
  const changed = new Set<StepHead>();
  for (const { run, step, ended, failed = 0 } of news) {
    const head = ended && byRun.get(run)?.find((each) => each.step === step);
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
