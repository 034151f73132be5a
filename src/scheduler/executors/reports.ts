/** Executors may be written by anyone. What they say is checked here, so that a faulty one cannot spoil a batch. */
import { z } from "zod";
import { HIGHEST_LOG_LIMITS, WHOLE_LOG_LIMITS } from "../../link/log.js";
import type { LogLevel, LogLine, Result, Update } from "../../link/messages.js";
import { labelsSchema, nameSchema } from "../../model/fields.js";
import { taskPolicyFields } from "../../model/job.js";
import { LIMITS } from "../../model/limits.js";
import { cut } from "../../runtime/cut.js";

const executorId = z.string().regex(/^[\w.-]{1,64}$/);

export const introductionSchema = z.object({
  type: z.literal("executor"),
  id: executorId,
  pool: nameSchema,
  label: nameSchema,
  labels: labelsSchema.optional(),
  address: nameSchema.nullish(),
  startedAt: z.number().optional(),
  tasks: z.array(nameSchema),
  concurrency: z
    .int()
    .min(1)
    .max(2 ** 31 - 1),
  wantSchedule: z.array(nameSchema).optional(),
  policies: z.array(z.object({ task: nameSchema, ...taskPolicyFields })).optional(),
  jobs: z.array(z.looseObject({})).optional(),
});

export const claimedSchema = z.object({
  type: z.literal("claimed"),
  serial: z.int(),
  holding: z.array(z.tuple([z.int(), z.int(), z.string()])),
  refused: z.array(z.tuple([z.int(), z.int().max(2 ** 20)])),
});

export const aliveSchema = z.object({
  type: z.literal("alive"),
  id: executorId,
  blocked: z.boolean(),
  running: z.array(z.int().min(0)).refine(({ length }) => length % 3 === 0, "must be three numbers for each attempt"),
});

const OUTCOMES = new Set(["succeeded", "failed", "cancelled", "timed-out", "returned", "lost", "postponed"]);
const waitForSchema = z.array(nameSchema).min(1).max(LIMITS.steps);
const LONGEST = 2 ** 42;

const within =
  (limit: number) =>
  (value: unknown): boolean =>
    (JSON.stringify(value)?.length ?? 0) <= limit;

const LEVELS = new Set<unknown>(["debug", "info", "warn", "error"] satisfies LogLevel[]);

/** Checks by hand, as a schema would copy every line. */
function isLine(line: unknown): line is LogLine {
  if (!Array.isArray(line) || line.length !== 3) return false;
  const [after, level, text] = line as unknown[];
  return typeof after === "number" && after >= 0 && after <= LONGEST && LEVELS.has(level) && typeof text === "string";
}

const linesSchema = z.custom<LogLine[]>((lines) => Array.isArray(lines) && lines.every(isLine));
const lineNumber = z.int().min(0).max(LONGEST);

/** The bounds allow for escapes, and keep each stored chunk of lines small enough for any database. */
const logSchema = z.union([
  z.object({
    log: linesSchema.refine(
      (lines) =>
        lines.length <= HIGHEST_LOG_LIMITS.lines && lines.every((line) => line[2].length <= WHOLE_LOG_LIMITS.bytes),
    ),
    logFrom: lineNumber,
    logCut: z
      .tuple([lineNumber, lineNumber])
      .refine(([from, to]) => from < to)
      .optional(),
  }),
  z.object({
    log: linesSchema.refine(within(8 * WHOLE_LOG_LIMITS.bytes)),
    logFrom: z.undefined().optional(),
    logCut: z.undefined().optional(),
  }),
]);

function tidyLog(update: Update): void {
  if (logSchema.safeParse(update).success) return;
  update.log = [[update.ranFor, "warn", "The executor sent a log that is malformed or too large"]];
  update.logFrom = lineNumber.safeParse(update.logFrom).data;
  update.logCut = undefined;
}

/** Most reports have neither of these, and never meet the schema. The bounds allow for escapes and for marks of a cut. */
const extrasSchema = z.object({
  progress: z
    .object({
      fraction: z.number(),
      message: z
        .string()
        .max(2 * LIMITS.error)
        .optional(),
    })
    .optional()
    .catch(undefined),
  error: z
    .object({ name: z.string(), message: z.string(), stack: z.string().optional() })
    .refine(within(16 * LIMITS.error))
    .optional()
    .catch({ name: "Error", message: "The executor sent an error that is malformed or too large" }),
});

const duration = (value: unknown): number => Math.round(Math.min(Math.max(Number(value) || 0, 0), LONGEST));

export function tidyUpdate(update: Update & Pick<Result, "error">): void {
  if (typeof update.id !== "string" || !Number.isSafeInteger(update.fence) || !Number.isInteger(update.shard)) {
    throw new Error("a report lacks its run's id, shard or fence");
  }
  update.ranFor = duration(update.ranFor);
  if (update.log !== undefined) tidyLog(update);
  if (update.progress !== undefined || update.error !== undefined) {
    Object.assign(update, extrasSchema.parse(update));
  }
}

export function tidyResult(result: Result): void {
  tidyUpdate(result);
  result.endedAgo = duration(result.endedAgo);
  if (!OUTCOMES.has(result.outcome)) {
    result.error = { name: "Error", message: "The executor reported an unknown outcome" };
    result.outcome = "failed";
  }
  if (result.outcome === "postponed") {
    result.delay = duration(result.delay);
    if (result.waitFor !== undefined) result.waitFor = waitForSchema.safeParse(result.waitFor).data;
    result.reason = typeof result.reason === "string" ? cut(result.reason, LIMITS.description) : undefined;
  }
  if (result.result !== undefined && !within(2 * LIMITS.result)(result.result)) {
    result.result = JSON.stringify(result.result).slice(0, LIMITS.result);
    result.resultCut = true;
  }
  if (result.state !== undefined && !within(LIMITS.data)(result.state)) {
    result.error = { name: "Error", message: `The state to save is over the limit of ${LIMITS.data} bytes` };
    result.outcome = "failed";
    result.state = undefined;
  }
}

/** A shard or fence that is no number matches nothing, so only the durations need care. */
export function tidySuccesses(work: number[]): void {
  if (!Array.isArray(work) || work.length % 4 !== 0)
    throw new Error("a list of successes is not four numbers for each");
  for (let i = 0; i < work.length; i += 4) {
    work[i + 2] = duration(work[i + 2]);
    work[i + 3] = duration(work[i + 3]);
  }
}
