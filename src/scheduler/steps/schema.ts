/** Executors may be written by anyone, so their questions are checked before any is acted on. */
import { z } from "zod";
import { dataSchema, nameSchema, sizedJsonSchema } from "../../model/fields.js";
import { isRunId } from "../../model/ids.js";
import { LIMITS } from "../../model/limits.js";

export const addressSchema = z.object({
  id: z.string().refine(isRunId),
  shard: z.int(),
  fence: z.int(),
  serial: z.int(),
});

const step = z
  .int()
  .min(0)
  .max(LIMITS.steps - 1);
const named = { step, name: nameSchema };
const milliseconds = z
  .int()
  .min(0)
  .max(2 ** 42);
const count = z.int().min(0).max(LIMITS.children);

export const questionSchema = z.discriminatedUnion("op", [
  z.object({ op: z.literal("state"), state: dataSchema }),
  z.object({ op: z.literal("list") }),
  z.object({
    op: z.literal("run"),
    ...named,
    ranFor: milliseconds,
    value: sizedJsonSchema(LIMITS.stepValue).optional(),
  }),
  z.object({ op: z.literal("sleep"), ...named, delay: milliseconds }),
  z
    .object({
      op: z.enum(["call", "schedule"]),
      ...named,
      task: nameSchema,
      total: count,
      from: count,
      runs: z.array(z.looseObject({})).max(LIMITS.runsPerQuestion),
      trace: z.string().max(LIMITS.name).optional(),
    })
    .refine(({ from, runs, total }) => from + runs.length <= total, "has more runs than its total"),
  z.object({ op: z.literal("results"), step, from: count }),
]);
