/** Puts jobs, triggers and calendars together as a jobs file, and keeps account of all that changes on the way. */
import { faultAt } from "../files/text.js";
import { type Calendar, calendarSchema } from "../model/calendar.js";
import { CarillonError } from "../model/errors.js";
import { DEFAULT_GROUP, DEFAULT_PRIORITY, nameSchema } from "../model/fields.js";
import { type JobInput, jobSchema } from "../model/job.js";
import { LIMITS } from "../model/limits.js";
import { DEFAULT_MISFIRE_THRESHOLD, type TriggerInput, triggerSchema } from "../model/trigger.js";
import { validate } from "../model/validate.js";
import { formatDuration } from "../time/duration.js";
import type { z } from "zod";
import { type ConvertedJob, convertJob, groupFor, unlessEmpty } from "./convert-job.js";
import { type ConvertedTrigger, convertTrigger, type TriggerContext } from "./convert-trigger.js";
import { causeOf, type Difference, firstDifference } from "./differences.js";
import { YEAR } from "./fire-times.js";
import { readCalendar } from "./java/calendars.js";
import { formatInstant } from "./java/time.js";
import {
  type CalendarLayer,
  type HostZone,
  idOf,
  labelOf,
  type Note,
  orLeaveOut,
  type QuartzJob,
  type QuartzTrigger,
  Unsupported,
} from "./model.js";
import type { Sources } from "./sources/index.js";

export interface ConvertOptions {
  now: number;
  cutover: number | undefined;
  pool: string;
  hostZone: HostZone;
}

export interface MovedTrigger extends ConvertedTrigger {
  source: QuartzTrigger;
  difference: (Difference & { cause: string | undefined }) | undefined;
}

export interface MovedJob extends ConvertedJob {
  source: QuartzJob;
  triggers: MovedTrigger[];
}

export interface Conversion {
  calendars: Record<string, Calendar>;
  jobs: MovedJob[];
  notes: Note[];
}

/** What Carillon would refuse must not reach the file, where it would hold back every other job. */
function mustFit(schema: z.ZodType, value: unknown): void {
  try {
    validate(schema, value);
  } catch (error) {
    throw error instanceof CarillonError ? new Unsupported(error.message.replaceAll("\n", "; ")) : error;
  }
}

class Converter implements TriggerContext {
  readonly now: number;
  readonly cutover: number | undefined;
  readonly hostZone: HostZone;
  readonly notes: Note[] = [];
  readonly calendars = new Map<string, Calendar>();
  readonly layers = new Map<string, CalendarLayer[]>();
  /** Herds of triggers share a schedule, and so one comparison. */
  private readonly differences = new Map<string, MovedTrigger["difference"]>();

  constructor(
    private readonly sources: Sources,
    private readonly options: ConvertOptions,
  ) {
    ({ now: this.now, cutover: this.cutover, hostZone: this.hostZone } = options);
  }

  calendar(name: string): CalendarLayer[] | undefined {
    const bytes = this.sources.database?.calendars.get(name);
    if (bytes && !this.layers.has(name)) {
      const layers = readCalendar(name, bytes, this.hostZone);
      mustFit(nameSchema, name);
      for (const { specs } of layers) for (const spec of specs) mustFit(calendarSchema, spec);
      this.layers.set(name, layers);
    }
    return this.layers.get(name);
  }

  /** A calendar with a base is several of Carillon's, named `name`, `name+1` and so on. */
  private exclusions(name: string | undefined): string[] | undefined {
    if (name === undefined) return undefined;
    const specs = this.calendar(name)?.flatMap((layer) => layer.specs);
    if (!specs) return [name];
    const names = specs.map((spec, i) => {
      let part = i === 0 ? name : `${name}+${i}`;
      while (i > 0 && this.sources.database?.calendars.has(part)) part += "'";
      this.calendars.set(part, spec);
      return part;
    });
    return names.length > 0 ? names : undefined;
  }

  private compare({ progress, calendar }: QuartzTrigger, converted: ConvertedTrigger): MovedTrigger["difference"] {
    const { plan, schedule, trigger } = converted;
    const handover = this.cutover ?? this.now;
    const from = Math.max(converted.from, handover);
    const storedNext = progress && progress.next >= from ? progress.next : undefined;
    const key = JSON.stringify([trigger, plan.timing, calendar, from, storedNext]);
    if (!this.differences.has(key)) {
      const found = firstDifference(plan, schedule, { from, until: handover + YEAR, storedNext });
      const misplaced =
        found && found.quartz === storedNext ? "Quartz has stored that time; is the zone right?" : undefined;
      this.differences.set(key, found && { ...found, cause: causeOf(plan, found) ?? misplaced });
    }
    return this.differences.get(key);
  }

