import { z } from "zod";
import { invalidInput } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { LIMITS } from "../../model/limits.js";
import { type OneOff, oneOffSchema } from "../../model/one-off.js";
import { scheduledSchema } from "../../model/run.js";
import { findDataIssues, nameOfTask, type TaskRef } from "../../model/task-ref.js";
import type { RunRecord } from "../../runs/lifecycle.js";
import { createOneOff } from "../../runs/one-off.js";
import { currentTrace } from "../../runtime/trace.js";
import { knownTaskLimits } from "../../store/limits/known-tasks.js";
import { inBulk, namesIn } from "../calls/bulk-input.js";
import { gatheredWrites } from "../calls/gather.js";
import { APPLICATION, operation } from "../calls/operation.js";
import { storeOneOffs } from "./store-one-offs.js";

async function checkData(task: TaskRef, runs: OneOff[]): Promise<void> {
  if (typeof task === "string" || !task?.schema) return;
  for (const [i, run] of runs.entries()) {
    const issues = await findDataIssues(task, run?.data, ["runs", i, "data"]);
    if (issues.length > 0) throw invalidInput(issues);
  }
}

const storeOne = gatheredWrites(200, storeOneOffs);

export const scheduleRuns = operation({
  summary: "Schedule one-off runs of a task, all or none.",
  role: "operator",
  route: "POST /runs",
  input: z.strictObject({ task: nameSchema, runs: inBulk(z.array(oneOffSchema).max(LIMITS.bulk)) }),
  output: z.array(scheduledSchema),
  scope: ({ runs }) => namesIn(runs, (run) => [run.group]),
  pools: ({ runs }) => namesIn(runs, (run) => [run.executor]),
  takesTransaction: true,
  async args(task: TaskRef, runs: OneOff | OneOff[] = {}, options?: object) {
    const list = [runs].flat();
    await checkData(task, list);
    return { task: nameOfTask(task), runs: list, ...options };
  },
  result: (scheduled, _task, given?, _options?) => (Array.isArray(given) ? scheduled : scheduled[0]!),
  async handler({ task, runs }, context) {
    // A caller's transaction may hold the whole store, which another connection could then not read.
    const taskLimits = await knownTaskLimits(context.db, runs.length, !context.transaction);
    const moment = { now: context.now(), trace: currentTrace(), taskLimits };
    function* create(): Generator<RunRecord> {
      let index = 0;
      for (const run of runs) yield createOneOff(task, run, index++, moment);
    }
    if (runs.length !== 1) return (await storeOneOffs(context, [{ task, runs: create }]))[0]!;
    // Made now, so that a fault in it does not fail the calls whose transaction it shares.
    const made = [...create()];
    return storeOne(context, String(context.actor === APPLICATION), { task, runs: () => made });
  },
});
