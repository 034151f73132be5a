/** One-off work: a task, its data and a time, with no job. */
import { z } from "zod";
import { parseInstant } from "../time/index.js";
import { CarillonError, invalidInput } from "./errors.js";
import { dataSchema, DEFAULT_GROUP, durationSchema, instantSchema, nameSchema, prioritySchema } from "./fields.js";
import { runPolicyFields } from "./job.js";
import type { DataField } from "./task-ref.js";
import { atField, validate } from "./validate.js";

export const oneOffSchema = z
  .strictObject({
    at: instantSchema.optional().describe("Now if left out; UTC unless it has an offset"),
    in: durationSchema.optional().describe("Instead of `at`: this long from now"),
    data: dataSchema.optional().describe("What the task is given"),
    key: nameSchema.optional().describe("While a run of this group holds the key, scheduling it again is a duplicate"),
    onDuplicate: z
      .enum(["keep", "replace"])
      .optional()
      .describe(
        "`keep`, the default, does nothing. `replace` rewrites a holder that has not started, or else makes a new run",
      ),
    keyTtl: durationSchema.default("24h").describe("How long the key outlives the run"),
    group: nameSchema.default(DEFAULT_GROUP).describe("The group whose pauses, tokens and keys apply to it"),
    priority: prioritySchema.optional().describe("Among runs due together the higher goes first; 5 if left out"),
    ...runPolicyFields,
  })
  .refine((run) => run.at === undefined || run.in === undefined, "give either at or in, not both")
  .refine((run) => run.onDuplicate !== "replace" || run.key !== undefined, {
    path: ["key"],
    message: 'is required with onDuplicate: "replace"',
  });

export type OneOff<Data = unknown> = Omit<z.input<typeof oneOffSchema>, "data"> & DataField<Data>;

export type ParsedOneOff = z.output<typeof oneOffSchema>;

/** A run that a step schedules. It is in its parent's group and, unless it names another, its parent's pool. */
export type StepOneOff<Data = unknown> = Omit<OneOff, "data" | "group"> & DataField<Data>;

/** A run that a step waits for. It is one run, and the step's own. */
export type ChildRun<Data = unknown> = Omit<StepOneOff, "data" | "key" | "keyTtl" | "onDuplicate"> & DataField<Data>;

/** Checks the run at `index` of those that a step makes. */
export function readStepRun(kind: "call" | "schedule", given: unknown, index: number): ParsedOneOff {
  const refusal = (field: string, message: string): CarillonError =>
    invalidInput([{ path: ["runs", index, field], message }]);
  let run: ParsedOneOff;
  try {
    run = validate(oneOffSchema, given);
  } catch (error) {
    if (!(error instanceof CarillonError)) throw error;
    throw invalidInput(error.issues.map(({ path, message }) => ({ path: ["runs", index, ...path], message })));
  }
  const { at, key, route } = run;
  if (at !== undefined) atField(["runs", index, "at"], () => parseInstant(at));
  if ((given as OneOff).group !== undefined) throw refusal("group", "a step's runs are in the group of its own run");
  if (kind === "call" && key !== undefined) throw refusal("key", "a child is made once, and takes no key");
  if (kind === "call" && route === "broadcast") throw refusal("route", "a child is one run, and cannot be a broadcast");
  return run;
}
