/** What the event stream tells. Unlike `SchedulerEvents`, these are the whole cluster's, and are read from the store. */
import { z } from "zod";
import { jsonSchema } from "./fields.js";
import { runSchema, timeSchema } from "./run.js";

export const auditRecordSchema = z
  .object({
    id: z.int(),
    at: timeSchema,
    actor: z.string(),
    operation: z.string(),
    group: z.string().nullable().describe("Null for a change that belongs to no one group"),
    target: z.string().nullable().describe("The name of the job, calendar or token, or the id of the run or node"),
    detail: jsonSchema.optional(),
  })
  .meta({ id: "AuditRecord" });

export type AuditRecord = z.output<typeof auditRecordSchema>;

/** No data, result or error, so that an event is small whatever its run holds. */
const finishedRunSchema = runSchema.pick({
  id: true,
  group: true,
  job: true,
  trigger: true,
  pool: true,
  task: true,
  state: true,
  scheduledAt: true,
  finishedAt: true,
  attempt: true,
});

const memberFields = { id: z.string(), label: z.string(), state: z.string() };

export const clusterEventSchema = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("ready") }).describe("The first event: whatever is committed after it will be told"),
    z.object({ type: z.literal("lagged") }).describe("Some events were left out; read the lists again"),
    z.object({ type: z.literal("change"), change: auditRecordSchema }),
    z.object({ type: z.literal("run:finished"), run: finishedRunSchema }),
    z.object({ type: z.enum(["node:joined", "node:changed", "node:left"]), node: z.object(memberFields) }),
    z.object({
      type: z.enum(["executor:joined", "executor:changed", "executor:left"]),
      executor: z.object({ ...memberFields, pool: z.string() }),
    }),
  ])
  .meta({ id: "ClusterEvent" });

export type ClusterEvent = z.output<typeof clusterEventSchema>;
