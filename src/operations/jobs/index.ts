import { z } from "zod";
import { dataSchema, jobKeySchema, nameSchema } from "../../model/fields.js";
import { uniqueRunId } from "../../model/ids.js";
import { jobsFileSchema } from "../../model/jobs-file.js";
import { runSchema } from "../../model/run.js";
import type { InTransaction } from "../../model/transaction.js";
import { viewRecord } from "../../runs/events.js";
import { createRun, subjectOfJob } from "../../runs/lifecycle.js";
import { submitRuns } from "../../runs/submit.js";
import { mapPaced } from "../../runtime/pacer.js";
import { currentTrace } from "../../runtime/trace.js";
import { readCalendarNames, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames, requireDefinition } from "../../store/jobs/definitions.js";
import { listDefinitions, listJobs } from "../../store/jobs/listing.js";
import { requireJob } from "../../store/jobs/rows.js";
import { visibleGroups } from "../calls/access.js";
import { lookup, operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { writeDefinitions } from "../definitions/write.js";
import { explainJob } from "../explain/index.js";
import { glanceAtJobs } from "./glance.js";
import { jobGraph } from "./graph.js";
import { jobHistory } from "./history.js";
import { markOrphans } from "./orphans.js";
import { pauseJob } from "./pausing.js";
import { previewJob } from "./preview.js";
import { applyJobs, putJobs } from "./put.js";
import { type JobRef, keyFrom, ownGroup, ownPool } from "./ref.js";
import { getJobVersion, restoreJob } from "./versions.js";
import { jobViewSchema, viewJob, viewJobs } from "./view.js";

const oneJob = { input: jobKeySchema, scope: ownGroup, args: (job: JobRef) => keyFrom(job) };

const listInput = z.strictObject({
  group: nameSchema.optional().describe("Only those in this group"),
  search: nameSchema.optional().describe("Part of the name, group or task"),
  pool: nameSchema.optional().describe("Only those in this pool"),
  source: nameSchema.optional().describe("Only those that this source put"),
  paused: z.boolean().optional().describe("Only those that are paused, or only those that are not"),
  ...pageFields,
});

const exportInput = listInput.pick({ group: true, source: true });

export const jobs = {
  glance: glanceAtJobs,
  graph: jobGraph,
  put: putJobs,
  apply: applyJobs,
  explain: explainJob,
  preview: previewJob,
  history: jobHistory,
  getVersion: getJobVersion,
  restore: restoreJob,

  get: lookup({
    summary: "Read a job, with where its triggers stand and its saved state.",
    role: "viewer",
    route: "GET /jobs/:group/:name",
    ...oneJob,
    output: jobViewSchema,
    async handler(key, context) {
      const row = await requireJob(context.db, key);
      const job = await viewJob(context.db, row);
      await markOrphans(context, [row], [job]);
      return job;
    },
  }),

  list: operation({
    summary: "List jobs, by group and name.",
    role: "viewer",
    route: "GET /jobs",
    input: listInput,
    output: pageSchema(jobViewSchema),
    scope: "handler",
    args: (filter?: z.input<typeof listInput>) => ({ ...filter }),
    async handler({ group, limit, cursor, ...filter }, context) {
      const { db, actor } = context;
      const groups = visibleGroups(actor, group);
      const after = readCursor(cursor, z.tuple([nameSchema, nameSchema]));
      const rows = await listJobs(db, { ...filter, groups, after, limit: limit + 1 });
      const [page, next] = cutPage(rows, limit, (row) => [row.job_group, row.name]);
      const items = await viewJobs(db, page);
      await markOrphans(context, page, items);
      return { items, cursor: next };
    },
  }),

  export: operation({
    summary: "Give jobs and the calendars that they use, in the form of a jobs file.",
    role: "viewer",
    route: "GET /export",
    input: exportInput,
    output: jobsFileSchema,
    scope: "handler",
    args: (filter?: z.input<typeof exportInput>) => ({ ...filter }),
    async handler({ group, source }, { db, actor }) {
      const rows = await listDefinitions(db, { groups: visibleGroups(actor, group), source });
      const found = await mapPaced(rows, requireDefinition);
      const names = group || source ? calendarNames(found.flatMap((job) => job.triggers)) : await readCalendarNames(db);
      return { ...(source && { source }), calendars: Object.fromEntries(await readCalendars(db, names)), jobs: found };
    },
  }),

  delete: operation({
    summary: "Delete a job. Its pending runs are cancelled, a running one finishes, and its history stays.",
    role: "operator",
    route: "DELETE /jobs/:group/:name",
    ...oneJob,
    takesTransaction: true,
    args: (job: JobRef, _options?: InTransaction) => keyFrom(job),
    output: z.null(),
    async handler(key, context) {
      await writeDefinitions(context, { onConflict: "force" }, async (tx) => ({
        remove: [await requireJob(tx, key, true)],
      }));
      return null;
    },
  }),

  pause: operation({
    summary: "Stop a job's triggers from firing.",
    role: "operator",
    route: "POST /jobs/:group/:name/pause",
    ...oneJob,
    output: z.null(),
    handler: (key, context) => pauseJob(context, key, true).then(() => null),
  }),

  resume: operation({
    summary: "Lift a job's pause. The misfire policy decides about the instants that passed.",
    role: "operator",
    route: "POST /jobs/:group/:name/resume",
    ...oneJob,
    output: z.null(),
    handler: (key, context) => pauseJob(context, key, false).then(() => null),
  }),

  run: operation({
    summary: "Run a job now, even if it is paused, with `data` merged over its own.",
    role: "operator",
    route: "POST /jobs/:group/:name/run",
    input: jobKeySchema.extend({ data: dataSchema.optional().describe("Merged over the job's data, for this run") }),
    output: runSchema,
    scope: ownGroup,
    pools: ownPool,
    args: (job: JobRef, options?: { data?: unknown }) => ({ ...keyFrom(job), ...options }),
    async handler({ data, ...key }, context) {
      const trace = currentTrace();
      const run = await context.write(async (tx) => {
        // With the job locked, a deletion either comes first or finds this run to cancel.
        const job = await requireJob(tx, key, true);
        const now = context.now();
        const made = createRun(uniqueRunId(job.id, now), subjectOfJob(job), now, { origin: "manual", data, trace });
        await submitRuns(tx, [made], now);
        return made;
      });
      return viewRecord(run);
    },
  }),
};
