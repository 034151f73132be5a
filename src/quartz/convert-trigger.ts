/** Says one Quartz trigger in Carillon's words. */
import { faultAt } from "../files/text.js";
import { Unsupported } from "../importing/unsupported.js";
import type { Trigger } from "../model/trigger.js";
import { suggest } from "../model/validate.js";
import { DAY, END_OF_TIME } from "../time/civil.js";
import { formatDuration } from "../time/duration.js";
import { checkSchedule, compileSchedule, type Schedule } from "../time/index.js";
import { type MisfirePolicy, ScheduleError } from "../time/spec.js";
import { quartzFields } from "./cron-syntax.js";
import { ELAPSED_UNITS, firstFrom, type Plan, quartzFires, YEAR } from "./fire-times.js";
import { DAY_NAMES, formatInstant, formatTimeOfDay } from "./java/time.js";
import { type CalendarLayer, FOR_EVER, type HostZone, labelOf, type QuartzTrigger, type Timing } from "./model.js";

export interface ConversionContext {
  now: number;
  cutover: number | undefined;
  hostZone: HostZone;
  /** Undefined for a calendar that the sources name but do not define. */
  calendar(name: string): CalendarLayer[] | undefined;
}

export interface ConvertedTrigger {
  /** Only the keys that say when, without `exclude`, and the misfire instruction. */
  trigger: Trigger;
  plan: Plan;
  schedule: Schedule;
  /** The first instant that is Carillon's. */
  from: number;
  /** Whether the store must be told `from`, as it would otherwise count from when the job is put. */
  owesFrom: boolean;
  notes: string[];
}

/** In the order of Quartz's constants, which start at -1. */
const GENERAL: MisfirePolicy[] = ["IGNORE_MISFIRE_POLICY", "SMART_POLICY"];
const OTHER_INSTRUCTIONS: MisfirePolicy[] = [...GENERAL, "FIRE_ONCE_NOW", "DO_NOTHING"];
const SIMPLE_INSTRUCTIONS: MisfirePolicy[] = [
  ...GENERAL,
  "FIRE_NOW",
  "RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT",
  "RESCHEDULE_NOW_WITH_REMAINING_REPEAT_COUNT",
  "RESCHEDULE_NEXT_WITH_REMAINING_COUNT",
  "RESCHEDULE_NEXT_WITH_EXISTING_COUNT",
];

function misfireOf({ misfire, timing }: QuartzTrigger): MisfirePolicy {
  const valid = timing.kind === "simple" ? SIMPLE_INSTRUCTIONS : OTHER_INSTRUCTIONS;
  const name = String(misfire)
    .toUpperCase()
    .replace(/^.*MISFIRE_INSTRUCTION_/, "");
  // .NET writes `DoNothing` for `DO_NOTHING`.
  const isSpelled = (policy: string): boolean => policy.replaceAll("_", "") === name.replaceAll("_", "");
  const found = typeof misfire === "number" ? valid[misfire + 1] : valid.find(isSpelled);
  if (found) return found;
  throw new ScheduleError(`${misfire} is not a misfire instruction of a ${timing.kind} trigger${suggest(name, valid)}`);
}

/** The timing as it stands now. Quartz counts fires as well as slots, and whichever runs out first ends the trigger. */
function currentTiming({ timing, progress, start = 0 }: QuartzTrigger): Timing {
  if (timing.kind === "cron") return { ...timing, expression: quartzFields(timing.expression).join(" ") };
  if (timing.kind !== "simple") return timing;
  if (timing.repeat < FOR_EVER) throw new ScheduleError(`${timing.repeat} is not a repeat count`);
  if (timing.repeat <= 0 || !progress) return timing;
  const slot = Math.ceil((progress.next - start) / timing.interval);
  return { ...timing, repeat: Math.min(timing.repeat, slot + Math.max(0, timing.repeat - progress.timesFired)) };
}

function whenOf(timing: Timing, start: number | undefined): Trigger {
  const startAt = start === undefined ? undefined : formatInstant(start);
  switch (timing.kind) {
    case "cron":
      return { cron: timing.expression, startAt };
    case "calendarInterval":
      return { calendarInterval: { every: timing.every, unit: timing.unit }, startAt };
    case "daily": {
      const [from, to] = [formatTimeOfDay(timing.from), formatTimeOfDay(timing.to)];
      const days = timing.days.length < 7 ? { days: timing.days.map((day) => DAY_NAMES[day - 1] ?? String(day)) } : {};
      return { daily: { from, to, every: formatDuration(timing.interval), ...days }, startAt };
    }
    case "simple":
      if (timing.repeat === 0) return startAt ? { at: startAt } : { every: "1s", repeat: 0 };
      if (timing.interval < 1) throw new ScheduleError("its repeat interval must be more than zero");
      if (timing.afterEnd) return { delay: formatDuration(timing.interval), startAt };
      return { every: formatDuration(timing.interval), repeat: timing.repeat > 0 ? timing.repeat : undefined, startAt };
  }
}

function zoneFor(
  source: QuartzTrigger,
  calendars: CalendarLayer[] | undefined,
  hostZone: HostZone,
): string | undefined {
  const { timing } = source;
  const host = (): string => hostZone(`${source.where}: trigger ${labelOf(source)}`);
  const elapsed = timing.kind === "simple" || (timing.kind === "calendarInterval" && ELAPSED_UNITS[timing.unit]);
  if (!elapsed) return timing.zone ?? host();
  // Elapsed time needs no zone, which leaves it free to be the calendar's.
  return calendars ? calendars.find(({ specs }) => specs.length > 0)?.zone : host();
}

