/** Shows what a job or a trigger that is being written would do, by planning its triggers as a put would. */
import { z } from "zod";
import { CarillonError, type Issue } from "../../model/errors.js";
import { DEFAULT_GROUP, type JobKey, jobKeySchema } from "../../model/fields.js";
import { type JobInput, jobSchema, type ParsedJob } from "../../model/job.js";
import { LIMITS } from "../../model/limits.js";
import { isoTime } from "../../model/run.js";
import { type Trigger, type TriggerInput, triggerSchema } from "../../model/trigger.js";
import { atField, validate } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames, definitionOf, jitterOf, type NamedTrigger } from "../../store/jobs/definitions.js";
import { readPausedGroups } from "../../store/jobs/paused-groups.js";
import { findJob, keyOf, requireJob } from "../../store/jobs/rows.js";
import { readTriggers, spentDelays } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import { firstFire, zoneOf } from "../../time/compile.js";
import type { Language } from "../../time/describe-cron.js";
import { requireGroups } from "../calls/access.js";
import { operation } from "../calls/operation.js";
import { readEarlierFires } from "../definitions/earlier-fires.js";
import { blankRow } from "../definitions/plan-job.js";
import { pausesOf, planTriggers } from "../definitions/plan-triggers.js";
import { nameTriggers } from "../definitions/trigger-names.js";
import {
  describeTrigger,
  descriptionSchema,
  languageSchema,
  nextInstants,
  type TriggerPosition,
} from "./describe-trigger.js";

const wording = {
  language: languageSchema,
  count: z.int().min(0).max(100).default(5).describe("How many instants to list"),
};

const previewSchema = descriptionSchema.extend({
  local: z.array(z.iso.datetime({ local: true })).describe("The same times on the trigger's wall clock"),
});

async function viewTimes(
  trigger: Trigger,
  times: number[],
  language: Language,
  calendars: Calendars,
): Promise<z.output<typeof previewSchema>> {
  const zone = zoneOf(trigger);
  return {
    words: await describeTrigger(trigger, language, calendars),
    next: times.map((time) => isoTime(time)),
    local: times.map((time) => isoTime(zone.wallAt(time)).slice(0, -1)),
  };
}

/** The rows that a job's triggers would have if it were put with these. `job` may be deleted, or not stored at all. */
async function planRows(
  db: Session,
  job: JobRow,
  { after, initial }: { after: NamedTrigger[]; initial?: ParsedJob["initial"] },
  now: number,
): Promise<[TriggerRow[], Calendars]> {
  const before = definitionOf(job);
  const calendars = await readCalendars(db, calendarNames([...(before?.triggers ?? []), ...after]));
  const rows = job.definition ? ((await readTriggers(db, [job.id])).get(job.id) ?? []) : [];
  const spent = await spentDelays(db, before, rows);
  const [earlierFires] = (await readEarlierFires(db, [{ ...keyOf(job), triggers: after }], now)).values();
  const paused = pausesOf(initial?.paused ? { ...job, paused: 1 } : job, await readPausedGroups(db));
  const change = { job, before, after, rows, spent, earlierFires, paused, initial, path: [] };
  return [planTriggers(change, { now, calendars, oldCalendars: calendars }).rows, calendars];
}

/** If the trigger replaces a stored one, it is planned as `triggers.put` would. */
async function positionOncePut(
  db: Session,
  trigger: Trigger,
  key: JobKey | undefined,
  now: number,
): Promise<[TriggerPosition, Calendars]> {
  const job = key && (await requireJob(db, key));
  const stored = (job && definitionOf(job)?.triggers) ?? [];
  const place = stored.findIndex((each) => each.name === trigger.name);
  if (job && place >= 0) {
    const [rows, calendars] = await planRows(db, job, { after: stored.with(place, trigger as NamedTrigger) }, now);
    return [rows[place]!, calendars];
  }
  const calendars = await readCalendars(db, calendarNames([trigger]));
  const next = trigger.dependsOn
    ? null
    : atField(["definition"], () => firstFire(trigger, { anchor: now, calendars }, now));
  return [{ anchor: now, restart: null, next_at: next }, calendars];
}

const triggerOptions = z.strictObject({
  job: jobKeySchema.optional().describe("The job whose trigger of the same name it would replace"),
  ...wording,
});

