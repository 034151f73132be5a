/** Puts jobs, triggers and calendars together as a jobs file, and keeps account of all that changes on the way. */
import { isDeepStrictEqual } from "node:util";
import { faultAt } from "../files/text.js";
import { mustFit, Unsupported } from "../importing/unsupported.js";
import { type Calendar, calendarSchema } from "../model/calendar.js";
import { DEFAULT_GROUP, DEFAULT_PRIORITY, nameSchema } from "../model/fields.js";
import { type JobInput, jobSchema } from "../model/job.js";
import { LIMITS } from "../model/limits.js";
import { DEFAULT_MISFIRE_THRESHOLD, type TriggerInput, triggerSchema } from "../model/trigger.js";
import { formatDuration } from "../time/duration.js";
import { type ConvertedJob, convertJob, groupFor, nameTasks, unlessEmpty } from "./convert-job.js";
import { type ConversionContext, type ConvertedTrigger, convertTrigger } from "./convert-trigger.js";
import { whyQuartzRejects } from "./cron-syntax.js";
import { causeOf, type Difference, firstDifference } from "./differences.js";
import { YEAR } from "./fire-times.js";
import { formatInstant } from "./java/time.js";
import {
  type CalendarLayer,
  type HostZone,
  idOf,
  type ImportNote,
  labelOf,
  orLeaveOut,
  type QuartzJob,
  type QuartzTrigger,
} from "./model.js";
import type { QuartzScheduler, Sources } from "./sources/index.js";

export interface ConvertOptions {
  now: number;
  cutover: number | undefined;
  pool: string;
  hostZone: HostZone;
}

export interface MovedTrigger extends ConvertedTrigger {
  source: QuartzTrigger;
  difference: (Difference & { cause: string | undefined }) | undefined;
  /** Why its fires could not be compared with the old scheduler's. */
  uncompared: string | undefined;
}

export interface MovedJob extends ConvertedJob {
  source: QuartzJob;
  triggers: MovedTrigger[];
}

export interface Conversion {
  calendars: Record<string, Calendar>;
  jobs: MovedJob[];
  notes: ImportNote[];
}

function whyNotCompared({ system, timing }: QuartzTrigger): string | undefined {
  if (system) return timing.kind === "simple" ? undefined : `${system} may treat a clock change differently`;
  const reason = timing.kind === "cron" ? whyQuartzRejects(timing.expression) : undefined;
  return reason && `Quartz 2.3 rejects its expression, as ${reason}; check that it fires now`;
}

/** What the schedulers of one import share. */
interface Shared {
  calendars: Map<string, Calendar>;
  taskOf(job: QuartzJob): string;
  /** A scheduler that does not start by itself, beside others that do, is not put in standby but paused. */
  someStart: boolean;
}

/** Converts what one scheduler holds. */
class Converter implements ConversionContext {
  readonly now: number;
  readonly cutover: number | undefined;
  readonly hostZone: HostZone;
  readonly notes: ImportNote[] = [];
  readonly layers = new Map<string, CalendarLayer[]>();
  /** Many triggers share a schedule, and so one comparison. */
  private readonly differences = new Map<string, MovedTrigger["difference"]>();

  constructor(
    private readonly scheduler: QuartzScheduler,
    private readonly shared: Shared,
    private readonly options: ConvertOptions,
  ) {
    ({ now: this.now, cutover: this.cutover, hostZone: this.hostZone } = options);
  }

