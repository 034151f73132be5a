import { z } from "zod";
import { isoTime, timeSchema } from "../../model/run.js";
import { type BackfillRow, planOf, progressOf } from "../../store/runs/backfills.js";

export const BACKFILL_STATES = ["running", "completed", "cancelled"] as const;

export const backfillSchema = z
  .object({
    id: z.string().describe("Empty for a dry run"),
    group: z.string(),
    job: z.string(),
    state: z.enum([...BACKFILL_STATES, "dry-run"]).describe("`completed`: every run has ended, well or not"),
    from: timeSchema,
    to: timeSchema,
    all: z.boolean(),
    rate: z.number(),
    total: z.int().describe("The instants that it is to run"),
    skipped: z.int().describe("Instants left out because their run had succeeded or was under way"),
    owed: z.int().describe("Instants left out because their trigger has yet to fire them, as when it is paused"),
    succeeded: z.int(),
    failed: z.int(),
    cancelled: z.int(),
    open: z.int().describe("Runs that are queued or running"),
    downstream: z.int().describe("Unfinished runs that it has set off in dependent jobs; at ten it waits for them"),
    reached: timeSchema.nullable().describe("The latest instant that has been queued"),
    startedBy: z.string(),
    createdAt: timeSchema,
    finishedAt: timeSchema.nullable(),
    instants: z
      .array(z.object({ scheduledAt: timeSchema, trigger: z.string() }))
      .optional()
      .describe("Of a dry run: the first hundred"),
  })
  .meta({ id: "Backfill" });

export type Backfill = z.output<typeof backfillSchema>;

export function viewBackfill(row: BackfillRow): Backfill {
  const { from, to, all, rate, skipped, owed, by } = planOf(row);
  const { succeeded, failed, cancelled, open, downstream, reached } = progressOf(row);
  return {
    id: row.id,
    group: row.job_group,
    job: row.job_name,
    state: row.state as Backfill["state"],
    from: isoTime(from),
    to: isoTime(to),
    all,
    rate,
    total: row.total,
    skipped,
    owed,
    succeeded,
    failed,
    cancelled,
    open: Object.keys(open).length,
    downstream,
    reached: isoTime(reached),
    startedBy: by,
    createdAt: isoTime(row.created_at),
    finishedAt: isoTime(row.finished_at),
  };
}
