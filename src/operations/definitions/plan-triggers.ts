/** What becomes of a job's trigger rows when its definition or a calendar changes. No I/O. */
import { isDeepStrictEqual } from "node:util";
import { invalidInput, type Issue } from "../../model/errors.js";
import type { ParsedJob } from "../../model/job.js";
import { atField } from "../../model/validate.js";
import type { RunRecord } from "../../runs/lifecycle.js";
import type { Calendars } from "../../store/jobs/calendars.js";
import { jitterOf, type NamedTrigger, type StoredJob } from "../../store/jobs/definitions.js";
import type { SeriesInstant } from "../../store/jobs/fired.js";
import { dependentSeries, removedTriggersSeries } from "../../store/jobs/fired-series.js";
import { EVERY_GROUP } from "../../store/jobs/paused-groups.js";
import { keyOf } from "../../store/jobs/rows.js";
import { contextOf, PAUSED_BY } from "../../store/jobs/triggers.js";
import type { RunDetail } from "../../store/runs/record.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import { parseDuration } from "../../time/duration.js";
import { compileSchedule, firstFire, parseInstant } from "../../time/index.js";
import type { InstantSet } from "../../time/instant-set.js";
import { ScheduleError } from "../../time/spec.js";
import { FURTHEST_FIRE_AHEAD, instantOfAt } from "./earlier-fires.js";
import { matchTriggers } from "./match-triggers.js";
import { runsOwedBy } from "./owed-instants.js";
import { hasDefaultName } from "./trigger-names.js";

/** What all the triggers of one write are planned against. */
export interface TriggerContext {
  now: number;
  calendars: Calendars;
  /** The calendars as they were before this write. */
  oldCalendars: Calendars;
}

export interface TriggerChange {
  job: JobRow;
  before: StoredJob | undefined;
  after: NamedTrigger[];
  rows: TriggerRow[];
  /** Those of `rows` whose `delay` has run past its end. */
  spent: TriggerRow[];
  /** The last instants of the triggers that earlier writes removed from a job with this key. */
  earlierFires: InstantSet | undefined;
  /** From `pausesOf`. */
  paused: number;
  initial?: ParsedJob["initial"];
  path: Issue["path"];
}

export interface PlannedTriggers {
  rows: TriggerRow[];
  lastNumber: number;
  /** Pending runs and misfire records for the instants that were due, and not yet fired, when their trigger was removed. */
  owed: RunRecord[];
  /** The last instant of each removed trigger, which is to be remembered. */
  lastFires: SeriesInstant[];
  /** For each `dependsOn` trigger whose condition changes, its old and new series of fired instants. */
  movedSeries: [from: string, to: string][];
}

/** A trigger's `wake_at`. It is null while the trigger is paused, so that no node loads it. */
export function wakeOf(row: Pick<TriggerRow, "paused" | "next_at">): number | null {
  return row.paused ? null : row.next_at;
}

/** The bits that the job, its group and the cluster put on every trigger. */
export function pausesOf(job: JobRow, pausedGroups: ReadonlySet<string>): number {
  return (
    (job.paused ? PAUSED_BY.job : 0) |
    (pausedGroups.has(job.job_group) ? PAUSED_BY.group : 0) |
    (pausedGroups.has(EVERY_GROUP) ? PAUSED_BY.all : 0)
  );
}

export function earliestWake(rows: TriggerRow[]): number | null {
  const earliest = Math.min(...rows.map((row) => row.wake_at ?? Infinity));
  return earliest === Infinity ? null : earliest;
}

/** What takes instants away from a schedule. Ends and calendars are read in the trigger's zone. */
function boundsOf({ startAt, endAt, exclude = [], timeZone = "UTC" }: NamedTrigger, calendars: Calendars): unknown {
  if (endAt === undefined && exclude.length === 0) return undefined;
  return [startAt, endAt, timeZone, exclude.map((each) => (typeof each === "string" ? calendars.get(each) : each))];
}

