import { z } from "zod";
import { jsonSchema } from "./fields.js";
import type { Json } from "./json.js";
import { fullLimitSchema } from "./run-limit.js";
import { type FinishedState, RUN_STATES } from "./run-state.js";

export * from "./run-state.js";

export const RUN_ORIGINS = ["trigger", "manual", "one-off", "dependency", "backfill"] as const;
export type RunOrigin = (typeof RUN_ORIGINS)[number];

/** Why instants went by without a run of their own. */
export const MISS_CAUSES = ["downtime", "pause", "long-run", "no-executor", "backlog", "changed"] as const;
export type MissCause = (typeof MISS_CAUSES)[number];

/** Times that Carillon gives out are ISO 8601 text in UTC, in the library as over HTTP. */
export const timeSchema = z.iso.datetime();

export function isoTime(time: number): string;
export function isoTime(time: number | null | undefined): string | null;
export function isoTime(time: number | null | undefined): string | null {
  return typeof time === "number" ? new Date(time).toISOString() : null;
}

const errorSchema = z.object({ name: z.string(), message: z.string(), stack: z.string().optional() });

const attemptSchema = z.object({
  attempt: z.int(),
  state: z.enum(RUN_STATES),
  executor: z.string(),
  host: z.string().optional().describe("Left out if the executor's id does not name it"),
  fence: z.int(),
  startedAt: timeSchema.nullable(),
  finishedAt: timeSchema.nullable(),
  error: errorSchema.optional(),
  postponed: z.int().optional().describe("How many times the task put it off"),
});

export const runSchema = z
  .object({
    id: z.string().describe("Unique in the cluster"),
    group: z.string().describe("Its job's group, or its own"),
    job: z.string().nullable().describe("Null for one-off work"),
    trigger: z.string().nullable().describe("The name of the trigger that made it"),
    origin: z.enum(RUN_ORIGINS).describe("What made it"),
    pool: z.string().describe("The pool of executors that runs it"),
    task: z.string().describe("The task's name"),
    state: z.enum(RUN_STATES).describe("Any but `pending` and `running` means that it has finished"),
    scheduledAt: timeSchema.describe("The latest instant that it stands for"),
    missed: z.int().describe("How many earlier instants it stands for too"),
    missedSince: timeSchema.optional().describe("The first of those earlier instants"),
    cause: z.enum(MISS_CAUSES).optional().describe("Why instants were missed"),
    reason: z.string().optional().describe("Why it was skipped or cancelled"),
    notBefore: timeSchema.optional().describe("While pending: when it may start, unless it waits only for children"),
    postponed: z
      .object({
        times: z.int(),
        reason: z.string().optional(),
        steps: z.array(z.string()).optional().describe("It waits for the first of these to finish"),
      })
      .optional()
      .describe("While pending: the task has put its attempt off until `notBefore`"),
    heldBy: z.array(fullLimitSchema).optional().describe("From `runs.get`: the limits that keep it from starting now"),
    waitedFor: z.string().optional().describe("The label of a limit that kept it waiting for a second or more"),
    stopping: z.enum(["cancelled", "timed-out"]).optional().describe("Told to stop, but not yet ended"),
    startedAt: timeSchema.nullable().describe("When its latest attempt started"),
    finishedAt: timeSchema.nullable().describe("When it ended"),
    attempt: z.int().describe("The number of the latest attempt; 0 before the first"),
    executor: z.string().nullable().describe("The executor process of the latest attempt"),
    host: z.string().optional().describe("The host of the latest attempt, or the one that this part is bound to"),
    attempts: z.array(attemptSchema).describe("Its attempts, oldest first"),
    part: z.object({ index: z.int(), total: z.int() }).optional().describe("Which part of a broadcast it is"),
    parent: z
      .object({ id: z.string(), step: z.string(), index: z.int() })
      .optional()
      .describe("The run and the `call` step that made it"),
    hasSteps: z.boolean().optional().describe("Whether `runs.steps` has any to list"),
    key: z.string().optional().describe("The key that it was scheduled with"),
    data: jsonSchema.optional().describe("Given for this run, on top of its job's and trigger's"),
    progress: z
      .object({ fraction: z.number(), message: z.string().optional() })
      .optional()
      .describe("What its task last reported"),
    result: jsonSchema.optional().describe("What its task returned"),
    resultCut: z.boolean().optional().describe("The result was too large; this is the start of its JSON"),
    error: errorSchema.optional().describe("Why it failed"),
  })
  .meta({ id: "Run" });

export type Run = z.output<typeof runSchema>;

declare const RESULT: unique symbol;

/** A run's id. Its type remembers what the run's task returns, for `runs.wait`. */
export type RunId<Result = Json> = string & { readonly [RESULT]?: Result };

export const scheduledSchema = z.object({
  id: z.string(),
  duplicate: z
    .boolean()
    .describe("The key was taken, and `id` is the run that holds it, which `replace` has rewritten"),
});

export type Scheduled<Result = Json> = Omit<z.output<typeof scheduledSchema>, "id"> & { id: RunId<Result> };

/** Only a run that has succeeded has a `result`, and none that was cut. */
export type FinishedRun<Result = Json> = Omit<Run, "state" | "result"> & { state: FinishedState; result?: Result };

export const logEntrySchema = z.object({
  attempt: z.int(),
  at: timeSchema,
  level: z.enum(["debug", "info", "warn", "error"]),
  message: z.string(),
});

export type LogEntry = z.output<typeof logEntrySchema>;
