import { z } from "zod";
import { instantSchema, jobKeySchema } from "../../model/fields.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { atField } from "../../model/validate.js";
import { type Edge, readDependenciesOfJobs, readNeighbourIds } from "../../store/jobs/dependencies.js";
import { type JobIdentity, keyOf, readJobIdentities, requireJob } from "../../store/jobs/rows.js";
import { parseInstant } from "../../time/index.js";
import { mayTouch } from "../calls/access.js";
import { type Context, operation } from "../calls/operation.js";
import { readMarks, type RunMark, runMarkSchema } from "../runs/marks.js";
import { type JobRef, keyFrom, ownGroup } from "./ref.js";

const MAX_STEPS = 100;
const INSTANTS_OFFERED = 20;
/** Enough for the parts of a broadcast. */
const RUNS_PER_STEP = 50;

/** The jobs that are joined to `start`, nearest first. The search stops at groups that the actor may not see. */
async function findConnected(
  { db, actor }: Context,
  start: JobIdentity,
): Promise<{ steps: JobIdentity[]; edges: Edge[]; cut: boolean }> {
  const steps = [start];
  const seen = new Set([start.id]);
  let cut = false;
  for (let frontier = [start.id]; frontier.length > 0 && !cut;) {
    const neighbours = await readNeighbourIds(db, frontier, MAX_STEPS ** 2);
    const fresh = neighbours.filter((id) => !seen.has(id));
    for (const id of fresh) seen.add(id);
    const rows = await readJobIdentities(db, fresh);
    const visible = rows.filter((row) => mayTouch(actor, row.job_group));
    const taken = visible.slice(0, MAX_STEPS - steps.length);
    cut = taken.length < visible.length;
    steps.push(...taken);
    frontier = taken.map((row) => row.id);
  }
  const ids = steps.map((step) => step.id);
  const edges = await readDependenciesOfJobs(db, ids);
  return { steps, edges: edges.filter((edge) => ids.includes(edge.upstream_id)), cut };
}

export const jobGraph = operation({
  summary: "Give the jobs that are joined to this one by dependencies, with each one's runs for one instant.",
  role: "viewer",
  route: "GET /jobs/:group/:name/graph",
  input: jobKeySchema.extend({ at: instantSchema.optional().describe("The latest of `instants` if left out") }),
  output: z.object({
    at: timeSchema.nullable(),
    instants: z.array(timeSchema).describe("Those of the first steps' recent runs, latest first"),
    steps: z.array(
      z.object({
        group: z.string(),
        name: z.string(),
        after: z.array(z.int()).describe("The places in `steps` of the jobs that it depends on"),
        runs: z.array(runMarkSchema),
      }),
    ),
    cut: z.boolean().describe(`Only the nearest ${MAX_STEPS} steps are given`),
  }),
  scope: ownGroup,
  args: (job: JobRef, options?: { at?: Date | string }) => ({ ...keyFrom(job), ...options }),
  async handler({ at, ...key }, context) {
    const { db } = context;
    const { steps, edges, cut } = await findConnected(context, await requireJob(db, key));
    const ids = steps.map((step) => step.id);
    const roots = ids.filter((id) => !edges.some((edge) => edge.job_id === id));
    const recent = await readMarks(db, { jobIds: roots, limit: INSTANTS_OFFERED });
    const instants = [...new Set([...recent.values()].flat().map((run) => run.scheduledAt))].sort().reverse();

    const chosen = at ?? instants[0];
    const instant = chosen === undefined ? undefined : atField(["at"], () => parseInstant(chosen));
    const marks =
      instant === undefined
        ? new Map<number, RunMark[]>()
        : await readMarks(db, { jobIds: ids, instant, limit: RUNS_PER_STEP });
    return {
      at: isoTime(instant),
      instants: instants.slice(0, INSTANTS_OFFERED),
      steps: steps.map((step) => ({
        ...keyOf(step),
        after: edges
          .filter((edge) => edge.job_id === step.id)
          .map((edge) => ids.indexOf(edge.upstream_id))
          .sort((a, b) => a - b),
        runs: marks.get(step.id) ?? [],
      })),
      cut,
    };
  },
});