/** The next fire under a new end or new calendars. Overdue instants stay due, and no earlier instant becomes due. */
function replan(
  trigger: NamedTrigger,
  row: TriggerRow,
  spent: boolean,
  { now, calendars }: TriggerContext,
): number | null {
  const context = contextOf(row, calendars);
  if (trigger.at) return row.ordinal > 0 ? null : firstFire(trigger, context, now);
  const schedule = compileSchedule(trigger, context);
  if (trigger.delay) {
    if (row.ordinal === 0) return firstFire(trigger, context, Math.min(now, row.next_at ?? now));
    if (spent) return schedule.next(now);
    return row.next_at === null ? null : schedule.next(row.next_at - parseDuration(trigger.delay));
  }
  return schedule.next(Math.max(Math.min(now, (row.next_at ?? Infinity) - 1), row.last_at ?? -Infinity));
}

/** What the job's removed triggers, of this write and of earlier ones, have fired. */
interface Fired {
  has(instant: number): boolean;
  /** -Infinity if there is none. */
  latest: number;
}

/**
 * Where a new trigger starts. `from` is its `initial.from`, and `replaces` is true if the edit removes another trigger.
 */
function start(
  trigger: NamedTrigger,
  { from, replaces, fired }: { from: string | undefined; replaces: boolean; fired: Fired },
  { now, calendars }: TriggerContext,
): Pick<TriggerRow, "anchor" | "ordinal" | "next_at" | "last_at"> {
  if (trigger.dependsOn) return { anchor: now, ordinal: 0, next_at: null, last_at: null };
  if (trigger.at && fired.has(instantOfAt(trigger))) {
    return { anchor: now, ordinal: 1, next_at: null, last_at: instantOfAt(trigger) };
  }
  // An `at` is owed even if it is past, so only its own instant counts against it.
  const floor = trigger.at ? -Infinity : fired.latest;
  if (from !== undefined) {
    const anchor = parseInstant(from, trigger.timeZone);
    const last_at = Math.max(anchor - 1, floor);
    const next_at = trigger.delay ? last_at + 1 : compileSchedule(trigger, { anchor, calendars }).next(last_at);
    return { anchor, ordinal: 0, next_at, last_at };
  }
  // A new interval fires at once, as in Quartz. One that replaces another waits an interval, so that an edit causes no run.
  const waits = replaces && !trigger.startAt;
  const firstFrom = (time: number): Pick<TriggerRow, "anchor" | "next_at"> => {
    const anchor = waits && trigger.every ? time + parseDuration(trigger.every) : time;
    const context = { anchor, calendars };
    const next_at =
      waits && (trigger.calendarInterval || trigger.delay)
        ? compileSchedule(trigger, context).next(time)
        : firstFire(trigger, context, time);
    return { anchor, next_at };
  };
  let { anchor, next_at } = firstFrom(now);
  if (next_at === null) throw new ScheduleError("this schedule can never fire");
  if (next_at <= floor) {
    const countsFromPut = !trigger.startAt && !trigger.cron && !trigger.daily;
    if (countsFromPut || trigger.delay) ({ anchor, next_at } = firstFrom(waits ? floor : floor + 1));
    else next_at = compileSchedule(trigger, { anchor, calendars }).next(floor);
  }
  // With `last_at` set, a later change of a calendar cannot bring the next fire back to an instant that has fired.
  return { anchor, ordinal: 0, next_at, last_at: floor > now ? floor : null };
}

