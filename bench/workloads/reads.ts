/** What the dashboard asks for, as it usually does and as it least should. */
import type { Api } from "carillon";
import { variedJob } from "../harness/varied.js";

const DAY = 86_400_000;
const ago = (time: number): string => new Date(Date.now() - time).toISOString();

export interface Read {
  name: string;
  call: () => Promise<unknown>;
  /** A second call would have less to do. */
  once?: boolean;
}

export async function readsOf(api: Api): Promise<Read[]> {
  const { items: listed, cursor: jobCursor } = await api.jobs.list({ limit: 50 });
  const keys = listed.map(({ group, name }) => ({ group, name }));
  const job = keys[0]!;
  const { group } = job;
  const trigger = listed[0]!.triggers[0]!.name;
  const failure = (await api.runs.list({ state: "failed", limit: 1 })).items[0]!;
  const runCursor = (await api.runs.list({ state: "succeeded", limit: 1000 })).cursor ?? undefined;

  const reads: Record<string, Read["call"]> = {
    "cluster.status": () => api.cluster.status(),
    "nodes.list": () => api.nodes.list(),
    "executors.list": () => api.executors.list(),
    "groups.list": () => api.groups.list(),
    "calendars.list": () => api.calendars.list(),
    "calendars.get": () => api.calendars.get("holidays"),
    "tokens.list": () => api.tokens.list(),
    "audit.list": () => api.audit.list(),
    "audit.list, one job's": () => api.audit.list({ group, target: job.name }),
    "audit.list, an actor with none": () => api.audit.list({ actor: "nobody" }),
    "alerts.list": () => api.alerts.list(),
    "alerts.deliveries": () => api.alerts.deliveries(),
    "alerts.destinations": () => api.alerts.destinations(),

    "stats.series, an hour": () => api.stats.series(),
    "stats.series, a day": () => api.stats.series({ minutes: 1440, step: 10 }),
    "stats.attention, an hour": () => api.stats.attention(),
    "stats.attention, a day": () => api.stats.attention({ minutes: 1440 }),
    "stats.pools": () => api.stats.pools(),

    "jobs.list": () => api.jobs.list(),
    "jobs.list, second page": () => api.jobs.list({ cursor: jobCursor ?? undefined }),
    "jobs.list, 1,000 at once": () => api.jobs.list({ limit: 1000 }),
    "jobs.list, a group": () => api.jobs.list({ group }),
    "jobs.list, a search with many matches": () => api.jobs.list({ search: "job-1" }),
    "jobs.list, a search with none": () => api.jobs.list({ search: "nothing" }),
    "jobs.list, a pool with none": () => api.jobs.list({ pool: "nothing" }),
    "jobs.list, paused, with none": () => api.jobs.list({ paused: true }),
    "jobs.glance, 50 jobs": () => api.jobs.glance(keys),
    "jobs.get": () => api.jobs.get(job),
    "jobs.graph": () => api.jobs.graph(job),
    "jobs.explain, now": () => api.jobs.explain(job),
    "jobs.explain, three days ago": () => api.jobs.explain(job, { at: ago(3 * DAY) }),
    "jobs.export, a group": () => api.jobs.export({ group }),
    "triggers.list": () => api.triggers.list(job),
    "triggers.get": () => api.triggers.get(job, trigger),

    "runs.list": () => api.runs.list(),
    "runs.list, after 1,000": () => api.runs.list({ state: "succeeded", cursor: runCursor }),
    "runs.list, unfinished": () => api.runs.list({ state: ["pending", "running"] }),
    "runs.list, failures": () => api.runs.list({ state: ["failed", "timed-out", "lost"] }),
    "runs.list, a rare state": () => api.runs.list({ state: "lost" }),
    "runs.list, a job": () => api.runs.list({ job }),
    "runs.list, a job's failures": () => api.runs.list({ job, state: "failed" }),
    "runs.list, a group": () => api.runs.list({ group }),
    "runs.list, a group with none": () => api.runs.list({ group: "nothing" }),
    "runs.list, a task with none": () => api.runs.list({ task: "nothing" }),
    "runs.list, a pool with none": () => api.runs.list({ pool: "nothing" }),
    "runs.list, the last day": () => api.runs.list({ from: ago(DAY) }),
    "runs.list, an hour five days ago": () => api.runs.list({ from: ago(5 * DAY + DAY / 24), to: ago(5 * DAY) }),
    "runs.get": () => api.runs.get(failure.id),
    "runs.logs": () => api.runs.logs(failure.id),

    "backfills.list": () => api.backfills.list(),
    "forecast.get, an hour": () => api.forecast.get({ period: "1h" }),
    "forecast.get, a day": () => api.forecast.get({ period: "1d" }),
    "forecast.get, a day of one group": () => api.forecast.get({ period: "1d", group }),
  };
  return Object.entries(reads).map(([name, call]) => ({ name, call }));
}

/** The largest calls that others make meanwhile. They go last, as they change what there is to read. */
export function bulkCallsOf(api: Api, count: number): Read[] {
  const group = "bulk";
  const jobs = Array.from({ length: count }, (_, i) => variedJob(i, group));
  const runs = jobs.map(({ data }) => ({ group, in: "1d", data }));
  const calls: Record<string, Read["call"]> = {
    "jobs.put": () => api.jobs.put(jobs),
    "jobs.apply": () => api.jobs.apply({ source: group, jobs }),
    "jobs.export": () => api.jobs.export({ group }),
    "runs.schedule": () => api.runs.schedule("idle", runs),
    "groups.pause": () => api.groups.pause(group),
    "groups.delete": () => api.groups.delete(group),
  };
  return Object.entries(calls).map(([name, call]) => ({ name: `in bulk, ${name}`, call, once: true }));
}
