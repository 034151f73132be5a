/** Reads every job that can fire, a page at a time, keeping only what a forecast needs. Equal schedules become one. */
import type { Overlap } from "../../model/job.js";
import type { Placement } from "../../model/placement.js";
import type { LimitUse } from "../../runs/limits/uses.js";
import type { Pacer } from "../../runtime/pacer.js";
import type { Groups } from "../../store/filters.js";
import { definitionOf, type NamedTrigger, unboundedJitterOf, upstreamsOf } from "../../store/jobs/definitions.js";
import { keyText } from "../../store/jobs/rows.js";
import { type ActiveTrigger, readSchedulePage, type SchedulePage } from "../../store/jobs/schedules.js";
import { readTaskLimits } from "../../store/limits/tasks.js";
import type { Session } from "../../store/session.js";
import { hasBoundedJitter, type JitteredSpec } from "../../time/jitter.js";
import { usesOfJob } from "../limits/of-runs.js";
import type { ForecastSeries } from "./series.js";
import type { ForecastSource } from "./view.js";

/** A reply is parsed without a rest, so a page has at most this many rows, and about this much text. */
const PAGE = { rows: 1000, characters: 500_000 };
/** The first page is small, because the length of the definitions is not yet known. */
const FIRST_PAGE = 50;

/** Whole seconds, from the first up to but not including the last. */
export interface Span {
  from: number;
  to: number;
}

export interface ForecastJob {
  id: number;
  group: string;
  /** Null for a group's one-off work. */
  name: string | null;
  pool: string;
  overlap: Overlap;
  /** Where its parts go, if it is a broadcast. */
  broadcast: Placement | false;
  duration: number;
  source: ForecastSource;
  streams: Stream[];
  /** By trigger. Undefined if the job's runs have none. */
  limits?: Map<string, LimitUse[]> | undefined;
}

/** A schedule, shared by all the triggers that have it. */
export interface Timetable {
  spec: JitteredSpec;
  anchor: number;
  restart: string | null;
  /** How far before the forecast's start an instant may lie and still fire within it. */
  lookback: number;
  series: ForecastSeries[];
}

/** One trigger's fires: its timetable's instants from `since` on, each `shift` later and making `size` runs. */
export interface Stream {
  job: ForecastJob;
  trigger: string;
  timetable: Timetable;
  since: number;
  shift: number;
  /** The part of any lost leeway that comes off `shift`. */
  share: number;
  size: number;
  /** Whether jitter can be put on it. */
  movable: boolean;
  /** For one-off work that has any. */
  limits?: LimitUse[] | undefined;
}

/** When a stream's runs for a series start: the first, and the time between them. */
export function startsOf(
  { shift, share }: Stream,
  { first, step, count, lost }: ForecastSeries,
): { first: number; step: number } {
  if (!lost) return { first: first + shift, step };
  return { first: first + shift - share * lost[0], step: step - (share * (lost[1] - lost[0])) / (count - 1 || 1) };
}

export interface Dependent {
  job: ForecastJob;
  trigger: string;
  /** By `keyText`. */
  upstreams: string[];
}

export interface Workload {
  jobs: ForecastJob[];
  dependents: Dependent[];
  timetables: Timetable[];
  unreadable: number;
}

/** Triggers of one zone that have the same key have the same instants, and lose the same leeway for jitter. */
function timetableKey(spec: NamedTrigger, row: ActiveTrigger): string {
  const { cron, every, repeat, daily, calendarInterval, at, startAt, endAt, exclude } = spec;
  if (cron && !startAt && !endAt && !exclude) return cron;
  // A `delay` goes by its own job's runs, so it shares with none.
  const own = spec.delay ? [row.job_id, row.name] : (every || calendarInterval) && [startAt ?? row.anchor, row.restart];
  return JSON.stringify([
    cron,
    every,
    repeat,
    daily,
    calendarInterval,
    at,
    startAt,
    endAt,
    exclude,
    own,
    hasBoundedJitter(spec) && spec.jitter,
  ]);
}

