/** One-off work: a task, its data and a time, with no job. */
import { z } from "zod";
import { invalidInput } from "../../model/errors.js";
import {
  dataSchema,
  DEFAULT_GROUP,
  durationSchema,
  instantSchema,
  nameSchema,
  prioritySchema,
} from "../../model/fields.js";
import { hashText, SHARDS, uniqueRunId } from "../../model/ids.js";
import { runPolicyFields } from "../../model/job.js";
import type { Json } from "../../model/json.js";
import { LIMITS } from "../../model/limits.js";
import type { RunId } from "../../model/run.js";
import { type DataField, findDataIssues, nameOfTask, type TaskRef } from "../../model/task-ref.js";
import { atField } from "../../model/validate.js";
import { createRun, type RunRecord } from "../../runs/lifecycle.js";
import { submitRuns } from "../../runs/submit.js";
import { mapPaced } from "../../runtime/pacer.js";
import { currentTrace } from "../../runtime/trace.js";
import { hashKey } from "../../store/runs/keys.js";
import { parseDuration } from "../../time/duration.js";
import { parseInstant } from "../../time/index.js";
import { byGroup } from "../calls/access.js";
import { inBulk } from "../calls/bulk-input.js";
import { gatheredWrites } from "../calls/gather.js";
import { APPLICATION, type AuditEntry, type Context, operation } from "../calls/operation.js";

const oneOffSchema = z
  .strictObject({
    at: instantSchema.optional().describe("Now if left out; UTC unless it has an offset"),
    in: durationSchema.optional().describe("Instead of `at`: this long from now"),
    data: dataSchema.optional(),
    key: nameSchema.optional().describe("While a run of this group holds the key, scheduling it again does nothing"),
    keyTtl: durationSchema.default("24h").describe("How long the key outlives the run"),
    group: nameSchema.default(DEFAULT_GROUP),
    priority: prioritySchema.optional(),
    ...runPolicyFields,
  })
  .refine((run) => run.at === undefined || run.in === undefined, "give either at or in, not both");

export type OneOff<Data = unknown> = Omit<z.input<typeof oneOffSchema>, "data"> & DataField<Data>;

const scheduledSchema = z.object({
  id: z.string(),
  duplicate: z.boolean().describe("The key was taken, and `id` is the run that holds it"),
});

export type Scheduled<Result = Json> = Omit<z.output<typeof scheduledSchema>, "id"> & { id: RunId<Result> };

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
          runs.filter((run) => !holders.has(run)),
          ({ row }) => row.job_group,
        ),
      )
      .map(([group, some]) => ({ group, target: some[0]!.row.task, detail: { runs: some.length } }));

  const holders = await context.write(
    async (tx) => {
      const taken = new Map<RunRecord, string>();
      const ids = await submitRuns(tx, all, context.now());
      for (const [i, run] of all.entries()) if (ids[i] !== run.row.id) taken.set(run, ids[i]!);
      return taken;
    },
    describe,
    () => all.reduce((first, run) => Math.min(first, run.dueAt), Infinity),
  );
  return calls.map((runs) => runs.map((run) => ({ id: holders.get(run) ?? run.row.id, duplicate: holders.has(run) })));
}

const storeOne = gatheredWrites(200, store);

/** Runs with no key go to the shards in turn. */
let nextShard = Math.floor(Math.random() * SHARDS);

export const scheduleRuns = operation({
  summary: "Schedule one-off runs of a task, all or none.",
  role: "operator",
  route: "POST /runs",
  input: z.strictObject({ task: nameSchema, runs: inBulk(z.array(oneOffSchema).max(LIMITS.bulk)) }),
  output: z.array(scheduledSchema),
  scope: ({ runs }) => runs.map((run) => run.group),
  pools: ({ runs }) => runs.map((run) => run.executor),
  takesTransaction: true,
  async args(task: TaskRef, given: OneOff | OneOff[] = {}, options?: object) {
    const runs = [given].flat();
    await checkData(task, runs);
    return { task: nameOfTask(task), runs, ...options };
  },
  result: (scheduled, _task, given?, _options?) => (Array.isArray(given) ? scheduled : scheduled[0]!),
  async handler({ task, runs }, context) {
    const now = context.now();
    const trace = currentTrace();
    const newRuns = await mapPaced(
      runs,
      ({ at, in: wait, data, key, keyTtl, group, priority, ...policy }, i): RunRecord => {
        const time =
          at === undefined ? now + parseDuration(wait ?? "0s") : atField(["runs", i, "at"], () => parseInstant(at));
        const held =
          key === undefined ? undefined : { text: key, hash: hashKey(group, key), ttl: parseDuration(keyTtl) };
        const shard = (held ? hashText(held.hash) : nextShard++) % SHARDS;
        const subject = { job_group: group, job_name: null, trigger_name: null, pool: policy.executor, task };
        return createRun(uniqueRunId(shard, time), subject, time, {
          origin: "one-off",
          data,
          policy,
          priority,
          key: held,
          trace,
        });
      },
    );

    if (runs.length === 1) return storeOne(context, String(context.actor === APPLICATION), newRuns);
    return (await store(context, [newRuns]))[0]!;
  },
});