  calendar(name: string): CalendarLayer[] | undefined {
    const read = this.scheduler.calendars.get(name);
    if (read && !this.layers.has(name)) {
      const layers = read(this.hostZone);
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
      const { calendars } = this.shared;
      const isTaken = (): boolean =>
        (part !== name && this.scheduler.calendars.has(part)) || !isDeepStrictEqual(calendars.get(part) ?? spec, spec);
      while (isTaken()) part += "'";
      calendars.set(part, spec);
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
    const misfireThreshold = this.scheduler.settings?.misfireThreshold;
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
    const uncompared = whyNotCompared(source);
    const hasFixedTimes = trigger.delay === undefined;
    const difference = uncompared || !hasFixedTimes ? undefined : this.compare(source, converted);
    return { source, difference, uncompared, ...converted, trigger, notes };
  }

  job(source: QuartzJob, sources: QuartzTrigger[], name: string): MovedJob {
    const converted = convertJob(source, this.options.pool, this.shared.taskOf(source));
    converted.job.name = name;
    if (name !== source.name) converted.notes.push(`another scheduler has a job of that name, so this one is ${name}`);
    const held = this.shared.someStart && this.scheduler.settings?.autoStartup === false;
    if (held) converted.notes.push("its scheduler does not start by itself, so its triggers start paused");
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
      const state = {
        ...((held || progress?.paused) && { paused: true }),
        ...(owesFrom && { from: formatInstant(from) }),
      };
      return owesFrom || state.paused ? [[trigger.name!, state] as const] : [];
    });
    const initial: JobInput["initial"] = states.length > 0 ? { triggers: Object.fromEntries(states) } : undefined;
    const job = Object.assign(converted.job, { triggers: triggers.map(({ trigger }) => trigger), initial });
    // All the rest has been checked above.
    if (initial) mustFit(jobSchema, job);
    return { source, triggers, ...converted, job, notes: [...source.notes, ...converted.notes] };
  }
}

function triggersByJob({ jobs, triggers }: QuartzScheduler): Map<string, QuartzTrigger[]> {
  const triggersOf = new Map(jobs.map((job) => [idOf(job), [] as QuartzTrigger[]]));
  for (const trigger of triggers) {
    const siblings = triggersOf.get(idOf(trigger.job));
    if (!siblings && !trigger.progress) {
      throw faultAt(
        trigger.where,
        `trigger ${labelOf(trigger)}: there is no job ${labelOf(trigger.job)} in the sources`,
      );
    }
    siblings?.push(trigger);
  }
  return triggersOf;
}

/** `groups` are those whose jobs are wanted; none means all. */
export function convert(
  { schedulers, notes: general }: Sources,
  groups: string[],
  options: ConvertOptions,
): Conversion {
  const all = schedulers.flatMap((scheduler) => scheduler.jobs);
  const known = [...new Set(all.map(({ group }) => group))];
  const unknown = groups.find((group) => !known.some((each) => groupFor(each) === groupFor(group)));
  if (unknown !== undefined)
    throw faultAt("--group", `no job is in the group "${unknown}"; there are ${known.join(", ")}`);
  const wanted = (group = DEFAULT_GROUP): boolean =>
    groups.length === 0 || groups.map(groupFor).includes(groupFor(group));

  const someStart = schedulers.some(({ jobs, settings }) => jobs.length > 0 && settings?.autoStartup !== false);
  const shared: Shared = { calendars: new Map(), taskOf: nameTasks(all), someStart };
  const owners = new Map<string, QuartzScheduler>();
  const notes = [...general];
  const jobs = schedulers.flatMap((scheduler, i) => {
    const converter = new Converter(scheduler, shared, options);
    const triggersOf = triggersByJob(scheduler);
    const convertOne = (job: QuartzJob): MovedJob => {
      const ownerOf = (name: string): QuartzScheduler | undefined =>
        owners.get(idOf({ group: groupFor(job.group), name }));
      if (ownerOf(job.name) === scheduler)
        throw new Unsupported("the groups DEFAULT and default are one here, and both have it");
      let { name } = job;
      while (ownerOf(name)) name = `${scheduler.name ?? i + 1}.${name}`;
      owners.set(idOf({ group: groupFor(job.group), name }), scheduler);
      return converter.job(job, triggersOf.get(idOf(job))!, name);
    };
    const moved = scheduler.jobs
      .filter(({ group }) => wanted(group))
      .flatMap((job) => orLeaveOut(converter.notes, `job ${labelOf(job)}`, job.group, () => convertOne(job)) ?? []);

    const used = new Set(scheduler.triggers.map(({ calendar }) => calendar));
    const unused = [...scheduler.calendars.keys()].filter((name) => !used.has(name)).sort();
    const own = scheduler.notes.filter(({ group }) => group === undefined || wanted(group));
    const leftOut = unused.map((name) => ({ text: `calendar ${name} is left out: no trigger uses it` }));
    for (const note of [...own, ...converter.notes, ...leftOut]) notes.push(note);
    return moved;
  });
  return { calendars: Object.fromEntries(shared.calendars), jobs, notes };
}
