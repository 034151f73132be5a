/** What became, or will become, of the instant that someone means by a time. */
import { triggerOfRun } from "../../model/ids.js";
import { isoTime } from "../../model/run.js";
import { readCalendarsChangedAfter } from "../../store/jobs/calendars.js";
import { calendarNames, jitterOf } from "../../store/jobs/definitions.js";
import { keyOf } from "../../store/jobs/rows.js";
import { contextOf } from "../../store/jobs/triggers.js";
import { type PlacedTrigger, readVersionBounds, type Version } from "../../store/jobs/versions.js";
import { findRunsOfJob, findRunsWithMisses } from "../../store/runs/of-job.js";
import { parseDetail, type RunRow } from "../../store/runs/record.js";
import { compileInstants, compileWithExcluded, zoneOf } from "../../time/compile.js";
import { describeSchedule } from "../../time/describe.js";
import { explainInstant, type ScheduleContext } from "../../time/index.js";
import { NO_JITTER } from "../../time/jitter.js";
import { ScheduleError } from "../../time/spec.js";
import type { Finding } from "./answers.js";
import type { Inquiry, Window } from "./inquiry.js";
import { pausesAt } from "./pauses.js";
import { explainUnfired } from "./present.js";
import { about, explainRun } from "./records.js";
import { explainDependent } from "./upstream.js";

/** An instant that the question may be about: one of a trigger's schedule, even if a calendar excludes it. */
interface Candidate {
  trigger: PlacedTrigger;
  context: ScheduleContext;
  instant: number;
  /** Milliseconds from the window's start to the instant, or to the instant plus its jitter. */
  distance: number;
}

const RUNS_SHOWN = 20;

function candidatesOf(inquiry: Inquiry, version: Version, trigger: PlacedTrigger, window: Window): Candidate[] {
  const { calendars } = inquiry;
  const { spec, anchor, number } = trigger;
  const context = contextOf(trigger, calendars);
  const nextFire = inquiry.present.get(number)?.next_at ?? Infinity;
  const withoutCalendars = spec.delay
    ? { next: (after: number) => (nextFire > after ? nextFire : null) }
    : compileWithExcluded(spec, context);
  // A version's instants begin just after it was put, or at that moment for a new interval. A trigger that is overdue,
  // as one put with `initial.from` is, has yet to fire instants from before that.
  const since = Math.min(
    version.from + Number(anchor !== version.from || !spec.every),
    version.until === Infinity ? nextFire : Infinity,
  );
  return [...new Set([NO_JITTER, jitterOf(keyOf(inquiry.job), spec, calendars)])]
    .flatMap((jitter) => {
      const instant = withoutCalendars.next(Math.max(jitter.instantAt(window.from - 1), since - 1)) ?? Infinity;
      return instant <= Math.min(jitter.instantAt(window.to), version.until)
        ? [{ trigger, context, instant, distance: jitter.startOf(instant) - window.from }]
        : [];
    })
    .sort((a, b) => a.distance - b.distance)
    .slice(0, 1);
}

/**
 * The run that stands for a missed instant. Its id is that of the last instant that it covers, so the search goes
 * forward.
 */
async function coveringRun(inquiry: Inquiry, number: number | undefined, instant: number): Promise<RunRow | undefined> {
  const rows = await findRunsWithMisses(inquiry.db, inquiry.job.id, {
    from: instant + 1,
    trigger: number,
    limit: RUNS_SHOWN,
  });
  return rows.find((row) => (parseDetail(row.detail).missedSince ?? Infinity) <= instant);
}

/** Calendars keep no history, so one that has changed since may have excluded the instant then, or may not have. */
async function calendarsChanged({ db }: Inquiry, names: string[], since: number): Promise<Finding[]> {
  const rows = await readCalendarsChangedAfter(db, names, since);
  return rows.map((row) => ({ code: "calendar-changed", calendar: row.name, changedAt: isoTime(row.updated_at) }));
}

async function explainInstantOf(inquiry: Inquiry, { trigger, context, instant }: Candidate): Promise<Finding[]> {
  const { name, number, spec } = trigger;
  const { job, now, horizon } = inquiry;
  const { excludedBy, movedFrom } = explainInstant(spec, context, instant);
  const found: Finding[] = movedFrom ? [{ code: "clock-moved", wallTime: movedFrom, timeZone: spec.timeZone! }] : [];
  const rows = await findRunsOfJob(inquiry.db, job.id, { from: instant, to: instant, limit: RUNS_SHOWN });
  const own = rows.filter((row) => triggerOfRun(row.id) === number);
  const fired = own.some((row) => !parseDetail(row.detail).backfill);
  const covering = fired || excludedBy ? undefined : await coveringRun(inquiry, number, instant);
  if (covering) found.push(...(await explainRun(inquiry, covering, instant)));
  for (const row of own) found.push(...(await explainRun(inquiry, row)));
  if (fired || covering) return about(name, instant, found);

  if (excludedBy) {
    const calendar = typeof excludedBy.calendar === "string" ? excludedBy.calendar : null;
    found.push({ code: "excluded", calendar, index: excludedBy.index });
    found.push(...(await calendarsChanged(inquiry, calendar === null ? [] : [calendar], instant)));
  } else if (instant >= (inquiry.present.get(number)?.next_at ?? Infinity)) {
    found.push(...(await pausesAt(inquiry, now + 1, name)), ...(await explainUnfired(inquiry, trigger, instant)));
  } else if (own.length === 0) {
    const pruned = horizon !== undefined && instant < horizon;
    found.push({ code: "unknown", horizon: pruned ? isoTime(horizon) : null });
    found.push(...(await pausesAt(inquiry, instant, name)));
    found.push(...(await calendarsChanged(inquiry, calendarNames([spec]), instant)));
  }
  return about(name, instant, found);
}

