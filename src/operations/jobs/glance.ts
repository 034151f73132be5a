/** Schedules in words with their next fires: of a trigger that is being written, and of a page of stored jobs. */
import { z } from "zod";
import { type JobKey, jobKeySchema, jobLabel } from "../../model/fields.js";
import { runIdRange } from "../../model/ids.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { type Trigger, type TriggerInput, triggerSchema } from "../../model/trigger.js";
import { atField } from "../../model/validate.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames, definitionOf, jitterOf } from "../../store/jobs/definitions.js";
import { findJobs, keyOf, keyText, requireJob } from "../../store/jobs/rows.js";
import { contextOf, readTriggers, spentDelays } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import type { TriggerRow } from "../../store/tables.js";
import type { Language } from "../../time/describe.js";
import { compileSchedule, firstFire } from "../../time/index.js";
import { operation } from "../calls/operation.js";
import { planTriggers } from "../definitions/plan-triggers.js";
import { readMarks, runMarkSchema } from "../runs/marks.js";
import { type JobRef, keyFrom } from "./ref.js";

const languageSchema = z.enum(["en", "zh"]).default("en");
const wordsSchema = z.object({ words: z.string(), next: z.array(timeSchema) });

const AFTER = {
  en: { success: "After the success of", failure: "After a failure among", any: "After the end of" },
  zh: { success: "以下作业全部成功后：", failure: "以下作业出现失败后：", any: "以下作业全部结束后：" },
};

async function describeTrigger(trigger: Trigger, language: Language): Promise<string> {
  // Loaded on first use, as clients import this table too and cronstrue is large.
  const { describeSchedule } = await import("../../time/describe.js");
  if (!trigger.dependsOn) {
    const words = describeSchedule(trigger, language);
    // A time of day with no zone would be taken for the reader's own.
    const bare = !trigger.timeZone && (trigger.cron ?? trigger.daily) && /\d:\d\d/.test(words);
    return bare ? describeSchedule({ ...trigger, timeZone: "UTC" }, language) : words;
  }
  const names = trigger.dependsOn.map((each) => (typeof each === "string" ? each : jobLabel(each)));
  const lead = AFTER[language][trigger.on ?? "success"];
  return language === "zh" ? lead + names.join("、") : `${lead} ${names.join(", ")}`;
}

type Standing = Pick<TriggerRow, "anchor" | "restart" | "next_at">;

function upcoming(trigger: Trigger, row: Standing, calendars: Calendars, count: number): number[] {
  if (row.next_at === null || count === 0) return [];
  const instants = [row.next_at];
  // When a `delay` fires after that depends on how long its run takes.
  const schedule = trigger.delay ? undefined : compileSchedule(trigger, contextOf(row, calendars));
  while (instants.length < count) {
    const next = schedule?.next(instants.at(-1)!) ?? null;
    if (next === null) break;
    instants.push(next);
  }
  return instants;
}

/** Where a trigger would stand once put. In place of a stored one it may keep that one's phase, and does not fire at once. */
async function standingOf(
  db: Session,
  trigger: Trigger,
  key: JobKey | undefined,
  now: number,
): Promise<[Standing, Calendars]> {
  const job = key && (await requireJob(db, key));
  const before = job && definitionOf(job);
  const old = before?.triggers.find((each) => each.name === trigger.name);
  const calendars = await readCalendars(db, calendarNames(old ? [trigger, old] : [trigger]));
  if (!job || !old) {
    const next = trigger.dependsOn
      ? null
      : atField(["definition"], () => firstFire(trigger, { anchor: now, calendars }, now));
    return [{ anchor: now, restart: null, next_at: next }, calendars];
  }
  const rows = (await readTriggers(db, [job.id])).get(job.id)?.filter((row) => row.name === old.name) ?? [];
  const spent = await spentDelays(db, before, rows);
  const change = { job, before, after: [{ ...trigger, name: old.name }], rows, spent, paused: 0, path: [] };
  return [planTriggers(change, { now, calendars, oldCalendars: calendars }).rows[0]!, calendars];
}

const previewOptions = z.strictObject({
  job: jobKeySchema.optional().describe("The job whose trigger of the same name it would replace"),
  language: languageSchema,
  count: z.int().min(0).max(100).default(5),
});

export const previewTrigger = operation({
  summary: "Say a trigger in words, with the instants that it would have if it were put now. Nothing is stored.",
  role: "viewer",
  route: "POST /preview",
  input: previewOptions.extend({ definition: triggerSchema }),
  output: wordsSchema,
  scope: ({ job }) => (job ? [job.group] : []),
  args: (definition: TriggerInput, options?: z.input<typeof previewOptions>) => ({ definition, ...options }),
  async handler({ definition, job, language, count }, { db, now }) {
    const [standing, calendars] = await standingOf(db, definition, job, now());
    const next = upcoming(definition, standing, calendars, count).map((instant) => isoTime(instant));
    return { words: await describeTrigger(definition, language), next };
  },
});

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
      triggers: z.array(wordsSchema.extend({ name: z.string() })).describe("Without any that cannot be read"),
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
      readMarks(
        db,
        ids.map((id) => runIdRange(id)),
        runs,
      ),
      readTriggers(db, ids),
      readCalendars(db, fires > 0 ? calendarNames(definitions.flat()) : []),
    ]);
    return Promise.all(
      rows.map(async (job, i) => {
        const described = definitions[i]!.map(async (trigger) => {
          const row = triggerRows.get(job.id)!.find((each) => each.name === trigger.name)!;
          const instants = upcoming(trigger, row, calendars, row.paused || row.error ? 0 : fires);
          const next = instants.map((instant) => isoTime(instant + jitterOf(keyOf(job), trigger)));
          return { name: trigger.name, words: await describeTrigger(trigger, language), next };
        });
        // A damaged trigger must not cost the page its other jobs; `jobs.get` says what is wrong with it.
        const triggers = (await Promise.allSettled(described)).flatMap((each) => ("value" in each ? [each.value] : []));
        return { ...keyOf(job), triggers, runs: marks.get(job.id) ?? [] };
      }),
    );
  },
});
