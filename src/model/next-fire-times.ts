import { z } from "zod";
import { END_OF_TIME, START_OF_TIME } from "../time/civil.js";
import { compileCron, zoneOf } from "../time/compile.js";
import { compileSchedule, firstFire, parseInstant, type Schedule } from "../time/index.js";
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

// Only for its messages: options that are plainly right are not run through it.
const optionsSchema = z.strictObject({
  after: z.unknown().optional(),
  count: z.int().min(0).max(LIMITS.fireTimes, `is more than the limit of ${LIMITS.fireTimes}`).optional(),
  calendars: z.unknown().optional(),
});
const calendarsSchema = z.object({ calendars: z.map(z.string(), calendarSchema) });

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The schema costs many times what the search does, and for a plain cron it checks nothing that compiling will not. */
function isPlainCron(input: TriggerInput): input is { cron: string; timeZone?: string } {
  if (!isObject(input)) return false;
  for (const key in input) if (key !== "cron" && key !== "timeZone") return false;
  return typeof input.cron === "string" && (input.timeZone === undefined || typeof input.timeZone === "string");
}

function hasOnlyOptions(options: NextFireTimesOptions): boolean {
  if (!isObject(options)) return false;
  for (const key in options) if (key !== "after" && key !== "count" && key !== "calendars") return false;
  return true;
}

function readCount(options: NextFireTimesOptions): number {
  const count = hasOnlyOptions(options) ? (options.count ?? DEFAULT_COUNT) : NaN;
  const plain = Number.isInteger(count) && count >= 0 && count <= LIMITS.fireTimes;
  return plain ? count : (validate(optionsSchema, options).count ?? DEFAULT_COUNT);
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

function firesOfAny(spec: Trigger, options: NextFireTimesOptions): Date[] {
  const count = readCount(options);
  const after = readAfter(options.after, spec);
  if (spec.dependsOn) return [];
  const context = { anchor: after, calendars: readCalendars(options.calendars, spec) };
  const schedule = atField([], () => compileSchedule(spec, context));
  const opening = spec.delay === undefined ? after : firstFire(spec, context, after);
  return listFires(schedule, opening === after ? schedule.next(after) : opening, count);
}

/**
 * A trigger's next fire times: fewer than `count` if it ends, and none if it never fires. Throws if it is invalid.
 * An interval without `startAt` is anchored at `after`, a `delay` is shown as if runs took no time, and `jitter` is
 * left out, as it depends on the job.
 */
export function nextFireTimes(trigger: TriggerInput, options: NextFireTimesOptions = {}): Date[] {
  if (!isPlainCron(trigger)) return firesOfAny(validate(triggerSchema, trigger), options);
  const count = readCount(options);
  const after = readAfter(options.after, trigger);
  const schedule = atField([], () => compileCron(trigger));
  return listFires(schedule, schedule.next(after), count);
}
