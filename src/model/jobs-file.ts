import { z } from "zod";
import { calendarSchema } from "./calendar.js";
import { nameSchema } from "./fields.js";
import { jobSchema } from "./job.js";
import { LIMITS } from "./limits.js";

export const jobsFileSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors; it is ignored"),
  source: nameSchema
    .optional()
    .describe("Names the owner of these jobs; the file's name if left out. Pruning needs it"),
  calendars: z.record(nameSchema, calendarSchema).default({}).describe("Calendars that triggers can name in `exclude`"),
  jobs: z.array(jobSchema).max(LIMITS.bulk).default([]).describe("The source's jobs"),
});

export type JobsFile = z.input<typeof jobsFileSchema>;
