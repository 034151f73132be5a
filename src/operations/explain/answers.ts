/** Every answer that `jobs.explain` can give: a code, and the facts from which a sentence can be made in any language. */
import { z } from "zod";
import { FINISHED_STATES, MISS_CAUSES, RUN_ORIGINS, RUN_STATES, timeSchema } from "../../model/run.js";
import { fullLimitSchema } from "../../model/run-limit.js";
import { OUTAGE_KINDS } from "../../store/cluster/outages.js";
import { VERDICTS } from "../../store/runs/verdicts.js";

const runId = z.string();
const milliseconds = z.int().describe("Milliseconds");
const upstreams = {
  on: z.enum(["success", "failure", "any"]),
  upstreams: z.array(
    z.object({
      group: z.string(),
      name: z.string(),
      state: z.enum([...VERDICTS, "hidden"]).describe("`hidden`: in a group that the caller may not see"),
    }),
  ),
};
const stretch = { runId, cause: z.enum(MISS_CAUSES), count: z.int(), first: timeSchema, last: timeSchema };

const common = {
  text: z.string().describe("The same in plain English"),
  trigger: z.string().optional(),
  instant: timeSchema.optional().describe("The scheduled instant that it is about"),
};

function answer<const Code extends string, Facts extends z.ZodRawShape>(
  code: Code,
  facts: Facts,
): z.ZodObject<{ code: z.ZodLiteral<Code> } & typeof common & Facts> {
  return z.object({ code: z.literal(code), ...common, ...facts });
}

const answerSchema = z
  .discriminatedUnion("code", [
    answer("ran", {
      runId,
      origin: z.enum(RUN_ORIGINS),
      state: z.enum(FINISHED_STATES),
      startedAt: timeSchema,
      lateBy: z
        .int()
        .describe("Milliseconds from its instant plus any jitter or, for a dependent, from when it was set off"),
      jitter: milliseconds,
      took: milliseconds,
      attempts: z.int(),
      error: z.string().optional(),
    }),
    answer("running", { runId, attempt: z.int(), since: timeSchema.nullable(), stopping: z.boolean() }),
    answer("retrying", { runId, attempt: z.int(), nextAt: timeSchema, error: z.string().optional() }),
    answer("postponed", { runId, until: timeSchema, times: z.int(), reason: z.string().optional() }),
    answer("awaiting-steps", { runId, steps: z.array(z.string()), until: timeSchema.nullable() }),
    answer("queued", { runId, origin: z.enum(RUN_ORIGINS), notBefore: timeSchema }),
    answer("ended-unstarted", { runId, state: z.enum(FINISHED_STATES), reason: z.string().optional() }),
    answer("caught-up", { ...stretch, state: z.enum(RUN_STATES) }),
    answer("misfired", stretch),
    answer("skipped", { runId, behind: runId.nullable() }),
    answer("outage", {
      kind: z.enum(OUTAGE_KINDS),
      from: timeSchema.nullable(),
      until: timeSchema.nullable().describe("Null if it has not ended"),
    }),
    answer("paused", {
      scope: z.enum(["trigger", "job", "group", "all"]),
      by: z.string().nullable().describe("Null if the audit log does not say, as for a job that was created paused"),
      from: timeSchema.nullable(),
      until: timeSchema.nullable().describe("Null if it has not been lifted"),
    }),
    answer("behind-run", { runId, scheduledAt: timeSchema, until: timeSchema.nullable() }),
    answer("no-executor", {
      pool: z.string(),
      task: z.string(),
      labels: z.array(z.string()).optional(),
      hosts: z.array(z.string()).optional(),
      executors: z.int().describe("In the pool, but without the task or the labels, or on other hosts"),
    }),
    answer("limited", fullLimitSchema.shape),
    answer("waited-for-limit", { label: z.string() }),
    answer("no-room", { pool: z.string(), load: z.int(), capacity: z.int() }),
    answer("starting", {}),
    answer("awaiting-upstream", upstreams),
    answer("condition-unmet", upstreams),
    answer("upstream-missed", {
      ...stretch,
      upstream: z.object({ group: z.string(), name: z.string() }),
      state: z.enum(RUN_STATES).describe("Of the upstream's run that stands for the missed instants"),
    }),
    answer("depends-on", { on: upstreams.on, upstreams: z.array(z.object({ group: z.string(), name: z.string() })) }),
    answer("excluded", {
      calendar: z.string().nullable().describe("Null for one that is written in the trigger"),
      index: z.int().describe("Its position in `exclude`"),
    }),
    answer("calendar-changed", { calendar: z.string(), changedAt: timeSchema }),
    answer("clock-moved", { wallTime: z.string(), timeZone: z.string() }),
    answer("clock-repeated", { firstAt: timeSchema, timeZone: z.string() }),
    answer("not-scheduled", { version: z.int(), schedule: z.string(), next: timeSchema.nullable() }),
    answer("upcoming", { firesAt: timeSchema }),
    answer("broken", { error: z.string() }),
    answer("finished", { lastAt: timeSchema.nullable() }),
    answer("no-triggers", {}),
    answer("not-created", { createdAt: timeSchema }),
    answer("deleted", { deletedAt: timeSchema }),
    answer("unknown", { horizon: timeSchema.nullable().describe("History before this has been pruned") }),
  ])
  .meta({ id: "Answer" });

export const explanationSchema = z
  .object({
    group: z.string(),
    job: z.string(),
    at: timeSchema.describe("The time asked about, or the present"),
    timeZone: z.string().describe("In which that time was read, and the sentences give theirs"),
    answers: z.array(answerSchema).describe("What happened comes before why"),
  })
  .meta({ id: "Explanation" });

export type Answer = z.output<typeof answerSchema>;
export type Explanation = z.output<typeof explanationSchema>;

type Unworded<Each> = Each extends unknown ? Omit<Each, "text"> : never;

/** An answer before it is put into words. */
export type Finding = Unworded<Answer>;
