import { z } from "zod";
import { jsonSchema } from "./fields.js";

const items = z.array(z.union([z.string(), z.number()])).optional();

const fieldChangeSchema = z
  .object({
    field: z.string().describe("Such as timeout, retry.backoff or triggers.nightly.cron"),
    from: jsonSchema.optional().describe("Left out if it had no value"),
    to: jsonSchema.optional(),
    added: items.describe("In place of `from` and `to`: a list's new items, or the new keys of `data`"),
    removed: items,
    changed: items.describe("The keys of `data` that have another value"),
  })
  .meta({ id: "FieldChange" });

/** What an edit of a job or a calendar changed. It holds no value from inside a `data`. */
export const fieldChangesSchema = z.object({
  changes: z.array(fieldChangeSchema).optional(),
  omitted: z.int().optional().describe("How many more fields changed, if there was no room for all"),
});

export type FieldChange = z.output<typeof fieldChangeSchema>;
export type FieldChanges = z.output<typeof fieldChangesSchema>;
