/** Stores the steps of many attempts in one transaction, each only if its attempt is still its run's present one. */
import type { Reply, SomeRuns, StepWrite } from "../../link/questions.js";
import { CarillonError } from "../../model/errors.js";
import { readStepRun } from "../../model/one-off.js";
import { childRowOf } from "../../runs/children.js";
import { addDetail, type RunRecord } from "../../runs/lifecycle.js";
import { createOneOff } from "../../runs/one-off.js";
import { submitOneOffs } from "../../runs/replace.js";
import { mapPaced } from "../../runtime/pacer.js";
import type { TaskLimits } from "../../store/limits/tasks.js";
import { GAVE_RESULT, saveChildren } from "../../store/runs/children.js";
import {
  insertSteps,
  lockStepOwners,
  readStepHeads,
  type StepHead,
  type StepOwner,
  updateSteps,
} from "../../store/runs/steps.js";
import type { Session } from "../../store/session.js";
import type { StepRow } from "../../store/tables.js";

export interface AttemptWrite {
  id: string;
  fence: number;
  write: StepWrite;
}

/** Runs that a step is about to make, with the step as it will then stand. */
interface Making {
  head: StepHead;
  from: number;
  runs: RunRecord[];
}

function newStepRow({ id, write }: AttemptWrite, now: number): StepRow {
  const { step, name, op: kind } = write;
  const counts = { task: null, total: 0, made: 0, ended: 0, failed: 0 };
  const row = { run_id: id, step, name, kind, started_at: now, finished_at: null, ...counts, size: 0, content: null };
  if (write.op === "sleep") return { ...row, finished_at: now + write.delay };
  if (write.op !== "run") return { ...row, task: write.task, total: write.total };
  const content = JSON.stringify(write.value) ?? null;
  return { ...row, started_at: now - write.ranFor, finished_at: now, size: content?.length ?? 0, content };
}

/** Brings `head` forward, unless these runs are stored already. */
async function planRuns(
  owner: StepOwner,
  head: StepHead,
  write: SomeRuns,
  now: number,
  taskLimits: TaskLimits,
): Promise<Making | undefined> {
  const { op, step, name, task, from, trace } = write;
  if (from < head.made || head.finished_at !== null) return undefined;
  if (from > head.made || op !== head.kind || task !== head.task || write.total !== head.total)
    throw new CarillonError("invalid", "these runs do not follow on those that the step has made");
  const runs = await mapPaced(write.runs, (given, i) => {
    const oneOff = readStepRun(op, { executor: owner.pool, ...given }, from + i);
    const run = createOneOff(task, { ...oneOff, group: owner.job_group }, from + i, { now, trace, taskLimits });
    if (op === "call") addDetail(run, { parent: { id: owner.id, step, name, index: from + i } });
    return run;
  });
  head.made += runs.length;
  if (op === "schedule") head.ended = head.made;
  if (head.ended === head.total) head.finished_at = now;
  return { head, from, runs };
}

async function makeRuns(tx: Session, makings: Making[], now: number): Promise<void> {
  const ids = await submitOneOffs(
    tx,
    makings.flatMap(({ runs }) => runs),
    now,
  );
  let taken = 0;
  const rows = makings.flatMap(({ head, from, runs }) =>
    runs.map(({ row }, i) => {
      const [link, id] = [{ id: head.run_id, step: head.step, index: from + i }, ids[taken++]!];
      if (head.kind === "call") return childRowOf(link, id);
      return childRowOf(link, id, GAVE_RESULT, { id, duplicate: id !== row.id });
    }),
  );
  const heads = [...new Set(makings.map(({ head }) => head))];
  const isWaiting = (head: StepHead): boolean => head.kind === "call" && head.total > 0;
  await Promise.all([
    saveChildren(tx, rows),
    // The other columns of a call are its owner's, which may be counting its earlier children right now.
    updateSteps(tx, heads.filter(isWaiting), ["made"]),
    updateSteps(
      tx,
      heads.filter((head) => !isWaiting(head)),
      ["made", "ended", "finished_at"],
    ),
  ]);
}

/** Gives a reply to each write, or undefined for one whose run is being written by another, and that must be tried again. */
export async function writeSteps(
  tx: Session,
  writes: AttemptWrite[],
  now: number,
  taskLimits: TaskLimits,
): Promise<(Reply | undefined)[]> {
  const { locked, busy } = await lockStepOwners(tx, [...new Set(writes.map(({ id }) => id))]);
  const isPresent = ({ id, fence }: AttemptWrite): boolean => locked.get(id)?.fence === fence;
  const accepted = writes.filter(isPresent);
  const makers = new Set(accepted.filter(({ write }) => "runs" in write).map(({ id }) => id));
  const [, stored] = await Promise.all([
    insertSteps(
      tx,
      accepted.map((each) => newStepRow(each, now)),
    ),
    readStepHeads(tx, [...makers]),
  ]);
  const heads = new Map(stored.map((head) => [`${head.run_id} ${head.step}`, head]));

  const makings: Making[] = [];
  const replies: (Reply | undefined)[] = [];
  for (const each of writes) {
    const { id, write } = each;
    if (!isPresent(each)) {
      replies.push(busy.has(id) ? undefined : { superseded: true });
    } else if ("runs" in write) {
      const head = heads.get(`${id} ${write.step}`);
      if (!head) throw new CarillonError("invalid", "that number is another step's");
      const making = await planRuns(locked.get(id)!, head, write, now, taskLimits);
      if (making) makings.push(making);
      replies.push({ finished: head.finished_at !== null });
    } else {
      replies.push({ finished: write.op === "run" });
    }
  }
  if (makings.length > 0) await makeRuns(tx, makings, now);
  return replies;
}