  private trigger(source: QuartzTrigger, name: string): MovedTrigger {
    const converted = convertTrigger(source, this);
    const { misfireThreshold } = this.sources.settings;
    const trigger = {
      name,
      ...converted.trigger,
      exclude: this.exclusions(source.calendar),
      priority: source.priority === DEFAULT_PRIORITY ? undefined : source.priority,
      misfireThreshold: misfireThreshold === undefined ? undefined : formatDuration(misfireThreshold),
      data: unlessEmpty(source.data),
    } satisfies TriggerInput;
    mustFit(triggerSchema, trigger);

    const notes = [...source.notes, ...converted.notes];
    const next = source.progress?.next ?? Infinity;
    const stopped = this.cutover !== undefined && this.cutover <= this.now;
    if (next < converted.from && (stopped || next < this.now - (misfireThreshold ?? DEFAULT_MISFIRE_THRESHOLD))) {
      notes.push(
        `Quartz still owes its fires from ${formatInstant(next)}; give that time as --cutover to take them over`,
      );
    }
    return { source, difference: this.compare(source, converted), ...converted, trigger, notes };
  }

  job(source: QuartzJob, sources: QuartzTrigger[]): MovedJob {
    const converted = convertJob(source, this.options.pool);
    mustFit(jobSchema, converted.job);
    // Quartz's triggers are named within groups, and Carillon's within their job.
    const shared = new Set(sources.map(({ name }) => name)).size < sources.length;
    const triggers = sources.flatMap((each) => {
      const convert = (): MovedTrigger => this.trigger(each, shared ? labelOf(each) : each.name);
      return orLeaveOut(this.notes, `trigger ${labelOf(each)}`, source.group, convert) ?? [];
    });

    if (triggers.length > LIMITS.triggersPerJob) {
      throw new Unsupported(`it has ${triggers.length} triggers, and a job may have ${LIMITS.triggersPerJob}`);
    }

    const states = triggers.flatMap(({ trigger, source: { progress }, from, owesFrom }) => {
      const state = { ...(progress?.paused && { paused: true }), ...(owesFrom && { from: formatInstant(from) }) };
      return owesFrom || state.paused ? [[trigger.name!, state] as const] : [];
    });
    const initial: JobInput["initial"] = states.length > 0 ? { triggers: Object.fromEntries(states) } : undefined;
    const job = Object.assign(converted.job, { triggers: triggers.map(({ trigger }) => trigger), initial });
    // All the rest has been checked above.
    if (initial) mustFit(jobSchema, job);
    return { source, triggers, ...converted, job, notes: [...source.notes, ...converted.notes] };
  }
}

/** `groups` are those whose jobs are wanted; none means all. */
export function convert(sources: Sources, groups: string[], options: ConvertOptions): Conversion {
  const known = [...new Set(sources.jobs.map(({ group }) => group))];
  const stray = groups.find((group) => !known.some((each) => groupFor(each) === groupFor(group)));
  if (stray !== undefined) throw faultAt("--group", `no job is in the group "${stray}"; there are ${known.join(", ")}`);
  const wanted = (group = DEFAULT_GROUP): boolean =>
    groups.length === 0 || groups.map(groupFor).includes(groupFor(group));

  const converter = new Converter(sources, options);
  const triggersOf = new Map(sources.jobs.map((job) => [idOf(job), [] as QuartzTrigger[]]));
  for (const trigger of sources.triggers) {
    const siblings = triggersOf.get(idOf(trigger.job));
    if (!siblings && !trigger.progress) {
      throw faultAt(
        trigger.where,
        `trigger ${labelOf(trigger)}: there is no job ${labelOf(trigger.job)} in the sources`,
      );
    }
    siblings?.push(trigger);
  }

  const names = new Set<string>();
  const jobs = sources.jobs.flatMap((job) => {
    const id = idOf({ group: groupFor(job.group), name: job.name });
    const convertOne = (): MovedJob => {
      if (names.has(id)) throw new Unsupported(`the groups DEFAULT and default are one here, and both have it`);
      names.add(id);
      return converter.job(job, triggersOf.get(idOf(job))!);
    };
    return wanted(job.group) ? (orLeaveOut(converter.notes, `job ${labelOf(job)}`, job.group, convertOne) ?? []) : [];
  });

  const used = new Set(sources.triggers.map(({ calendar }) => calendar));
  const unused = [...(sources.database?.calendars.keys() ?? [])].filter((name) => !used.has(name)).sort();
  const notes = [
    ...sources.notes.filter(({ group }) => group === undefined || wanted(group)),
    ...converter.notes,
    ...unused.map((name) => ({ text: `calendar ${name} is left out: no trigger uses it` })),
  ];
  return { calendars: Object.fromEntries(converter.calendars), jobs, notes };
}
