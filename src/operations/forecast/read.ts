/** Reads every job that can fire, a page at a time, keeping only what a forecast needs. Equal schedules become one. */
import sql, { type Sql } from "sql-template-tag";
import type { Overlap } from "../../model/job.js";
import type { Pacer } from "../../runtime/pacer.js";
import type { ScheduleSpec } from "../../schedule/spec.js";
import { definitionOf, jitterOf, keyText, type NamedTrigger, upstreamsOf } from "../../store/job-records.js";
import type { Session } from "../../store/session.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import type { Series } from "./series.js";
import type { Source } from "./view.js";

const PAGE = 2000;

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

function timetableKey(spec: NamedTrigger, row: Standing): string {
  const { cron, every, repeat, daily, calendarInterval, at, timeZone, startAt, endAt, exclude } = spec;
  if (cron && !startAt && !endAt && !exclude) return `${cron} ${timeZone}`;
  // A `delay` goes by its own job's runs, so it shares with none.
  const own = spec.delay ? [row.job_id, row.name] : (every || calendarInterval) && [startAt ?? row.anchor, row.restart];
  return JSON.stringify([cron, every, repeat, daily, calendarInterval, at, timeZone, startAt, endAt, exclude, own]);
}

interface Page {
  rows: Pick<JobRow, "id" | "definition">[];
  byJob: Map<number, Standing[]>;
}

async function readPage(db: Session, visible: Sql, after: number): Promise<Page> {
  const rows: Page["rows"] = await db.all(
    sql`SELECT id, definition FROM {jobs} WHERE id > ${after} AND definition IS NOT NULL AND ${visible} ORDER BY id LIMIT ${PAGE}`,
  );
  const ids = rows.map((row) => row.id);
  // One walk of a range, filtered by the list, is quicker than a look-up for each id or a scan of the table.
  const standings = await db.allAmong<Standing>(
    "bigint",
    ids,
    (among) => sql`SELECT job_id, name, next_at, anchor, restart, error FROM {triggers}
      WHERE job_id > ${after} AND job_id <= ${ids.at(-1)} AND job_id + 0 ${among} AND paused = 0`,
  );
  const byJob = new Map<number, Standing[]>();
  for (const row of standings) if (!byJob.get(row.job_id)?.push(row)) byJob.set(row.job_id, [row]);
  return { rows, byJob };
}

export async function readWorkload(db: Session, visible: Sql, pacer: Pacer): Promise<Workload> {
  const workload: Workload = { jobs: [], dependents: [], timetables: [], unreadable: 0 };
  const timetables = new Map<string, Timetable>();

  const addTrigger = (job: Job & { name: string }, spec: NamedTrigger, row: Standing): void => {
    if (spec.dependsOn) {
      const upstreams = upstreamsOf(job.group, spec).map(keyText);
      if (spec.on !== "failure") workload.dependents.push({ job, trigger: spec.name, upstreams });
      return;
    }
    if (row.next_at === null && !spec.delay) return;
    const key = timetableKey(spec, row);
    let timetable = timetables.get(key);
    if (!timetable) {
      // Its data may be large, and is of no use here.
      if (spec.data !== undefined) spec.data = undefined;
      timetable = { spec, anchor: row.anchor, restart: row.restart, lookback: 0, series: [] };
      timetables.set(key, timetable);
    }
    const since = row.next_at ?? -Infinity;
    const stream = { job, trigger: spec.name, timetable, since, shift: jitterOf(job, spec), size: 1, movable: true };
    // Pushing would reserve room for seventeen, in each of 100,000 arrays.
    job.streams = job.streams.concat(stream);
  };

  for (let page = await readPage(db, visible, -1); page.rows.length > 0;) {
    const { rows, byJob } = page;
    // The store reads the next page while this one is gone through.
    const coming = readPage(db, visible, rows.at(-1)!.id);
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
  return { ...workload, timetables: [...timetables.values()] };
}

/** One-off work that is already scheduled, as one job for each group and pool. */
export async function readOneOffs(db: Session, visible: Sql, from: number, to: number, pacer: Pacer): Promise<Job[]> {
  const rows = await db.all<{ job_group: string; pool: string; due: number; size: number }>(
    sql`SELECT job_group, pool, wake_at - wake_at % 1000 AS due, COUNT(*) AS size FROM {open_runs}
      WHERE wake_at >= ${from} AND wake_at < ${to} AND job_name IS NULL AND cancelled = 0 AND ${visible}
      AND NOT EXISTS (SELECT 1 FROM {paused_groups} p WHERE p.job_group IN ({open_runs}.job_group, ''))
      GROUP BY job_group, pool, wake_at - wake_at % 1000`,
  );
  const jobs = new Map<string, Job>();
  for (const { job_group: group, pool, due, size } of rows) {
    if (pacer.isDue) await pacer.rest();
    const key = keyText({ group, name: pool });
    const job = jobs.get(key) ?? {
      id: 0,
      group,
      name: null,
      pool,
      overlap: "allow",
      broadcast: false,
      duration: 0,
      source: "assumed",
      streams: [],
    };
    jobs.set(key, job);
    const timetable = {
      spec: {},
      anchor: 0,
      restart: null,
      lookback: 0,
      series: [{ first: due, step: 0, count: 1, gap: Infinity }],
    };
    job.streams.push({ job, trigger: "", timetable, since: 0, shift: 0, size, movable: false });
  }
  return [...jobs.values()];
}
