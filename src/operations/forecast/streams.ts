/** Works out when each stream fires: once for each timetable, however many triggers share it. */
import type { Pacer } from "../../runtime/pacer.js";
import { readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames } from "../../store/jobs/definitions.js";
import { keyText } from "../../store/jobs/rows.js";
import { contextOf } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import { DAY } from "../../time/civil.js";
import { parseInterval } from "../../time/interval.js";
import { hasBoundedJitter, Leeway } from "../../time/jitter.js";
import { ScheduleError } from "../../time/spec.js";
import type { Dependent, ForecastJob, Span, Stream, Workload } from "./read.js";
import { type ForecastSeries, seriesOf, withLeeway } from "./series.js";

/** Treats a `delay` as an interval, of the delay plus the job's duration, that starts at its next fire. */
function delayAsInterval({ job, timetable, since }: Stream, { from }: Span): void {
  const { delay, startAt: _startAt, ...rest } = timetable.spec;
  timetable.spec = { ...rest, every: `${parseInterval(delay!) + Math.round(job.duration)}ms` };
  timetable.anchor = Number.isFinite(since) ? since : from + parseInterval(delay!);
}

function firesOf({ streams }: ForecastJob): number {
  return streams.reduce((sum, { timetable }) => timetable.series.reduce((all, { count }) => all + count, sum), 0);
}

/** A dependent is taken to follow the upstream job that fires least, starting when the slowest of them ends. */
function follow({ job, trigger }: Dependent, upstreams: ForecastJob[]): Stream[] {
  const lead = upstreams.reduce((a, b) => (firesOf(b) < firesOf(a) ? b : a));
  const shift = Math.max(...upstreams.map((each) => (each.streams[0]?.shift ?? 0) + each.duration));
  return lead.streams.map((stream) => ({ ...stream, job, trigger, shift, movable: false }));
}

/** Upstream first, so that a chain of any length needs no recursion. */
async function attachDependents({ jobs, dependents }: Workload, pacer: Pacer): Promise<void> {
  if (dependents.length === 0) return;
  const byKey = new Map<string, ForecastJob>();
  await pacer.each(jobs, (job) => byKey.set(keyText({ group: job.group, name: job.name! }), job));
  const unsettled = new Map<ForecastJob, number>();
  const possible: Dependent[] = [];
  await pacer.each(dependents, (dependent) => {
    // One that names a paused job, or one outside the groups that were read, never becomes ready.
    if (!dependent.upstreams.every((key) => byKey.has(key))) return;
    possible.push(dependent);
    unsettled.set(dependent.job, (unsettled.get(dependent.job) ?? 0) + 1);
  });
  const waiting = new Map<ForecastJob, Dependent[]>();
  const waits = new Map<Dependent, number>();
  const ready: Dependent[] = [];
  await pacer.each(possible, (dependent) => {
    const open = dependent.upstreams.map((key) => byKey.get(key)!).filter((job) => unsettled.has(job));
    waits.set(dependent, open.length);
    if (open.length === 0) ready.push(dependent);
    for (const job of open) if (!waiting.get(job)?.push(dependent)) waiting.set(job, [dependent]);
  });
  for (const dependent of ready) {
    if (pacer.isDue) await pacer.rest();
    const { job, upstreams } = dependent;
    job.streams.push(
      ...follow(
        dependent,
        upstreams.map((key) => byKey.get(key)!),
      ),
    );
    if (unsettled.set(job, unsettled.get(job)! - 1).get(job) !== 0) continue;
    for (const next of waiting.get(job) ?? [])
      if (waits.set(next, waits.get(next)! - 1).get(next) === 0) ready.push(next);
  }
}

/** The jobs' durations must be known. */
export async function fillTimetables(db: Session, workload: Workload, span: Span, pacer: Pacer): Promise<void> {
  const { jobs, timetables } = workload;
  const names = new Set<string>();
  await pacer.each(jobs, (job) => {
    for (const stream of job.streams) {
      const { timetable, shift, since } = stream;
      if (timetable.spec.delay) delayAsInterval(stream, span);
      if (timetable.spec.exclude) for (const name of calendarNames([timetable.spec])) names.add(name);
      const lookback = Math.ceil(Math.min(shift + job.duration, span.from - since, DAY));
      if (lookback > timetable.lookback) timetable.lookback = lookback;
    }
  });
  const calendars = await readCalendars(db, [...names]);
  for (const timetable of timetables) {
    const { spec, lookback } = timetable;
    const found: ForecastSeries[] = [];
    try {
      const all = seriesOf(spec, contextOf(timetable, calendars), span.from - lookback - 1, span.to - 1);
      for (const series of hasBoundedJitter(spec) ? withLeeway(all, new Leeway(spec, calendars)) : all) {
        if (found.push(series) > 1 && pacer.isDue) await pacer.rest();
      }
    } catch (error) {
      if (!(error instanceof ScheduleError || error instanceof SyntaxError)) throw error;
      workload.unreadable++;
    }
    // A copy has none of the spare capacity that pushing reserved.
    timetable.series = found.slice();
    if (pacer.isDue) await pacer.rest();
  }
  await attachDependents(workload, pacer);
}
