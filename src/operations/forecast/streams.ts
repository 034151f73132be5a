/** Works out when each stream fires: once for each timetable, however many triggers share it. */
import type { Pacer } from "../../runtime/pacer.js";
import { DAY } from "../../schedule/civil.js";
import { parseInterval } from "../../schedule/interval.js";
import { ScheduleError, type ScheduleSpec } from "../../schedule/spec.js";
import { calendarNames, type Calendars, contextOf, keyText, readCalendars } from "../../store/job-records.js";
import type { Session } from "../../store/session.js";
import type { Dependent, Job, Stream, Timetable, Workload } from "./read.js";
import { seriesOf } from "./series.js";

export interface Span {
  from: number;
  to: number;
}

/** A `delay` is an interval of its pause plus its job's run, from its next fire. */
function settleDelay({ job, timetable, since }: Stream, { from }: Span): void {
  const { delay, startAt: _startAt, ...rest } = timetable.spec;
  timetable.spec = { ...rest, every: `${parseInterval(delay!) + Math.round(job.duration)}ms` };
  timetable.anchor = Number.isFinite(since) ? since : from + parseInterval(delay!);
}

function firesOf({ streams }: Job): number {
  return streams.reduce((sum, { timetable }) => timetable.series.reduce((all, { count }) => all + count, sum), 0);
}

/** A dependent is taken to follow the upstream job that fires least, starting when the slowest of them ends. */
function follow({ job, trigger }: Dependent, upstreams: Job[]): Stream[] {
  const lead = upstreams.reduce((a, b) => (firesOf(b) < firesOf(a) ? b : a));
  const shift = Math.max(...upstreams.map((each) => (each.streams[0]?.shift ?? 0) + each.duration));
  return lead.streams.map((stream) => ({ ...stream, job, trigger, shift, movable: false }));
}

/** Upstream first, so that a chain of any length needs no recursion. */
async function attachDependents({ jobs, dependents }: Workload, pacer: Pacer): Promise<void> {
  if (dependents.length === 0) return;
  const byKey = new Map(jobs.map((job) => [keyText({ group: job.group, name: job.name! }), job]));
  const unsettled = new Map<Job, number>();
  // One that names a paused job, or one that is not in sight, never becomes ready.
  const possible = dependents.filter(({ upstreams }) => upstreams.every((key) => byKey.has(key)));
  for (const { job } of possible) unsettled.set(job, (unsettled.get(job) ?? 0) + 1);
  const waiting = new Map<Job, Dependent[]>();
  const waits = new Map<Dependent, number>();
  for (const dependent of possible) {
    if (pacer.isDue) await pacer.rest();
    const open = dependent.upstreams.map((key) => byKey.get(key)!).filter((job) => unsettled.has(job));
    waits.set(dependent, open.length);
    for (const job of open) if (!waiting.get(job)?.push(dependent)) waiting.set(job, [dependent]);
  }
  const ready = possible.filter((dependent) => waits.get(dependent) === 0);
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

async function fill(timetable: Timetable, { from, to }: Span, calendars: Calendars, pacer: Pacer): Promise<void> {
  const { spec, lookback } = timetable;
  for (const series of seriesOf(spec, contextOf(timetable, calendars), from - lookback - 1, to - 1)) {
    timetable.series.push(series);
    if (pacer.isDue) await pacer.rest();
  }
  // Gives back the room that pushing reserved.
  timetable.series = timetable.series.slice();
}

/** The jobs' durations must be known. */
export async function fillTimetables(db: Session, workload: Workload, span: Span, pacer: Pacer): Promise<void> {
  const { jobs, timetables } = workload;
  for (const job of jobs) {
    if (pacer.isDue) await pacer.rest();
    for (const stream of job.streams) {
      const { timetable, shift, since } = stream;
      if (timetable.spec.delay) settleDelay(stream, span);
      timetable.lookback = Math.max(timetable.lookback, Math.min(shift + job.duration, span.from - since, DAY));
    }
  }
  const excluding: ScheduleSpec[] = timetables.filter(({ spec }) => spec.exclude).map(({ spec }) => spec);
  const calendars = await readCalendars(db, calendarNames(excluding));
  for (const timetable of timetables) {
    timetable.lookback = Math.ceil(timetable.lookback);
    try {
      await fill(timetable, span, calendars, pacer);
    } catch (error) {
      if (!(error instanceof ScheduleError || error instanceof SyntaxError)) throw error;
      workload.unreadable++;
    }
    if (pacer.isDue) await pacer.rest();
  }
  await attachDependents(workload, pacer);
}