function whyNoInstant(inquiry: Inquiry, version: Version, trigger: PlacedTrigger, time: number): Finding {
  const { name, spec, number } = trigger;
  const { horizon, present, calendars } = inquiry;
  if (spec.delay && horizon !== undefined && time < horizon)
    return { code: "unknown", trigger: name, horizon: isoTime(horizon) };
  const schedule = compileInstants(spec, contextOf(trigger, calendars));
  const zone = zoneOf(spec);
  const firstAt = zone.resolve(zone.wallAt(time));
  if (firstAt < time && !spec.every && !spec.delay && schedule.next(firstAt - 1) === firstAt) {
    return { code: "clock-repeated", trigger: name, firstAt: isoTime(firstAt), timeZone: spec.timeZone! };
  }
  const next = schedule.next(time);
  if (next === null) {
    const row = present.get(number);
    return {
      code: "finished",
      trigger: name,
      lastAt: row?.ordinal && row.next_at === null ? isoTime(row.last_at) : null,
    };
  }
  const known = !spec.delay && next <= version.until;
  return {
    code: "not-scheduled",
    trigger: name,
    version: version.version,
    schedule: describeSchedule(spec, "en", calendars),
    next: known ? isoTime(next) : null,
  };
}

/** For a time at which no stored version was in force. */
async function whyNoJob({ db, job }: Inquiry, time: number): Promise<Finding> {
  if (time >= job.updated_at) {
    return job.definition
      ? { code: "broken", error: "its stored definition is unreadable; put the job again" }
      : { code: "deleted", deletedAt: isoTime(job.updated_at) };
  }
  const bounds = await readVersionBounds(db, job.id, time);
  if (bounds.ended !== null) return { code: "deleted", deletedAt: isoTime(bounds.ended) };
  const began = bounds.began ?? job.updated_at;
  // Unless the first version is still there, old ones have been pruned.
  if ((bounds.oldest ?? job.version) > 1 && time >= job.created_at) return { code: "unknown", horizon: isoTime(began) };
  return { code: "not-created", createdAt: isoTime(Math.min(began, job.created_at)) };
}

/**
 * Turns a schedule that cannot be compiled into a fault of its trigger, so that the other triggers are still explained.
 */
function catchingFaults<T>(trigger: PlacedTrigger, faults: Finding[], work: () => T[]): T[] {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ScheduleError)) throw error;
    faults.push({ code: "broken", trigger: trigger.name, error: error.message });
    return [];
  }
}

export async function explainMoment(inquiry: Inquiry, window: Window): Promise<Finding[]> {
  const { job, versions } = inquiry;
  const inForce = versions.filter(({ from, until }) => from <= window.to && window.from <= until).at(-1);
  const faults: Finding[] = [];
  const all = versions.flatMap((version) =>
    version.triggers
      .filter(({ spec }) => !spec.dependsOn)
      .flatMap((trigger) =>
        catchingFaults(trigger, version === inForce ? faults : [], () => {
          const candidates = candidatesOf(inquiry, version, trigger, window);
          // Its calendars must compile too.
          if (candidates[0]) explainInstant(trigger.spec, candidates[0].context, candidates[0].instant);
          return candidates;
        }),
      ),
  );
  // An instant at exactly the time given is the one asked about. Failing that, each trigger's first in the window may be.
  const exact = all.filter(({ distance }) => distance === 0);
  const candidates = (exact.length > 0 ? exact : all).sort((a, b) => a.instant - b.instant).slice(0, RUNS_SHOWN);

  const found: Finding[] = [];
  for (const each of candidates) found.push(...(await explainInstantOf(inquiry, each)));
  // Runs by hand, of `delay` and `dependsOn` triggers, and for instants from before the job was put.
  const explained = new Set<number | undefined>(candidates.map(({ trigger }) => trigger.number));
  const others = (await findRunsOfJob(inquiry.db, job.id, { ...window, limit: RUNS_SHOWN })).filter(
    (row) => !explained.has(triggerOfRun(row.id)),
  );
  const atWindowStart = others.filter((row) => row.scheduled_at === window.from);
  for (const row of atWindowStart.length > 0 || exact.length > 0 ? atWindowStart : others) {
    found.push(...(await explainRun(inquiry, row)));
    explained.add(triggerOfRun(row.id));
  }

  if (!inForce) {
    const covering = found.length === 0 && (await coveringRun(inquiry, undefined, window.from));
    if (covering) return explainRun(inquiry, covering, window.from);
    return found.length > 0 ? found : [await whyNoJob(inquiry, window.from)];
  }
  const unexplained = inForce.triggers.filter(
    ({ number, name }) => !explained.has(number) && !faults.some((each) => each.trigger === name),
  );
  const answered = found.length > 0;
  for (const trigger of unexplained) {
    if (trigger.spec.dependsOn) {
      const findings = await explainDependent(inquiry, trigger, window);
      found.push(...findings.filter(({ code }) => !answered || code !== "depends-on"));
    } else if (!answered) {
      found.push(...catchingFaults(trigger, faults, () => [whyNoInstant(inquiry, inForce, trigger, window.from)]));
    }
  }
  if (!answered && inForce.triggers.length === 0) found.push({ code: "no-triggers" });
  return [...found, ...faults];
}
