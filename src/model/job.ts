import { z } from "zod";
import {
  dataSchema,
  DEFAULT_GROUP,
  DEFAULT_POOL,
  durationSchema,
  hostSchema,
  instantSchema,
  labelsSchema,
  nameSchema,
  positiveDurationSchema,
} from "./fields.js";
import { LIMITS } from "./limits.js";
import { limitsSchema } from "./run-limit.js";
import { triggerSchema } from "./trigger.js";

export const ROUTES = ["round-robin", "random", "consistent-hash", "least-busy", "first", "broadcast"] as const;
export type Route = (typeof ROUTES)[number];

export const OVERLAPS = ["wait", "skip", "replace", "allow"] as const;
export type Overlap = (typeof OVERLAPS)[number];

const retryFields = {
  maxAttempts: z.int().min(1).max(1_000_000).describe("The first attempt counts"),
  backoff: durationSchema.optional().describe("The wait before the second attempt, doubled for each later one"),
  maxBackoff: durationSchema.optional(),
};

const retrySchema = z.strictObject(retryFields, {
  error: ({ input }) =>
    typeof input === "number"
      ? `cannot be a number alone; write { "maxAttempts": ${input} }, which counts the first attempt`
      : undefined,
});

/**
 * What a task can say for all its runs. A job or a one-off overrides each by giving it, so none may have a default here:
 * that would be stored, and could not be told from a choice.
 */
export const taskPolicyFields = {
  timeout: positiveDurationSchema.optional().describe("How long an attempt may take before it is told to stop"),
  retry: retrySchema.optional().describe("How often a run is tried, and the waits between attempts; once if left out"),
  recover: z
    .boolean()
    .optional()
    .describe("Run again if the executor dies in the middle; by default, if `retry` allows a second attempt"),
  limits: limitsSchema.optional().describe("How many runs may be under way or may start, across the cluster"),
};

export type TaskPolicy = z.output<z.ZodObject<typeof taskPolicyFields>>;

const TASK_POLICY_KEYS = Object.keys(taskPolicyFields) as (keyof TaskPolicy)[];

/** What `task` says and `own` does not; undefined if that is nothing. */
export function inheritedPolicy(task: TaskPolicy, own: TaskPolicy = {}): TaskPolicy | undefined {
  const keys = TASK_POLICY_KEYS.filter((key) => task[key] !== undefined && own[key] === undefined);
  return keys.length > 0 ? Object.fromEntries(keys.map((key) => [key, task[key]])) : undefined;
}

/** A task that may be retried is safe to run again, so it also recovers unless it says otherwise. */
export const recovers = ({ recover, retry }: TaskPolicy): boolean => recover ?? (retry?.maxAttempts ?? 1) > 1;

const NOT_EMPTY = "must not be empty; leave it out to allow every executor of the pool";

/** How one run is carried out: the part of a job that one-off work has too. */
export const runPolicyFields = {
  executor: nameSchema.default(DEFAULT_POOL).describe("The pool of executors that runs it"),
  route: z.enum(ROUTES).default("round-robin").describe("Which executor of the pool gets a run"),
  labels: labelsSchema.min(1, NOT_EMPTY).optional().describe("Only executors that have all of these labels run it"),
  hosts: z
    .array(hostSchema)
    .min(1, NOT_EMPTY)
    .max(LIMITS.hostsPerJob)
    .refine((hosts) => new Set(hosts).size === hosts.length, "names a host twice")
    .optional()
    .describe("Only executors on these hosts run it. A broadcast has a part for each, which fails if it is absent"),
  ...taskPolicyFields,
};

export type RunPolicy = z.output<z.ZodObject<typeof runPolicyFields>>;

/** Where a job stands when it is created, as when it is taken over from another scheduler. */
const initialSchema = z.strictObject({
  paused: z.boolean().optional(),
  triggers: z
    .record(
      nameSchema,
      z.strictObject({
        paused: z.boolean().optional(),
        from: instantSchema.optional().describe("The trigger owes every instant from this one on, and none before"),
      }),
    )
    .optional()
    .describe("Where each trigger stands, by its name"),
});

export const jobFields = {
  group: nameSchema.default(DEFAULT_GROUP).describe("Groups keep jobs apart, for pausing and for access"),
  name: nameSchema.describe("Unique within its group"),
  description: z.string().max(LIMITS.description).optional().describe("For people to read"),
  task: nameSchema.optional().describe("The job's name if left out"),
  data: dataSchema.optional().describe("What its task is given"),
  ...runPolicyFields,
  overlap: z.enum(OVERLAPS).default("wait").describe("What happens when a run is due while the last is unfinished"),
  succeedWithin: positiveDurationSchema.optional().describe("Alert when this long passes without a success"),
  triggers: z
    .array(triggerSchema)
    .max(LIMITS.triggersPerJob)
    .default([])
    .describe("When it runs; with none, only by hand"),
};

export const jobSchema = z.strictObject({
  ...jobFields,
  initial: initialSchema.optional().describe("Used only when the job is created"),
});

export type JobInput = z.input<typeof jobSchema>;
export type ParsedJob = z.output<typeof jobSchema>;
export type JobDefinition = Omit<ParsedJob, "initial">;
