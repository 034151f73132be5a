/** A run's steps, and the runs that they have made. */
import { z } from "zod";
import { CarillonError } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { parseStored } from "../../model/json.js";
import { hasFinished, isoTime, runSchema } from "../../model/run.js";
import { type RunStep, type StepKind, stepSchema } from "../../model/step.js";
import { readRuns } from "../../store/runs/by-id.js";
import { CHILD_FILTERS, readChildHeads } from "../../store/runs/children.js";
import { type RunRow, viewRun } from "../../store/runs/record.js";
import { readStepHeads, readSteps } from "../../store/runs/steps.js";
import type { StepRow } from "../../store/tables.js";
import { operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { oneRun, requireRun } from "./require-run.js";

/** Characters. A page reads a run's steps every second, so it is spared the larger values. */
const LARGEST_VALUE_SHOWN = 4096;

function stateOf({ kind, finished_at: end, failed }: StepRow, run: RunRow, now: number): RunStep["state"] {
  if (end !== null && (kind !== "sleep" || end <= (run.finished_at ?? now))) return failed > 0 ? "failed" : "succeeded";
  return hasFinished(run) ? "abandoned" : "waiting";
}

function viewStep(row: StepRow, run: RunRow, now: number): RunStep {
  const { name, kind, task, total, ended, failed, content, size } = row;
  return {
    name,
    kind: kind as StepKind,
    state: stateOf(row, run, now),
    startedAt: isoTime(row.started_at),
    finishedAt: isoTime(row.finished_at),
    ...(content !== null && { value: parseStored(content) }),
    ...(size > 0 && { valueSize: size }),
    ...(task !== null && { children: { task, total, ended, failed } }),
  };
}

export const listSteps = operation({
  summary: "List a run's steps, in the order in which they began. A `run` step is listed once it has succeeded.",
  role: "viewer",
  route: "GET /runs/:id/steps",
  ...oneRun,
  output: z.array(stepSchema),
  async handler({ id }, { db, actor, now }) {
    const run = await requireRun(db, actor, id);
    return (await readSteps(db, id, LARGEST_VALUE_SHOWN)).map((row) => viewStep(row, run, now()));
  },
});

const childrenInput = oneRun.input.extend({
  step: nameSchema.describe("The step's name"),
  only: z.enum(CHILD_FILTERS).optional().describe("Of a call: those that have not ended, or that gave no result"),
  ...pageFields,
});

const childSchema = z.object({
  index: z.int(),
  id: z.string(),
  run: runSchema.nullable().describe("Null once it has left history"),
});

export const listChildren = operation({
  summary: "List the runs that one step has made, in order.",
  role: "viewer",
  route: "GET /runs/:id/children",
  ...oneRun,
  input: childrenInput,
  output: pageSchema(childSchema),
  args: (run: string | { id: string }, options: Omit<z.input<typeof childrenInput>, "id">) => ({
    ...oneRun.args(run),
    ...options,
  }),
  async handler({ id, step: name, only, limit, cursor }, { db, actor }) {
    await requireRun(db, actor, id);
    const step = (await readStepHeads(db, [id])).find((each) => each.name === name && each.task !== null);
    if (!step)
      throw new CarillonError("not-found", `the run ${id} has no step ${JSON.stringify(name)} that makes runs`);
    const ordinal = readCursor(cursor, z.int32()) ?? 0;
    const heads = await readChildHeads(db, { ...step, ordinal }, limit + 1, only);
    const [page, next] = cutPage(heads, limit, (child) => child.ordinal + 1);
    const rows = await readRuns(
      db,
      page.map((child) => child.child_id),
    );
    const runs = new Map(rows.map((row) => [row.id, viewRun(row)]));
    const items = page.map(({ ordinal: index, child_id: child }) => ({
      index,
      id: child,
      run: runs.get(child) ?? null,
    }));
    return { items, cursor: next };
  },
});