/** A trigger whose schedule is unchanged keeps its row, under any name or spelling. Any other starts afresh. */
export function planTriggers(change: TriggerChange, context: TriggerContext): PlannedTriggers {
  const { job, after, earlierFires, path } = change;
  const key = keyOf(job);
  const before = new Map(change.before?.triggers.map((trigger) => [trigger.name, trigger]));
  const { kept, removed } = matchTriggers(key, before, after, change.rows);

  const isReplaced = after.some((_, i) => !kept[i]);
  const runUnderSuccessor = (instant: number): RunDetail | undefined => {
    const { now, calendars } = context;
    const hasInstant = (trigger: NamedTrigger): boolean =>
      compileSchedule(trigger, { anchor: now, calendars }).next(instant - 1) === instant;
    const successor = after.find(
      (each, i) =>
        !kept[i] && !each.dependsOn && !each.delay && atField([...path, "triggers", i], () => hasInstant(each)),
    );
    if (!successor) return undefined;
    const notBefore = jitterOf(key, successor, calendars).startOf(instant);
    return { data: successor.data, priority: successor.priority, notBefore };
  };
  const owed: RunRecord[] = [];
  const lastInstants: number[] = [];
  for (const row of removed.values()) {
    const trigger = before.get(row.name);
    const records = trigger
      ? runsOwedBy({ job, trigger, row, calendars: context.oldCalendars, isReplaced, runUnderSuccessor }, context.now)
      : [];
    for (const record of records) owed.push(record);
    const last = records.at(-1)?.row.scheduled_at ?? (row.ordinal > 0 ? row.last_at : null);
    if (last !== null && !trigger?.dependsOn) lastInstants.push(last);
  }
  const furthest = context.now + FURTHEST_FIRE_AHEAD;
  const fired: Fired = {
    has: (instant) => lastInstants.includes(instant) || Boolean(earlierFires?.has(instant)),
    latest: Math.max(earlierFires?.latestBy(furthest) ?? -Infinity, ...lastInstants.filter((each) => each <= furthest)),
  };

  const initial = change.initial?.triggers ?? {};
  const unknown = Object.keys(initial).find((name) => !after.some((trigger) => trigger.name === name));
  if (unknown)
    throw invalidInput([{ path: [...path, "initial", "triggers", unknown], message: "no trigger has this name" }]);

  // An edited trigger stays paused. It is known by its name, unless that was made from what the edit has changed.
  const predecessorOf = (trigger: NamedTrigger): TriggerRow | undefined => {
    if (removed.size !== 1 || removed.has(trigger.name)) return removed.get(trigger.name);
    const [row] = removed.values();
    const old = before.get(row!.name);
    const isSoleSuccessor = after.every((each, i) => each === trigger || kept[i]);
    return old && isSoleSuccessor && hasDefaultName(old) && hasDefaultName(trigger) ? row : undefined;
  };

  let lastNumber = job.last_trigger;
  const rows = after.map((trigger, i) =>
    atField([...path, "triggers", i], (): TriggerRow => {
      const old = kept[i];
      let row: TriggerRow;
      if (old) {
        const same = isDeepStrictEqual(
          boundsOf(before.get(old.name)!, context.oldCalendars),
          boundsOf(trigger, context.calendars),
        );
        const spent = change.spent.includes(old);
        const keepsNext = trigger.dependsOn || (same && !(spent && old.error !== null));
        const next_at = keepsNext ? old.next_at : replan(trigger, old, spent, context);
        row = { ...old, name: trigger.name, version: old.version + 1, next_at, error: null };
      } else {
        const given = Object.hasOwn(initial, trigger.name) ? initial[trigger.name] : undefined;
        const predecessor = predecessorOf(trigger);
        row = {
          job_id: job.id,
          number: ++lastNumber,
          name: trigger.name,
          version: 1,
          ...start(trigger, { from: given?.from, replaces: removed.size > 0, fired }, context),
          wake_at: null,
          restart: null,
          paused: change.paused | (given?.paused ? PAUSED_BY.trigger : (predecessor?.paused ?? 0) & PAUSED_BY.trigger),
          resumed_at: null,
          excused_through: null,
          error: null,
        };
      }
      row.wake_at = wakeOf(row);
      return row;
    }),
  );
  const movedSeries = after
    .flatMap((trigger, i): [string, string][] =>
      trigger.dependsOn && kept[i]
        ? [[dependentSeries(key, before.get(kept[i].name)!), dependentSeries(key, trigger)]]
        : [],
    )
    .filter(([from, to]) => from !== to);
  const lastFires = lastInstants.map((instant): SeriesInstant => [removedTriggersSeries(key), instant]);
  return { rows, lastNumber, owed, lastFires, movedSeries };
}
