import { z } from "zod";
import { FAILURE_STATES, timeSchema } from "./run.js";

/** The troubles that a run reveals, and that the next success ends. */
export const RUN_ALERT_KINDS = [...FAILURE_STATES, "misfired"] as const;
export const ALERT_KINDS = [...RUN_ALERT_KINDS, "no-executor", "slow", "overdue"] as const;
export type AlertKind = (typeof ALERT_KINDS)[number];

export const alertSchema = z
  .object({
    kind: z.enum(ALERT_KINDS),
    group: z.string(),
    job: z.string().nullable().describe("Null for one-off work, which has one alert for each group and task"),
    pool: z.string(),
    task: z.string(),
    host: z.string().nullable().describe("Where the latest occurrence was, if it was on a host"),
    message: z.string().describe("About the latest occurrence"),
    runId: z.string().nullable(),
    count: z.int().describe("Occurrences since it opened; a lower bound when thousands come at once"),
    openedAt: timeSchema,
    lastAt: timeSchema,
    recoveredAt: timeSchema.nullable(),
  })
  .meta({ id: "Alert" });

export type Alert = z.output<typeof alertSchema>;
