/** What a page of jobs shows for each: its recent runs, and its triggers in words with their next fires. */
import { z } from "zod";
import { jobKeySchema } from "../../model/fields.js";
import { isoTime } from "../../model/run.js";
import { readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames, definitionOf, jitterOf } from "../../store/jobs/definitions.js";
import { findJobs, keyOf, keyText } from "../../store/jobs/rows.js";
import { readTriggers } from "../../store/jobs/triggers.js";
import { operation } from "../calls/operation.js";
import { readMarks, runMarkSchema } from "../runs/marks.js";
import { describeTrigger, descriptionSchema, languageSchema, nextInstants } from "./describe-trigger.js";
import { type JobRef, keyFrom } from "./ref.js";

const glanceOptions = z.strictObject({
  language: languageSchema,
  runs: z.int().min(1).max(100).default(20).describe("How many recent runs of each job"),
  fires: z.int().min(0).max(20).default(0).describe("How many coming fires of each trigger"),
});

export const glanceAtJobs = operation({
  summary: "Give some jobs' recent outcomes, and their triggers in words. A job that does not exist is left out.",
  role: "viewer",
  route: "POST /glance",
  input: glanceOptions.extend({ jobs: z.array(jobKeySchema).max(100) }),
  output: z.array(
    z.object({
      group: z.string(),
      name: z.string(),
      triggers: z.array(descriptionSchema.extend({ name: z.string() })).describe("Without any that cannot be read"),
      runs: z.array(runMarkSchema).describe("Latest instant first"),
    }),
  ),
  scope: ({ jobs }) => jobs.map((job) => job.group),
  args: (jobs: JobRef[], options?: z.input<typeof glanceOptions>) => ({ jobs: jobs.map(keyFrom), ...options }),
  async handler({ jobs, language, runs, fires }, { db }) {
    const found = await findJobs(db, jobs);
    const rows = [...new Set(jobs.map(keyText))].flatMap((key) => found.get(key) ?? []).filter((row) => row.definition);
    const ids = rows.map((row) => row.id);
    const definitions = rows.map((row) => definitionOf(row)?.triggers ?? []);
    const [marks, triggerRows, calendars] = await Promise.all([
      readMarks(db, { jobIds: ids, limit: runs }),
      readTriggers(db, ids),
      readCalendars(db, calendarNames(definitions.flat())),
    ]);
    return Promise.all(
      rows.map(async (job, i) => {
        const described = definitions[i]!.map(async (trigger) => {
          const row = triggerRows.get(job.id)!.find((each) => each.name === trigger.name)!;
          const instants = nextInstants(trigger, row, calendars, row.paused || row.error ? 0 : fires);
          const jitter = jitterOf(keyOf(job), trigger, calendars);
          const next = instants.map((instant) => isoTime(jitter.startOf(instant)));
          return { name: trigger.name, words: await describeTrigger(trigger, language, calendars), next };
        });
        // A damaged trigger must not cost the page its other jobs; `jobs.get` says what is wrong with it.
        const triggers = (await Promise.allSettled(described)).flatMap((each) => ("value" in each ? [each.value] : []));
        return { ...keyOf(job), triggers, runs: marks.get(job.id) ?? [] };
      }),
    );
  },
});
