/** Reads a run's steps, and its children's results, for its attempt. */
import type { ChildFailure, Reply, StoredStep } from "../../link/questions.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import type { StepKind } from "../../model/step.js";
import {
  type ChildKey,
  GAVE_RESULT,
  measureChildren,
  readChildContents,
  readChildHeads,
  readChildrenOfSteps,
} from "../../store/runs/children.js";
import { findStep, measureSteps, readSteps } from "../../store/runs/steps.js";
import type { Session } from "../../store/session.js";
import type { ChildRow, StepRow } from "../../store/tables.js";

/** The most results in one answer, and the characters after which no further one is added. */
const RESULTS_PER_ANSWER = 5000;
const TEXT_PER_ANSWER = 1_000_000;

type Outcome = Pick<Reply, "results" | "failure">;

/** A damaged value throws, and so fails the run: going on without it would give a wrong result. */
const valueIn = ({ content }: { content: string | null }): Json | undefined =>
  content === null ? undefined : (JSON.parse(content) as Json);

function describeStep(row: StepRow, now: number): StoredStep {
  const { step, name, kind, finished_at: end, task, total, made } = row;
  const finishedAt = end === null || (kind === "sleep" && end > now) ? undefined : end;
  const runs = task === null ? undefined : { task, total, made };
  return { step, name, kind: kind as StepKind, finishedAt, value: valueIn(row), ...runs };
}

/** Each of these in turn, if it fits what those before it have left of `room`. */
function thoseThatFit<T>(items: T[], sizeOf: (item: T) => number, room: number): T[] {
  return items.filter((item) => {
    const fits = sizeOf(item) <= room;
    if (fits) room -= sizeOf(item);
    return fits;
  });
}

function failureOf(child: Pick<ChildRow, "child_id" | "ordinal" | "ending" | "content">, count: number): ChildFailure {
  const error = valueIn(child) as ChildFailure["error"];
  return { id: child.child_id, index: child.ordinal, ending: child.ending!, error, count };
}

/** Empty if a child has been retried by hand since the step's row was read. */
function outcomeOf({ failed }: StepRow, children: ChildRow[]): Outcome {
  if (failed === 0) return { results: children.map((child) => ({ value: valueIn(child) })) };
  const failures = children.filter(({ ending }) => ending !== GAVE_RESULT);
  const isAsCounted = failures.length === failed && failures.every(({ ending }) => ending !== null);
  return isAsCounted ? { failure: failureOf(failures[0]!, failed) } : {};
}

/**
 * By step, as many outcomes as one answer may have. A task is called again after each wait, so one that had to ask for each
 * earlier step's would ask a number of questions that grows with the square of its steps.
 */
async function readSmallOutcomes(session: Session, runId: string, rows: StepRow[]): Promise<Map<number, Outcome>> {
  const complete = rows.filter((row) => row.total > 0 && row.finished_at !== null);
  const few = thoseThatFit(complete, ({ total }) => total, RESULTS_PER_ANSWER).map(({ step }) => step);
  const sizes = few.length > 0 ? await measureChildren(session, runId, few) : [];
  const small = thoseThatFit(sizes, ({ size }) => size, TEXT_PER_ANSWER).map(({ step }) => step);
  const children = new Map(small.map((step): [number, ChildRow[]] => [step, []]));
  for (const child of small.length > 0 ? await readChildrenOfSteps(session, runId, small) : [])
    children.get(child.step)!.push(child);
  const read = complete.filter(({ step }) => children.has(step));
  return new Map(read.map((row) => [row.step, outcomeOf(row, children.get(row.step)!)]));
}

export async function listSteps(session: Session, runId: string, now: number): Promise<Reply> {
  const size = (await measureSteps(session, [runId])).get(runId)?.size ?? 0;
  if (size > LIMITS.stepValues) return { error: `the run's steps hold more than ${LIMITS.stepValues} bytes` };
  const rows = await readSteps(session, runId, LIMITS.stepValue);
  const outcomes = await readSmallOutcomes(session, runId, rows);
  return { steps: rows.map((row) => ({ ...describeStep(row, now), ...outcomes.get(row.step) })) };
}

async function readFailure(session: Session, key: ChildKey, count: number): Promise<Reply> {
  const [child] = await readChildHeads(session, { ...key, ordinal: 0 }, 1, "failed");
  const [stored] = child ? await readChildContents(session, { ...key, ordinal: child.ordinal }, 1) : [];
  // It has been retried by hand just now.
  if (!child || stored?.ending !== child.ending) return {};
  return { failure: failureOf({ ...child, ...stored }, count) };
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
