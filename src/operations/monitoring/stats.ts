/** Figures on how the cluster is doing. None of them takes longer to read as history grows. */
import { z } from "zod";
import { nameSchema } from "../../model/fields.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { countJobsByPool } from "../../store/jobs/listing.js";
import { keyOf } from "../../store/jobs/rows.js";
import { readBrokenTriggers } from "../../store/jobs/triggers.js";
import { countDueRuns } from "../../store/runs/open-counts.js";
import { type MinuteTotals, readTotalsByMinute } from "../../store/runs/totals.js";
import { MINUTE } from "../../time/civil.js";
import { visibleGroups } from "../calls/access.js";
import { noInput, operation } from "../calls/operation.js";
import { failuresSchema, readFailures } from "./failures.js";

const OPEN_RUNS_READ = 10_000;
const LISTED = 20;

const minutes = z.int().min(1).max(1440).default(60).describe("How far to look back");
const seriesInput = z.strictObject({
  minutes,
  step: z.int().min(1).max(60).default(1).describe("Minutes in each point"),
  pool: nameSchema.optional().describe("Only the runs of this pool"),
});
const attentionInput = z.strictObject({ minutes });

const pointSchema = z.object({
  at: timeSchema.describe("The start of the step in which these runs finished"),
  succeeded: z.int(),
  failed: z.int().describe("Failed, timed out or lost"),
  missed: z.int().describe("Instants that got no run of their own"),
  started: z.int(),
  meanLateness: z.number().nullable().describe("Milliseconds from due to started"),
  maxLateness: z.number().nullable(),
});

export const stats = {
  series: operation({
    summary: "Count the runs that finished in each recent step of time, with how late they started.",
    role: "viewer",
    route: "GET /stats/series",
    input: seriesInput,
    output: z.array(pointSchema),
    // Counters are kept by pool, so they cannot be narrowed to an actor's groups.
    scope: "cluster",
    args: (options?: z.input<typeof seriesInput>) => ({ ...options }),
    async handler({ minutes: span, step, pool }, { db, now }) {
      const width = step * MINUTE;
      const length = Math.ceil(span / step);
      const from = (Math.floor(now() / width) - length + 1) * width;
      const rows = await readTotalsByMinute(db, { since: from, pool });
      const steps = Array.from({ length }, (): MinuteTotals[] => []);
      for (const row of rows) steps[Math.floor((row.minute_at - from) / width)]?.push(row);
      return steps.map((own, i) => {
        const sum = (column: keyof MinuteTotals): number => own.reduce((total, row) => total + row[column], 0);
        const started = sum("started");
        return {
          at: isoTime(from + i * width),
          succeeded: sum("succeeded"),
          failed: sum("failed"),
          missed: sum("missed"),
          started,
          meanLateness: started > 0 ? sum("lateness_sum") / started : null,
          maxLateness: started > 0 ? Math.max(...own.map((row) => row.lateness_max)) : null,
        };
      });
    },
  }),

  attention: operation({
    summary:
      "Tell which jobs are failing, or have lately, and why, which triggers are broken, and how much work is under way.",
    role: "viewer",
    route: "GET /stats/attention",
    input: attentionInput,
    output: failuresSchema.extend({
      broken: z.array(z.object({ group: z.string(), name: z.string(), trigger: z.string(), error: z.string() })),
      running: z.int(),
      waiting: z.int().describe(`Due, but not started. With \`running\`, it is counted up to ${OPEN_RUNS_READ}`),
    }),
    scope: "handler",
    args: (options?: z.input<typeof attentionInput>) => ({ ...options }),
    async handler({ minutes: span }, context) {
      const { db } = context;
      const now = context.now();
      const groups = visibleGroups(context.actor);
      const [failures, broken, due] = await Promise.all([
        readFailures(db, groups, { since: now - span * MINUTE, now }),
        readBrokenTriggers(db, { groups, limit: LISTED }),
        countDueRuns(db, { now, groups, limit: OPEN_RUNS_READ }),
      ]);
      return {
        ...failures,
        broken: broken.map((row) => ({
          ...keyOf(row),
          trigger: row.trigger_name,
          error: JSON.parse(row.error) as string,
        })),
        ...due,
      };
    },
  }),

  pools: operation({
    summary: "Count the jobs that each pool of executors is asked to run.",
    role: "viewer",
    route: "GET /stats/pools",
    ...noInput,
    output: z.array(z.object({ pool: z.string(), jobs: z.int() })),
    scope: "handler",
    handler: (_input, { db, actor }) => countJobsByPool(db, { groups: visibleGroups(actor) }),
  }),
};
