import { z } from "zod";
import { END_OF_TIME, START_OF_TIME } from "../time/civil.js";
import { zoneOf } from "../time/compile.js";
import { compileSchedule, firstFire, parseInstant, refuseNumberedWeekdays, type Schedule } from "../time/index.js";
import type { CalendarSpec } from "../time/spec.js";
import { calendarSchema } from "./calendar.js";
import { invalidInput } from "./errors.js";
import { LIMITS } from "./limits.js";
import { type Trigger, type TriggerInput, triggerSchema } from "./trigger.js";
import { atField, validate } from "./validate.js";

export interface NextFireTimesOptions {
  /** Fires strictly after this; now if left out. Text without an offset is read in the trigger's zone. */
  after?: Date | string | number | undefined;
  /** 5 if left out; at most 100,000. */
  count?: number | undefined;
  /** The calendars that `exclude` names. */
  calendars?: Readonly<Record<string, CalendarSpec>> | ReadonlyMap<string, CalendarSpec> | undefined;
}

const DEFAULT_COUNT = 5;

const optionsSchema = z.strictObject({
  after: z.unknown().optional(),
  count: z.int().min(0).max(LIMITS.fireTimes, `is more than the limit of ${LIMITS.fireTimes}`).nullish(),
  calendars: z.unknown().optional(),
});
const calendarsSchema = z.object({ calendars: z.map(z.string(), calendarSchema) });

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Validation costs three times what the search does. A cron expression with at most a zone is two strings, and
 * compiling them raises the same errors, so only the check that compiling lacks is made first.
 */
function readTrigger(input: TriggerInput): Trigger {
  let plain = isObject(input) && typeof input.cron === "string";
  for (const key in input) plain &&= key === "cron" || (key === "timeZone" && typeof input.timeZone === "string");
  if (!plain) return validate(triggerSchema, input);
  atField([], () => refuseNumberedWeekdays(input));
  return input as Trigger;
}

/** Callers in a loop pass the same count each time, so the options are validated only when they differ in shape or count. */
let lastValidCount: number | null | undefined;

function readCount(options: NextFireTimesOptions): number {
  let known = isObject(options) && options.count === lastValidCount;
  for (const key in options) known &&= key === "after" || key === "count" || key === "calendars";
  if (!known) lastValidCount = validate(optionsSchema, options).count;
  return lastValidCount ?? DEFAULT_COUNT;
}

function parseAfter(after: string, trigger: Trigger): number {
  atField([], () => zoneOf(trigger));
  return atField(["after"], () => parseInstant(after, trigger.timeZone));
}

function readAfter(after: NextFireTimesOptions["after"], trigger: Trigger): number {
  if (after === undefined) return Date.now();
  if (typeof after === "string") return parseAfter(after, trigger);
  const instant = after instanceof Date ? after.getTime() : after;
  if (typeof instant === "number" && instant >= START_OF_TIME && instant <= END_OF_TIME) return Math.floor(instant);
  const message = "must be a Date, ISO 8601 text or milliseconds since 1970, within the years 1000 to 9999";
  throw invalidInput([{ path: ["after"], message }]);
}

function readCalendars(
  given: NextFireTimesOptions["calendars"],
  trigger: Trigger,
): Map<string, CalendarSpec> | undefined {
  if (!given || !trigger.exclude) return undefined;
  const entries: [string, unknown][] = given instanceof Map ? [...given] : Object.entries(given);
  const named = entries.filter(([name]) => trigger.exclude!.includes(name));
  return validate(calendarsSchema, { calendars: new Map(named) }).calendars;
}

function listFires(schedule: Schedule, first: number | null, count: number): Date[] {
  if (first === null || count === 0) return [];
  const times = [new Date(first)];
  let fire: number | null = first;
  while (times.length < count && (fire = schedule.next(fire)) !== null) times.push(new Date(fire));
  return times;
}

/**
 * A trigger's next fire times: fewer than `count` if it ends, and none if it never fires. Throws if it is invalid.
 * An interval without `startAt` is anchored at `after`, a `delay` is shown as if runs took no time, and `jitter` is
 * left out, as it depends on the job.
 */
export function nextFireTimes(trigger: TriggerInput, options: NextFireTimesOptions = {}): Date[] {
  const spec = readTrigger(trigger);
  const count = readCount(options);
  const after = readAfter(options.after, spec);
  if (spec.dependsOn) return [];
  const context = { anchor: after, calendars: readCalendars(options.calendars, spec) };
  const schedule = atField([], () => compileSchedule(spec, context));
  const opening = spec.delay === undefined ? after : firstFire(spec, context, after);
  return listFires(schedule, opening === after ? schedule.next(after) : opening, count);
}
