/** The operations that put definitions: a few jobs, or all that a source has. */
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { invalidInput } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { groupsNamedBy } from "../../model/groups-named.js";
import { jobSchema } from "../../model/job.js";
import { type JobsFile, jobsFileSchema } from "../../model/jobs-file.js";
import { LIMITS } from "../../model/limits.js";
import { isoTime, timeSchema } from "../../model/run.js";
import type { InTransaction } from "../../model/transaction.js";
import type { StoredJob } from "../../store/jobs/definitions.js";
import { keyText } from "../../store/jobs/rows.js";
import type { TriggerRow } from "../../store/tables.js";
import { requireAllGroups } from "../calls/access.js";
import { inBulk, namesIn } from "../calls/bulk-input.js";
import { gatheredWrites } from "../calls/gather.js";
import { operation } from "../calls/operation.js";
import { AUDITED_SINGLY } from "../definitions/audit-entries.js";
import { hasDependencies } from "../definitions/dependencies.js";
import { type JobPlan, OUTCOMES } from "../definitions/plan-job.js";
import { type DefinitionsRequest, putGuards } from "../definitions/request.js";
import { previewDefinitions, writeAndView } from "../definitions/write.js";
import { calendarOutcomeOf, calendarOutcomeSchema } from "./calendars.js";
import { type GivenJob, withTaskNames } from "./task-value.js";
import type { Job } from "./view.js";

const outcomeSchema = z.object({
  group: z.string(),
  name: z.string(),
  outcome: z.enum(OUTCOMES),
  reason: z.string().optional().describe("Why the stored job was kept"),
});

export type PutOutcome = z.output<typeof outcomeSchema>;

export interface PutOptions extends InTransaction {
  /** Leave alone any job that exists. */
  ifAbsent?: boolean;
  /** Take a job over, even if a file or a task's declaration put it. */
  force?: boolean;
  /** For one job: refuse with a `conflict` unless this is its `status.version`, or 0 if it must not exist. */
  ifVersion?: number;
}

function outcomeOf({ row, outcome, reason }: JobPlan): PutOutcome {
  return { group: row.job_group, name: row.name, outcome, ...(reason && { reason }) };
}

/**
 * Writes puts of one job each, from one actor and with the same options, together. A batch is small enough to audit job
 * by job.
 */
const putOne = gatheredWrites(AUDITED_SINGLY, async (context, requests: DefinitionsRequest[]) => {
  const given = requests.flatMap((request) => [...request.jobs!]);
  // In one order everywhere, so that two batches wait for each other and do not deadlock.
  const jobs = given.toSorted((a, b) => (keyText(a) < keyText(b) ? -1 : 1));
  const plan = await writeAndView(context, { ...requests[0]!, jobs }, outcomeOf);
  return given.map((job) => plan.jobs[jobs.indexOf(job)]!);
});

function withoutStatus(job: GivenJob | Job): GivenJob {
  if (typeof job !== "object" || job === null || !("status" in job)) return job;
  const { status: _status, ...definition } = job;
  return definition;
}

export const putJobs = operation({
  summary: "Create or update jobs, all or none. An unchanged definition changes nothing.",
  role: "operator",
  route: "PUT /jobs",
  input: z.strictObject({
    jobs: inBulk(z.array(jobSchema).max(LIMITS.bulk)),
    ifAbsent: z.boolean().default(false).describe("Leaves a job that already exists as it is"),
    ...putGuards,
  }),
  output: z.array(outcomeSchema),
  scope: ({ jobs }) => namesIn(jobs, groupsNamedBy),
  pools: ({ jobs }) => namesIn(jobs, (job) => [job.executor]),
  takesTransaction: true,
  args: async (jobs: GivenJob | GivenJob[], options?: PutOptions) => ({
    jobs: await withTaskNames([jobs].flat().map(withoutStatus)),
    ...options,
  }),
  result: (outcomes, jobs, _options?) => (Array.isArray(jobs) ? outcomes : outcomes[0]!),
  async handler({ jobs, ifAbsent, force, ifVersion }, context) {
    if (ifVersion !== undefined && jobs.length !== 1)
      throw invalidInput([{ path: ["ifVersion"], message: "goes only with a put of one job" }]);
    const request: DefinitionsRequest = { jobs, ifAbsent, ifVersion, onConflict: force ? "force" : "refuse" };
    if (jobs.length === 1 && ifVersion === undefined && ![...jobs].some(hasDependencies))
      return [await putOne(context, `${ifAbsent} ${force}`, request)];
    return (await writeAndView(context, request, outcomeOf)).jobs;
  },
});

export const changeSchema = outcomeSchema.extend({
  fields: z.array(z.string()).optional().describe("The keys that an update changes"),
  nextBefore: timeSchema.nullable().optional(),
  nextAfter: timeSchema.nullable().optional(),
});

function nextOf(rows: TriggerRow[]): string | null {
  const next = Math.min(...rows.map((row) => row.next_at ?? Infinity));
  return next === Infinity ? null : isoTime(next);
}

export function changeOf(plan: JobPlan): z.output<typeof changeSchema> {
  const { before, after, oldTriggers, triggers } = plan;
  const keys = plan.outcome === "updated" ? (Object.keys({ ...before, ...after }) as (keyof StoredJob)[]) : undefined;
  return Object.assign(
    outcomeOf(plan),
    keys && { fields: keys.filter((key) => !isDeepStrictEqual(before?.[key], after?.[key])) },
    triggers && { nextBefore: nextOf(oldTriggers!), nextAfter: nextOf(triggers.rows) },
  );
}

const applyOptions = {
  source: nameSchema.describe("The owner of these jobs"),
  prune: z.boolean().default(false).describe("Delete this source's other jobs"),
  dryRun: z.boolean().default(false).describe("Says what would happen, and changes nothing"),
  force: z.boolean().default(false).describe("Take over jobs and calendars that another source, or a hand, put"),
  keepOthers: z.boolean().default(false).describe("Leave those alone and apply the rest"),
};

export type ApplyOptions = Partial<z.input<z.ZodObject<typeof applyOptions>>>;

export const applyJobs = operation({
  summary: "Make a source's jobs and calendars match these, all or none.",
  role: "operator",
  route: "POST /apply",
  input: jobsFileSchema.extend({ jobs: inBulk(jobsFileSchema.shape.jobs), ...applyOptions }),
  output: z.object({
    jobs: z.array(changeSchema),
    replanned: z.array(changeSchema).describe("Other jobs that use a calendar which changes"),
    calendars: z.array(calendarOutcomeSchema),
  }),
  scope: ({ jobs }) => namesIn(jobs, groupsNamedBy),
  pools: ({ jobs }) => namesIn(jobs, (job) => [job.executor]),
  args: (file: JobsFile, options?: ApplyOptions) => ({
    jobs: file.jobs,
    calendars: file.calendars,
    ...options,
    source: options?.source ?? file.source!,
  }),
  async handler({ jobs, calendars, source, prune, dryRun, force, keepOthers }, context) {
    if (Object.keys(calendars).length > 0) requireAllGroups(context.actor, "putting a calendar");
    const onConflict = force ? "force" : keepOthers ? "keep" : "refuse";
    const request: DefinitionsRequest = { jobs, calendars, source, prune, onConflict };
    const plan = await (dryRun ? previewDefinitions : writeAndView)(context, request, changeOf);
    return { jobs: plan.jobs, replanned: plan.replanned, calendars: plan.calendarPlans.map(calendarOutcomeOf) };
  },
});
