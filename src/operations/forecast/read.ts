/** Reads every job that can fire, a page at a time, keeping only what a forecast needs. Equal schedules become one. */
import sql, { empty, type Sql } from "sql-template-tag";
import type { Overlap } from "../../model/job.js";
import type { Pacer } from "../../runtime/pacer.js";
import { definitionOf, jitterOf, type NamedTrigger, upstreamsOf } from "../../store/jobs/definitions.js";
import { keyText } from "../../store/jobs/rows.js";
import type { Session } from "../../store/session.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import type { ScheduleSpec } from "../../time/spec.js";
import type { Series } from "./series.js";
import type { Source } from "./view.js";

/** A reply is taken in at one stretch, so a page has at most this many rows, and about this much text. */
const PAGE = { rows: 1000, characters: 500_000 };
/** Until the length of a definition is known. */
const FIRST_PAGE = 50;

/** Whole seconds, from the first up to but not including the last. */
export interface Span {
  from: number;
  to: number;
}

export interface Job {
  id: number;
  group: string;
  /** Null for a group's one-off work. */
  name: string | null;
  pool: string;
  overlap: Overlap;
  broadcast: boolean;
  duration: number;
  source: Source;
  streams: Stream[];
}

/** A schedule, shared by all the triggers that have it. */
export interface Timetable {
  spec: ScheduleSpec;
  anchor: number;
  restart: string | null;
  /** How far before the forecast's start an instant may lie and still fire within it. */
  lookback: number;
  series: Series[];
}

/** One trigger's fires: its timetable's instants from `since` on, each `shift` later and making `size` runs. */
export interface Stream {
  job: Job;
  trigger: string;
  timetable: Timetable;
  since: number;
  shift: number;
  size: number;
  /** Whether jitter can be put on it. */
  movable: boolean;
}

export interface Dependent {
  job: Job;
  trigger: string;
  /** By `keyText`. */
  upstreams: string[];
}

export interface Workload {
  jobs: Job[];
  dependents: Dependent[];
  timetables: Timetable[];
  unreadable: number;
}

type Standing = Pick<TriggerRow, "job_id" | "name" | "next_at" | "anchor" | "restart" | "error">;

/** Tells apart the schedules of one zone. */
function timetableKey(spec: NamedTrigger, row: Standing): string {
  const { cron, every, repeat, daily, calendarInterval, at, startAt, endAt, exclude } = spec;
  if (cron && !startAt && !endAt && !exclude) return cron;
  // A `delay` goes by its own job's runs, so it shares with none.
  const own = spec.delay ? [row.job_id, row.name] : (every || calendarInterval) && [startAt ?? row.anchor, row.restart];
  return JSON.stringify([cron, every, repeat, daily, calendarInterval, at, startAt, endAt, exclude, own]);
}

interface Page {
  rows: Pick<JobRow, "id" | "definition">[];
  byJob: Map<number, Standing[]>;
}

async function readPage(db: Session, visible: Sql, after: number, size: number): Promise<Page> {
  const rows: Page["rows"] = await db.all(
    sql`SELECT id, definition FROM {jobs} WHERE id > ${after} AND definition IS NOT NULL AND ${visible} ORDER BY id LIMIT ${size}`,
  );
  const ids = rows.map((row) => row.id);
  const last = ids.at(-1) ?? after;
  // One walk of a range is quicker than a look-up for each id or a scan of the table. Sending the list pays only where
  // most of the range belongs to other jobs.
  const listed = last - after > 2 * ids.length ? sql`AND job_id + 0 ${db.dialect.among("bigint", ids)}` : empty;
  const standings = await db.all<Standing>(
    sql`SELECT job_id, name, next_at, anchor, restart, error FROM {triggers}
      WHERE job_id > ${after} AND job_id <= ${last} ${listed} AND paused = 0`,
  );
  const byJob = new Map<number, Standing[]>();
  for (const row of standings) if (!byJob.get(row.job_id)?.push(row)) byJob.set(row.job_id, [row]);
  return { rows, byJob };
}

function nextPageSize({ rows }: Page): number {
  const characters = rows.reduce((sum, row) => sum + row.definition!.length, 0);
  return Math.min(PAGE.rows, Math.ceil((PAGE.characters * rows.length) / (characters || 1)));
}

/** For fires that are known without a schedule. */
export function fixedTimetable(series: Series[]): Timetable {
  return { spec: {}, anchor: 0, restart: null, lookback: 0, series };
}

export async function readWorkload(db: Session, visible: Sql, span: Span, pacer: Pacer): Promise<Workload> {
  const workload: Workload = { jobs: [], dependents: [], timetables: [], unreadable: 0 };
  const byZone = new Map<string | undefined, Map<string, Timetable>>();
  const idle = fixedTimetable([]);

  const timetableOf = (spec: NamedTrigger, row: Standing): Timetable => {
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

  const addTrigger = (job: Job & { name: string }, spec: NamedTrigger, row: Standing): void => {
    if (spec.dependsOn) {
      const upstreams = upstreamsOf(job.group, spec).map(keyText);
      if (spec.on !== "failure") workload.dependents.push({ job, trigger: spec.name, upstreams });
      return;
    }
    if (row.next_at === null && !spec.delay) return;
    const since = row.next_at ?? -Infinity;
    // Most schedules need not even be compiled for a short span.
    const timetable = since < span.to ? timetableOf(spec, row) : idle;
    const stream = { job, trigger: spec.name, timetable, since, shift: jitterOf(job, spec), size: 1, movable: true };
    // Pushing would reserve room for seventeen, in each of 100,000 arrays.
    if (job.streams.length === 0) job.streams = [stream];
    else job.streams.push(stream);
  };

  for (let page = await readPage(db, visible, -1, FIRST_PAGE); page.rows.length > 0;) {
    const { rows, byJob } = page;
    // The store reads the next page while this one is gone through.
    const coming = readPage(db, visible, rows.at(-1)!.id, nextPageSize(page));
    coming.catch(() => {});
    for (const row of rows) {
      if (pacer.isDue) await pacer.rest();
      const own = byJob.get(row.id);
      const definition = own && definitionOf(row);
      if (own && !definition) workload.unreadable++;
      if (!definition) continue;
      const { group, name, executor: pool, overlap, route } = definition;
      const job = {
        id: row.id,
        group,
        name,
        pool,
        overlap,
        broadcast: route === "broadcast",
        duration: 0,
        source: "assumed" as Source,
        streams: [],
      };
      workload.jobs.push(job);
      for (const standing of own) {
        const spec = definition.triggers.find((each) => each.name === standing.name);
        if (spec && !standing.error) addTrigger(job, spec, standing);
        else workload.unreadable++;
      }
    }
    page = await coming;
  }
  return workload;
}
