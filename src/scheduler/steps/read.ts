/** Reads a run's steps, and its children's results, for its attempt. */
import type { ChildFailure, Reply, StoredStep } from "../../link/questions.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import type { StepKind } from "../../model/step.js";
import { type ChildKey, readChildContents, readChildHeads } from "../../store/runs/children.js";
import { findStep, measureSteps, readSteps } from "../../store/runs/steps.js";
import type { Session } from "../../store/session.js";
import type { StepRow } from "../../store/tables.js";

/** The most results in one answer, and the characters after which no further one is added. */
const RESULTS_PER_ANSWER = 5000;
const TEXT_PER_ANSWER = 1_000_000;

/** A damaged value throws, and so fails the run: going on without it would give a wrong result. */
const valueIn = ({ content }: { content: string | null }): Json | undefined =>
  content === null ? undefined : (JSON.parse(content) as Json);

function describeStep(row: StepRow, now: number): StoredStep {
  const { step, name, kind, finished_at: end, task, total, made } = row;
  const finishedAt = end === null || (kind === "sleep" && end > now) ? undefined : end;
  const runs = task === null ? undefined : { task, total, made };
  return { step, name, kind: kind as StepKind, finishedAt, value: valueIn(row), ...runs };
}

export async function listSteps(session: Session, runId: string, now: number): Promise<Reply> {
  const size = (await measureSteps(session, [runId])).get(runId)?.size ?? 0;
  if (size > LIMITS.stepValues) return { error: `the run's steps hold more than ${LIMITS.stepValues} bytes` };
  return { steps: (await readSteps(session, runId, LIMITS.stepValue)).map((row) => describeStep(row, now)) };
}

async function readFailure(session: Session, key: ChildKey, count: number): Promise<Reply> {
  const [child] = await readChildHeads(session, { ...key, ordinal: 0 }, 1, "failed");
  const [stored] = child ? await readChildContents(session, { ...key, ordinal: child.ordinal }, 1) : [];
  // It has been retried by hand just now.
  if (!child || stored?.ending !== child.ending) return {};
  const error = valueIn(stored) as ChildFailure["error"];
  return { failure: { id: child.child_id, index: child.ordinal, ending: child.ending!, error, count } };
}

/** The next page of results, from the child that `key` names. */
export async function readResults(session: Session, key: ChildKey): Promise<Reply> {
  const step = await findStep(session, key.run_id, key.step);
  if (!step || step.finished_at === null) return {};
  if (step.failed > 0) return readFailure(session, key, step.failed);
  let text = 0;
  const heads = await readChildHeads(session, key, RESULTS_PER_ANSWER);
  const count = heads.findIndex(({ size }) => (text += size) > TEXT_PER_ANSWER) + 1 || heads.length;
  return { results: (await readChildContents(session, key, count)).map((row) => ({ value: valueIn(row) })) };
}
