import { z } from "zod";
import { parseDuration } from "../time/duration.js";
import { checkSchedule, refuseNumberedWeekdays } from "../time/index.js";
import { INTERVAL_UNITS, MISFIRE_POLICIES, ScheduleError, soleKey } from "../time/spec.js";
import { calendarSchema } from "./calendar.js";
import { dataSchema, durationSchema, instantSchema, nameSchema, prioritySchema } from "./fields.js";
import { meaningful } from "./validate.js";

export const TRIGGER_KINDS = ["cron", "every", "daily", "calendarInterval", "at", "delay", "dependsOn"] as const;
export type TriggerKind = (typeof TRIGGER_KINDS)[number];

export const DEFAULT_MISFIRE_THRESHOLD = 60_000;

/** The milliseconds of lateness that make a misfire. */
export function thresholdOf({ misfireThreshold }: Pick<Trigger, "misfireThreshold">): number {
  return misfireThreshold ? parseDuration(misfireThreshold) : DEFAULT_MISFIRE_THRESHOLD;
}

/** The keys that say when. Changing one of them starts the trigger afresh; changing any other does not. */
const whenFields = {
  cron: z.string().optional().describe("Five fields are Unix's dialect; six or seven are Quartz's"),
  every: durationSchema.optional().describe("A fixed interval"),
  repeat: z.int().min(0).optional().describe("With `every`: fires after the first one"),
  daily: z
    .strictObject({ from: z.string(), to: z.string(), every: durationSchema, days: z.array(z.string()).optional() })
    .optional()
    .describe("Every so often between two times of day"),
  calendarInterval: z
    .strictObject({ every: z.int().min(1), unit: z.enum(INTERVAL_UNITS) })
    .optional()
    .describe("Every so many units of the calendar, such as months"),
  at: instantSchema.optional().describe("Once, at this time"),
  delay: durationSchema.optional().describe("A pause from the end of one run to the start of the next"),
  dependsOn: z
    .array(z.union([nameSchema, z.strictObject({ group: nameSchema, name: nameSchema })]))
    .min(1, "must name a job to wait for")
    .max(100)
    .optional()
    .describe("Jobs that must have finished for the same instant; a bare name is in this job's group"),
  on: z.enum(["success", "failure", "any"]).optional().describe("With `dependsOn`: how they must have finished"),
  timeZone: z.string().optional().describe("An IANA zone; UTC if left out"),
  startAt: instantSchema.optional().describe("It has no instant before this"),
};

export const WHEN_KEYS = Object.keys(whenFields) as (keyof typeof whenFields)[];

export const triggerFields = {
  name: nameSchema.optional().describe("Tells it from the job's other triggers"),
  ...whenFields,
  endAt: instantSchema.optional().describe("It has no instant after this"),
  exclude: z
    .array(z.union([nameSchema, calendarSchema]))
    .max(50)
    .optional()
    .describe("Calendars, by name or in place, in whose time it does not fire"),
  jitter: durationSchema.optional().describe("Delays every fire by one fixed amount below this, chosen per job"),
  priority: prioritySchema.optional().describe("Among fires due together the higher goes first; 5 if left out"),
  misfire: z
    .enum(MISFIRE_POLICIES)
    .optional()
    .describe("What becomes of instants that were missed; `once` if left out. The names in capitals are Quartz's"),
  misfireThreshold: durationSchema
    .optional()
    .describe("How late a fire may be before it counts as missed; 60 s if left out"),
  data: dataSchema.optional().describe("Merged over the job's data"),
};

const triggerShape = z.strictObject(triggerFields);
export type Trigger = z.output<typeof triggerShape>;
export type TriggerInput = z.input<typeof triggerShape>;

export function kindOf(trigger: Trigger): TriggerKind {
  return soleKey("trigger", trigger, TRIGGER_KINDS);
}

const DEPENDENT_KEYS = new Set(["name", "dependsOn", "on", "priority", "data"]);

function checkTrigger(trigger: Trigger): void {
  if (kindOf(trigger) === "dependsOn") {
    const misplaced = Object.entries(trigger).find(([key, value]) => value !== undefined && !DEPENDENT_KEYS.has(key));
    if (misplaced) throw new ScheduleError("has no meaning beside dependsOn", [misplaced[0]]);
    return;
  }
  if (trigger.on) throw new ScheduleError("goes only with dependsOn", ["on"]);
  refuseNumberedWeekdays(trigger);
  checkSchedule(trigger, trigger.misfire);
}

export const triggerSchema = triggerShape.check(meaningful(checkTrigger));
