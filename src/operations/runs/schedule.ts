import { z } from "zod";
import { invalidInput } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { LIMITS } from "../../model/limits.js";
import { type OneOff, oneOffSchema } from "../../model/one-off.js";
import { type Scheduled, scheduledSchema } from "../../model/run.js";
import { findDataIssues, nameOfTask, type TaskRef } from "../../model/task-ref.js";
import type { RunRecord } from "../../runs/lifecycle.js";
import { createOneOff } from "../../runs/one-off.js";
import { submitOneOffs } from "../../runs/replace.js";
import { mapPaced } from "../../runtime/pacer.js";
import { currentTrace } from "../../runtime/trace.js";
import { knownTaskLimits } from "../../store/limits/known-tasks.js";
import { byGroup } from "../calls/access.js";
import { inBulk } from "../calls/bulk-input.js";
import { gatheredWrites } from "../calls/gather.js";
import { APPLICATION, type AuditEntry, type Context, operation } from "../calls/operation.js";

async function checkData(task: TaskRef, runs: OneOff[]): Promise<void> {
  if (typeof task === "string" || !task?.schema) return;
  for (const [i, run] of runs.entries()) {
    const issues = await findDataIssues(task, run?.data, ["runs", i, "data"]);
    if (issues.length > 0) throw invalidInput(issues);
  }
}

const hashOf = (run: RunRecord): string => run.detail?.key?.hash ?? "";

/** Stores the runs of one actor's calls in one transaction, and gives each call's outcomes. */
async function store(context: Context, calls: RunRecord[][]): Promise<Scheduled[][]> {
  // Keys are claimed in one order everywhere, so that two callers wait for each other and do not deadlock.
  const all = calls.flat().sort((a, b) => (hashOf(a) < hashOf(b) ? -1 : Number(hashOf(a) > hashOf(b))));
  // The application's own calls are not audited: they are its ordinary traffic, and each run is a record already.
  const audited = context.actor === APPLICATION ? [] : calls;
  const describe = (holders: Map<RunRecord, string>): AuditEntry[] =>
    audited
      .flatMap((runs) =>
        byGroup(
          runs.filter((run) => run.replaces ?? !holders.has(run)),
          ({ row }) => row.job_group,
        ),
      )
      .map(([group, some]) => ({ group, target: some[0]!.row.task, detail: { runs: some.length } }));

  const holders = await context.write(
    async (tx) => {
      const taken = new Map<RunRecord, string>();
      const ids = await submitOneOffs(tx, all, context.now());
      for (const [i, run] of all.entries()) if (ids[i] !== run.row.id) taken.set(run, ids[i]!);
      return taken;
    },
    describe,
    () => all.reduce((first, run) => Math.min(first, run.dueAt), Infinity),
  );
  return calls.map((runs) => runs.map((run) => ({ id: holders.get(run) ?? run.row.id, duplicate: holders.has(run) })));
}

const storeOne = gatheredWrites(200, store);

export const scheduleRuns = operation({
  summary: "Schedule one-off runs of a task, all or none.",
  role: "operator",
  route: "POST /runs",
  input: z.strictObject({ task: nameSchema, runs: inBulk(z.array(oneOffSchema).max(LIMITS.bulk)) }),
  output: z.array(scheduledSchema),
  scope: ({ runs }) => runs.map((run) => run.group),
  pools: ({ runs }) => runs.map((run) => run.executor),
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
    const newRuns = await mapPaced(runs, (run, i) => createOneOff(task, run, i, moment));
    if (runs.length === 1) return storeOne(context, String(context.actor === APPLICATION), newRuns);
    return (await store(context, [newRuns]))[0]!;
  },
});