function nextPageSize({ rows }: SchedulePage): number {
  const characters = rows.reduce((sum, row) => sum + row.definition!.length, 0);
  return Math.min(PAGE.rows, Math.ceil((PAGE.characters * rows.length) / (characters || 1)));
}

/** For fires that are known without a schedule. */
export function fixedTimetable(series: ForecastSeries[]): Timetable {
  return { spec: {}, anchor: 0, restart: null, lookback: 0, series };
}

export async function readWorkload(db: Session, groups: Groups, span: Span, pacer: Pacer): Promise<Workload> {
  const workload: Workload = { jobs: [], dependents: [], timetables: [], unreadable: 0 };
  const byZone = new Map<string | undefined, Map<string, Timetable>>();
  const idle = fixedTimetable([]);
  const taskLimits = await readTaskLimits(db);

  const timetableOf = (spec: NamedTrigger, row: ActiveTrigger): Timetable => {
    let known = byZone.get(spec.timeZone);
    if (!known) byZone.set(spec.timeZone, (known = new Map()));
    const key = timetableKey(spec, row);
    let timetable = known.get(key);
    if (!timetable) {
      // Its data may be large, and is of no use here.
      if (spec.data !== undefined) spec.data = undefined;
      timetable = { spec, anchor: row.anchor, restart: row.restart, lookback: 0, series: idle.series };
      known.set(key, timetable);
      workload.timetables.push(timetable);
    }
    return timetable;
  };

  const addTrigger = (job: ForecastJob & { name: string }, spec: NamedTrigger, row: ActiveTrigger): void => {
    if (spec.dependsOn) {
      const upstreams = upstreamsOf(job.group, spec).map(keyText);
      if (spec.on !== "failure") workload.dependents.push({ job, trigger: spec.name, upstreams });
      return;
    }
    if (row.next_at === null && !spec.delay) return;
    const since = row.next_at ?? -Infinity;
    // Most schedules need not even be compiled for a short span.
    const timetable = since < span.to ? timetableOf(spec, row) : idle;
    const { offset: shift, share } = unboundedJitterOf(job, spec);
    const stream = { job, trigger: spec.name, timetable, since, shift, share, size: 1, movable: true };
    // A push onto an empty array makes V8 reserve 17 elements, which adds up over 100,000 jobs with one stream each.
    if (job.streams.length === 0) job.streams = [stream];
    else job.streams.push(stream);
  };

  for (let page = await readSchedulePage(db, { groups, limit: FIRST_PAGE }); page.rows.length > 0;) {
    const { rows, byJob } = page;
    // The store reads the next page while this one is gone through.
    const coming = readSchedulePage(db, { groups, after: rows.at(-1)!.id, limit: nextPageSize(page) });
    coming.catch(() => {});
    for (const row of rows) {
      if (pacer.isDue) await pacer.rest();
      const own = byJob.get(row.id);
      const definition = own && definitionOf(row);
      if (own && !definition) workload.unreadable++;
      if (!definition) continue;
      const { group, name, executor: pool, overlap, route, labels, hosts } = definition;
      const job = {
        id: row.id,
        group,
        name,
        pool,
        overlap,
        broadcast: route === "broadcast" && { labels, hosts },
        duration: 0,
        source: "assumed" as ForecastSource,
        streams: [],
      };
      if (definition.limits ?? taskLimits.get(pool)?.has(definition.task ?? name)) {
        const limits = new Map(own.map((each) => [each.name, usesOfJob(definition, each.name, taskLimits)]));
        Object.assign(job, { limits });
      }
      workload.jobs.push(job);
      for (const trigger of own) {
        const spec = definition.triggers.find((each) => each.name === trigger.name);
        if (spec && !trigger.error) addTrigger(job, spec, trigger);
        else workload.unreadable++;
      }
    }
    page = await coming;
  }
  return workload;
}
