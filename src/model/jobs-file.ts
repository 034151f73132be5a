import { z } from "zod";
import { calendarSchema } from "./calendar.js";
import { nameSchema } from "./fields.js";
import { jobSchema } from "./job.js";
import { LIMITS } from "./limits.js";

export const jobsFileSchema = z.strictObject({
  $schema: z.string().optional(),
  source: nameSchema
    .optional()
    .describe("Names the owner of these jobs; the file's name if left out. Pruning needs it"),
  calendars: z.record(nameSchema, calendarSchema).default({}),
  jobs: z.array(jobSchema).max(LIMITS.bulk).default([]),
});

export type JobsFile = z.input<typeof jobsFileSchema>;