/** The `count`th fire from `from` on, or undefined if there are fewer. */
function nthFire(schedule: Schedule, from: number, count: number): number | undefined {
  const reaches = (until: number): boolean => schedule.between(from - 1, until).count >= count;
  let [low, high] = [from - 1, from + DAY];
  for (; !reaches(high); high += high - from) if (high > END_OF_TIME) return undefined;
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (reaches(middle)) high = middle;
    else low = middle;
  }
  return high;
}

const countsFromStart = ({ kind }: Timing): boolean => kind === "simple" || kind === "calendarInterval";

function remarksOn(source: QuartzTrigger, cutover: number | undefined): string[] {
  const { timing, start, startDelay, description, system = "Quartz" } = source;
  const notes = description ? ["its description is not carried over"] : [];
  const counts = countsFromStart(timing);
  if (start === undefined && counts) {
    const ours = cutover === undefined ? "when the job is first applied" : "at the cut-over";
    notes.push(`${system} starts it anew with the application; Carillon starts it once, ${ours}`);
  }
  if (start === undefined && startDelay && (cutover === undefined || !counts)) {
    notes.push(`its start delay of ${formatDuration(startDelay)} is not carried over`);
  }
  if (system === "Quartz" && timing.kind === "cron" && /,\S*[W#](?!ED)|[W#]\d*,/i.test(timing.expression)) {
    notes.push(
      "Quartz applies a W or # to the whole list and Carillon to one item; its fires were not compared for that",
    );
  }
  return notes;
}

function remarksOnCalendar(name: string | undefined, calendars: CalendarLayer[] | undefined, zone: string): string[] {
  if (!calendars) return [`its calendar ${name} is not in the sources; add it under calendars before applying`];
  const foreign = calendars.find((layer) => layer.specs.length > 0 && layer.zone !== zone);
  return foreign ? [`Quartz reads its calendar in ${foreign.zone}; Carillon reads it in the trigger's ${zone}`] : [];
}

function firstOwed({ progress }: QuartzTrigger, plan: Plan, handover: number): number {
  if (!progress) return handover;
  // Quartz fires nothing for a paused trigger, so all that it owes passes over, and its misfire instruction decides.
  if (progress.next < handover) return progress.paused ? progress.next : handover;
  // Quartz is ahead of its schedule if it has already made, or given up, fires that lie past the handover.
  return firstFrom(quartzFires(plan, progress.next), handover) < progress.next ? progress.next : handover;
}

function convert(source: QuartzTrigger, context: ConversionContext): ConvertedTrigger {
  const { now, cutover } = context;
  const { progress, end = Infinity } = source;
  const handover = cutover ?? now;
  const timing = currentTiming(source);
  const calendars = source.calendar === undefined ? [] : context.calendar(source.calendar);
  const timeZone = zoneFor(source, calendars, context.hostZone);

  const once = timing.kind === "simple" && timing.repeat === 0;
  const counts = countsFromStart(timing);
  let start = once && progress ? progress.next : source.start;
  if (counts && cutover !== undefined) start ??= cutover + (source.startDelay ?? 0);
  if (end < (start ?? 0) || (end < handover && !progress?.paused))
    throw new Unsupported(`it ends at ${formatInstant(end)}`);
  const trigger: Trigger = Object.assign(
    whenOf(timing, counts || (start ?? 0) > Math.min(now, handover) ? start : undefined),
    {
      timeZone,
      endAt: end > END_OF_TIME ? undefined : formatInstant(end),
      misfire: misfireOf(source),
    },
  );
  checkSchedule(trigger, trigger.misfire);

  const plan: Plan = {
    timing,
    zone: timeZone ?? "UTC",
    start: start ?? (counts ? handover : 0),
    end,
    calendars: calendars ?? [],
  };
  const notes = [...remarksOn(source, cutover), ...remarksOnCalendar(source.calendar, calendars, plan.zone)];
  const exclude = calendars?.flatMap(({ specs }) => specs);
  const compile = (): Schedule => compileSchedule({ exclude, ...trigger }, { anchor: handover });
  if (timing.kind === "daily" && timing.repeat !== FOR_EVER && progress) {
    const left = timing.repeat + 1 - progress.timesFired;
    plan.last = nthFire(compile(), progress.next, left);
    if (plan.last !== undefined) {
      trigger.endAt = formatInstant(plan.last);
      notes.push(`its ${left} remaining fires became endAt, so a skipped one is not made up later`);
    }
  }

  // A single fire that is overdue is still made, by Quartz and by Carillon, unless a cut-over leaves it to Quartz.
  const from = once && cutover === undefined ? Math.min(plan.start, handover) : firstOwed(source, plan, handover);
  const schedule = compile();
  if (schedule.next(from - 1) === null) {
    const theirs = firstFrom(quartzFires(plan, handover + YEAR), from);
    const though = theirs === Infinity ? "" : `, though Quartz fires at ${formatInstant(theirs)}`;
    const reloaded = counts && !progress ? "; Quartz may run it as a misfire whenever it loads the file" : "";
    throw new Unsupported(`it has no fire from ${formatInstant(from)} on${though}${reloaded}`);
  }
  if (from < handover && !progress?.paused)
    notes.push("its time has passed, so it is due as soon as the job is applied");
  const owesFrom = cutover !== undefined || from > handover || (from < handover && !once);
  return { trigger, plan, schedule, from, owesFrom, notes };
}

/** A schedule that makes no sense is a fault in a file, which can be mended. In a database it is only left out. */
export function convertTrigger(source: QuartzTrigger, context: ConversionContext): ConvertedTrigger {
  try {
    return convert(source, context);
  } catch (error) {
    if (!(error instanceof ScheduleError)) throw error;
    throw source.progress
      ? new Unsupported(error.message)
      : faultAt(source.where, `trigger ${labelOf(source)}: ${error.message}`);
  }
}
