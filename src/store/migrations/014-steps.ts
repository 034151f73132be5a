/** The steps of runs, and the runs that those steps make. */
import type { Session } from "../session.js";
import { table } from "../table.js";
import { createTable } from "./steps.js";

/** An older release would not tell a parent that its children have ended, and would leave steps behind their runs. */
export const breaking = true;

/**
 * `finished_at` is in the future for a sleep that is not over, and null for a call whose children have not all ended. Of
 * the `total` runs of `task` that a step makes, `made` are stored, `ended` have ended, and `failed` gave no result.
 * `size` is the length of `content`, which is the value of a `run` step.
 */
export const runSteps = table({
  name: "run_steps",
  columns: {
    run_id: "id",
    step: "int",
    name: "name",
    kind: "id",
    started_at: "bigint",
    finished_at: "bigint?",
    task: "name?",
    total: "int",
    made: "int",
    ended: "int",
    failed: "int",
    size: "int",
    content: "text?",
  },
  key: ["run_id", "step"],
});

/** `content` is a copy of the child's result or error, as the parent may need it after the child has left history. */
export const stepChildren = table({
  name: "step_children",
  columns: { run_id: "id", step: "int", ordinal: "int", child_id: "id", ending: "id?", size: "int", content: "text?" },
  key: ["run_id", "step", "ordinal"],
});

export async function apply(tx: Session): Promise<void> {
  await createTable(tx, runSteps);
  await createTable(tx, stepChildren);
}
