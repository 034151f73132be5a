import { z } from "zod";
import { instantSchema, nameSchema } from "../../model/fields.js";
import { isRunId } from "../../model/ids.js";
import { RUN_STATES, runSchema, type RunState } from "../../model/run.js";
import { atField } from "../../model/validate.js";
import { findJob } from "../../store/jobs/rows.js";
import {
  listAllRuns,
  type PageOfRuns,
  listRunsOfJob,
  type RunListing,
  placeOf,
  readPageOfRuns,
} from "../../store/runs/listing.js";
import { viewRun } from "../../store/runs/record.js";
import { parseEnd, parseInstant } from "../../time/instant.js";
import { findZone } from "../../time/zone-names.js";
import { visibleGroups } from "../calls/access.js";
import { operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";
import { jobMeantBy } from "../jobs/by-label.js";
import { type JobRef, keyFrom } from "../jobs/ref.js";

const listInput = z.strictObject({
  job: nameSchema.optional().describe("Its name, or `group/name`"),
  group: nameSchema.optional().describe("With `job`, the default group if left out"),
  state: z.array(z.enum(RUN_STATES)).min(1).optional().describe("Only those in one of these states"),
  task: nameSchema.optional().describe("Its name, or `group/task` as one-off runs are shown"),
  pool: nameSchema.optional().describe("Only those in this pool"),
  from: instantSchema.optional().describe("The earliest time of the kind that `by` names; UTC unless it has an offset"),
  to: instantSchema.optional().describe("The latest. A date alone takes in that whole day"),
  by: z
    .enum(["scheduled", "finished"])
    .optional()
    .describe("If left out: `scheduled` for one job's runs and for unfinished ones, and otherwise `finished`"),
  ...pageFields,
});

export type RunFilter = Omit<z.input<typeof listInput>, "job" | "state"> & {
  job?: JobRef;
  state?: RunState | RunState[];
};

const placeSchema = z.object({
  id: z.string().refine(isRunId),
  wake: z.int().optional(),
  finished: z.int().optional(),
});

export const listRuns = operation({
  summary:
    "List runs. One job's come latest instant first. Otherwise unfinished runs come first, then the others by when they finished.",
  role: "viewer",
  route: "GET /runs",
  input: listInput,
  output: pageSchema(runSchema),
  scope: "handler",
  args({ job, state, ...rest }: RunFilter = {}) {
    const key = job === undefined ? undefined : keyFrom(job);
    return { ...rest, group: key?.group ?? rest.group, job: key?.name, state: state && [state].flat() };
  },
  async handler(input, context) {
    const { job, task, pool, by, limit } = input;
    const key = job === undefined ? undefined : await jobMeantBy(context, job, input.group);
    const from = input.from === undefined ? undefined : atField(["from"], () => parseInstant(input.from!));
    const to = input.to === undefined ? undefined : atField(["to"], () => parseEnd(input.to!, findZone(undefined)));
    const search: RunListing = {
      groups: visibleGroups(context.actor, key?.group ?? input.group),
      task,
      pool,
      states: input.state ?? RUN_STATES,
      from,
      to,
      by,
      after: readCursor(input.cursor, placeSchema),
      limit,
    };
    let page: PageOfRuns = { rows: [], length: 0 };
    if (!key) {
      page = await readPageOfRuns(search, (part) => listAllRuns(context.db, part));
    } else {
      const found = await findJob(context.db, key);
      if (found) page = await readPageOfRuns(search, (part) => listRunsOfJob(context.db, found.id, part));
    }
    const [rows, cursor] = cutPage(page.rows, page.length, placeOf);
    return { items: rows.map((row) => viewRun(row)), cursor };
  },
});
