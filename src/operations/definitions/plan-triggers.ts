/** What becomes of a job's trigger rows when its definition or a calendar changes. No I/O. */
import { isDeepStrictEqual } from "node:util";
import { invalidInput, type Issue } from "../../model/errors.js";
import { fireRunId } from "../../model/ids.js";
import type { ParsedJob } from "../../model/job.js";
import { WHEN_KEYS } from "../../model/trigger.js";
import { atField } from "../../model/validate.js";
import { createRun, finishRun, type RunRecord, subjectOfJob } from "../../runs/lifecycle.js";
import type { Calendars } from "../../store/jobs/calendars.js";
import type { NamedTrigger, StoredJob } from "../../store/jobs/definitions.js";
import { contextOf, PAUSED_BY } from "../../store/jobs/triggers.js";
import type { RunDetail } from "../../store/runs/record.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import { parseDuration } from "../../time/duration.js";
import { compileSchedule, firstFire, parseInstant } from "../../time/index.js";
import { ScheduleError } from "../../time/spec.js";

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
  /** The bits that the job, its group and the cluster put on every trigger. */
  paused: number;
  initial?: ParsedJob["initial"];
  path: Issue["path"];
}

export interface PlannedTriggers {
  rows: TriggerRow[];
  lastNumber: number;
  /** Misfire records for the instants that were due, and not yet fired, when their trigger was removed. */
  owed: RunRecord[];
}

/** A trigger's `wake_at`. It is null while the trigger is paused, so that no node loads it. */
export function wakeOf(row: Pick<TriggerRow, "paused" | "next_at">): number | null {
  return row.paused ? null : row.next_at;
}

export function earliestWake(rows: TriggerRow[]): number | null {
  const earliest = Math.min(...rows.map((row) => row.wake_at ?? Infinity));
  return earliest === Infinity ? null : earliest;
}

const whenOf = (trigger: NamedTrigger): string => JSON.stringify(WHEN_KEYS.map((key) => trigger[key]));

function exclusionsOf({ endAt, exclude = [] }: NamedTrigger, calendars: Calendars): unknown {
  return [endAt, exclude.map((each) => (typeof each === "string" ? calendars.get(each) : each))];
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
    if (row.ordinal === 0) return firstFire(trigger, context, now);
    if (spent) return schedule.next(now);
    return row.next_at === null ? null : schedule.next(row.next_at - parseDuration(trigger.delay));
  }
  return schedule.next(Math.max(Math.min(now, (row.next_at ?? Infinity) - 1), row.last_at ?? -Infinity));
}

/**
 * Where a new trigger starts. `from` is its `initial.from`, and `replaces` is true if the edit removes another trigger.
 */
function start(
  trigger: NamedTrigger,
  { from, replaces }: { from: string | undefined; replaces: boolean },
  { now, calendars }: TriggerContext,
): Pick<TriggerRow, "anchor" | "next_at" | "last_at"> {
  if (trigger.dependsOn) return { anchor: now, next_at: null, last_at: null };
  if (from !== undefined) {
    const anchor = parseInstant(from, trigger.timeZone);
    const next_at = trigger.delay ? anchor : compileSchedule(trigger, { anchor, calendars }).next(anchor - 1);
    return { anchor, next_at, last_at: anchor - 1 };
  }
  // A new interval fires at once, as in Quartz. One that replaces another waits an interval, so that an edit causes no run.
  const waits = replaces && !trigger.startAt;
  const anchor = waits && trigger.every ? now + parseDuration(trigger.every) : now;
  const context = { anchor, calendars };
  const next_at =
    waits && (trigger.calendarInterval || trigger.delay)
      ? compileSchedule(trigger, context).next(now)
      : firstFire(trigger, context, now);
  if (next_at === null) throw new ScheduleError("this schedule can never fire");
  return { anchor, next_at, last_at: null };
}

function owedBy(job: JobRow, trigger: NamedTrigger | undefined, row: TriggerRow, context: TriggerContext): RunRecord[] {
  if (!trigger || row.error !== null || row.next_at === null || row.next_at > context.now) return [];
  const later = trigger.delay
    ? { count: 0, last: null }
    : compileSchedule(trigger, contextOf(row, context.oldCalendars)).between(row.next_at, context.now);
  const last = later.last ?? row.next_at;
  const detail: RunDetail = { cause: "changed", missed: later.count, missedSince: row.next_at };
  const run = createRun(
    fireRunId(job.id, last, row.number, row.ordinal + 1),
    subjectOfJob(job, row.name),
    last,
    detail,
  );
  finishRun(run, { state: "misfired", at: context.now });
  return [{ isNewFire: true, ...run }];
}

/** A trigger whose schedule is unchanged keeps its row, even under a new name. Any other starts afresh. */
export function planTriggers(change: TriggerChange, context: TriggerContext): PlannedTriggers {
  const { job, after, path } = change;
  const before = new Map(change.before?.triggers.map((trigger) => [trigger.name, trigger]));
  const whens = new Map([...before].map(([name, trigger]) => [name, whenOf(trigger)]));
  const left = new Map(change.rows.map((row) => [row.name, row]));
  const take = (name: string | undefined): TriggerRow | undefined => {
    const row = name === undefined ? undefined : left.get(name);
    if (row) left.delete(row.name);
    return row;
  };
  const kept = after
    .map((trigger) =>
      whens.has(trigger.name) && whens.get(trigger.name) === whenOf(trigger) ? take(trigger.name) : undefined,
    )
    .map((row, i) => {
      if (row || left.size === 0) return row;
      const when = whenOf(after[i]!);
      return take([...left.keys()].find((name) => whens.get(name) === when));
    });

  const initial = change.initial?.triggers ?? {};
  const unknown = Object.keys(initial).find((name) => !after.some((trigger) => trigger.name === name));
  if (unknown)
    throw invalidInput([{ path: [...path, "initial", "triggers", unknown], message: "no trigger has this name" }]);

  let lastNumber = job.last_trigger;
  const rows = after.map((trigger, i) =>
    atField([...path, "triggers", i], (): TriggerRow => {
      const old = kept[i];
      let row: TriggerRow;
      if (old) {
        const same = isDeepStrictEqual(
          exclusionsOf(before.get(old.name)!, context.oldCalendars),
          exclusionsOf(trigger, context.calendars),
        );
        const spent = change.spent.includes(old);
        const keepsNext = trigger.dependsOn || (same && !(spent && old.error !== null));
        const next_at = keepsNext ? old.next_at : replan(trigger, old, spent, context);
        row = { ...old, name: trigger.name, version: old.version + 1, next_at, error: null };
      } else {
        const given = Object.hasOwn(initial, trigger.name) ? initial[trigger.name] : undefined;
        // An edited trigger stays paused, also when the edit changed the name that it had by default.
        const predecessor = left.get(trigger.name) ?? (left.size === 1 ? [...left.values()][0] : undefined);
        row = {
          job_id: job.id,
          number: ++lastNumber,
          name: trigger.name,
          version: 1,
          ordinal: 0,
          ...start(trigger, { from: given?.from, replaces: left.size > 0 }, context),
          wake_at: null,
          restart: null,
          paused: change.paused | (given?.paused ? PAUSED_BY.trigger : (predecessor?.paused ?? 0) & PAUSED_BY.trigger),
          resumed_at: null,
          error: null,
        };
      }
      row.wake_at = wakeOf(row);
      return row;
    }),
  );
  return {
    rows,
    lastNumber,
    owed: [...left.values()].flatMap((row) => owedBy(job, before.get(row.name), row, context)),
  };
}