export const previewTrigger = operation({
  summary: "Say a trigger in words, with the instants that it would have if it were put now. Nothing is stored.",
  role: "viewer",
  route: "POST /preview",
  input: triggerOptions.extend({ definition: triggerSchema }),
  output: previewSchema,
  scope: ({ job }) => (job ? [job.group] : []),
  args: (definition: TriggerInput, options?: z.input<typeof triggerOptions>) => ({ definition, ...options }),
  async handler({ definition, job, language, count }, { db, now }) {
    const [position, calendars] = await positionOncePut(db, definition, job, now());
    return viewTimes(definition, nextInstants(definition, position, calendars, count), language, calendars);
  },
});

const plannedSchema = previewSchema.extend({
  paused: z.boolean(),
  dueAtOnce: z.boolean().describe("Its first fire would be due as soon as it is put, as that of a past `at` is"),
});

/** The faults that `work` finds in its input, placed under `path`. */
async function issuesOf(work: () => unknown, ...path: Issue["path"]): Promise<Issue[]> {
  try {
    await work();
    return [];
  } catch (error) {
    if (!(error instanceof CarillonError) || error.code !== "invalid") throw error;
    return error.issues.map((issue) => ({ ...issue, path: [...path, ...issue.path] }));
  }
}

/** Planning stops at the first trigger at fault, and starts again without it at most this often. */
const MOST_PLANS = 10;

const jobOptions = z.strictObject(wording);
const draftSchema = z.looseObject({ triggers: z.array(z.unknown()).max(LIMITS.triggersPerJob).default([]) });

export const previewJob = operation({
  summary:
    "Say what is wrong with a job's fields, and when each trigger would fire if it were put now. Nothing is stored.",
  role: "operator",
  route: "POST /preview-job",
  input: jobOptions.extend({ job: draftSchema.describe("A definition, which may be unfinished") }),
  output: z.object({
    issues: z.array(z.object({ path: z.array(z.union([z.string(), z.number()])), message: z.string() })),
    triggers: z.array(plannedSchema.nullable()).describe("In order, with jitter; null for one that is at fault"),
  }),
  scope: "handler",
  args: (job: JobInput, options?: z.input<typeof jobOptions>) => ({ job, ...options }),
  async handler({ job: draft, language, count }, { db, actor, now: clock }) {
    const now = clock();
    const key = jobKeySchema.safeParse({ group: draft.group, name: draft.name }).data;
    if (key) requireGroups(actor, [key.group]);
    const job = (key && (await findJob(db, key))) ?? blankRow(key ?? { group: DEFAULT_GROUP, name: "" }, 0, now);
    const initial = job.definition ? undefined : jobSchema.shape.initial.safeParse(draft.initial).data;
    const issues = await issuesOf(() => validate(jobSchema, { ...draft, triggers: [] }));

    // One that is at fault has a stand-in, so that the others are planned as they will be once it is corrected.
    const stored = definitionOf(job)?.triggers ?? [];
    const standIn = (name: unknown): Trigger => stored.find((each) => each.name === name) ?? { every: "1d" };
    const triggers = draft.triggers.map((each) => standIn((each as Trigger | null)?.name));
    for (const [i, each] of draft.triggers.entries())
      issues.push(...(await issuesOf(() => (triggers[i] = validate(triggerSchema, each)), "triggers", i)));

    let planned: [TriggerRow[], Calendars] | undefined;
    for (let plans = 0; !planned && plans < MOST_PLANS; plans++) {
      const [fault] = await issuesOf(async () => {
        planned = await planRows(db, job, { after: nameTriggers(triggers, ["triggers"]), initial }, now);
      });
      if (fault) issues.push(fault);
      const [field, i, part] = fault?.path ?? [];
      if (field !== "triggers" || typeof i !== "number") break;
      triggers[i] = standIn(part === "name" ? undefined : triggers[i]!.name);
    }

    const faulty = new Set(issues.map(({ path }) => path[0] === "triggers" && path[1]));
    const previews: (z.output<typeof plannedSchema> | null)[] = triggers.map(() => null);
    const [rows = [], calendars = new Map()] = planned ?? [];
    const pacer = new Pacer();
    for (const [i, row] of rows.entries()) {
      if (faulty.has(i)) continue;
      if (pacer.isDue) await pacer.rest();
      const trigger = triggers[i]!;
      const jitter = jitterOf(keyOf(job), trigger, calendars);
      const starts = nextInstants(trigger, row, calendars, Math.max(count, 1)).map((each) => jitter.startOf(each));
      const [first = Infinity] = starts;
      previews[i] = {
        ...(await viewTimes(trigger, starts.slice(0, count), language, calendars)),
        paused: row.paused !== 0,
        dueAtOnce: first <= now && row.paused === 0,
      };
    }
    return { issues, triggers: previews };
  },
});
