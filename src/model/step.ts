import { z } from "zod";
import { jsonSchema } from "./fields.js";
import { timeSchema } from "./run.js";

export const STEP_KINDS = ["run", "sleep", "call", "schedule"] as const;
export type StepKind = (typeof STEP_KINDS)[number];

export const stepSchema = z
  .object({
    name: z.string(),
    kind: z.enum(STEP_KINDS),
    state: z
      .enum(["waiting", "succeeded", "failed", "abandoned"])
      .describe("`failed`: a child gave no result. `abandoned`: the run ended first"),
    startedAt: timeSchema,
    finishedAt: timeSchema.nullable().describe("Of a sleep that is not over: when it will be"),
    value: jsonSchema.optional().describe("What a `run` step returned, unless that is large"),
    valueSize: z.int().optional().describe("Characters in the value as JSON"),
    children: z
      .object({ task: z.string(), total: z.int(), ended: z.int(), failed: z.int() })
      .optional()
      .describe("Of a `call` or `schedule`. A scheduled run counts as ended once it is stored"),
  })
  .meta({ id: "Step" });

export type RunStep = z.output<typeof stepSchema>;
