/** What becomes of the instants that were due, and not yet fired, when an edit removed their trigger. No I/O. */
import { fireRunId } from "../../model/ids.js";
import { thresholdOf } from "../../model/trigger.js";
import { createRun, finishRun, type RunRecord, subjectOfJob } from "../../runs/lifecycle.js";
import type { Calendars } from "../../store/jobs/calendars.js";
import { jitterOf, type NamedTrigger } from "../../store/jobs/definitions.js";
import { keyOf } from "../../store/jobs/rows.js";
import { contextOf } from "../../store/jobs/triggers.js";
import type { RunDetail } from "../../store/runs/record.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import { compileSchedule } from "../../time/index.js";

export interface RemovedTrigger {
  job: JobRow;
  trigger: NamedTrigger;
  row: TriggerRow;
  /** As they were before the edit. */
  calendars: Calendars;
  /** The edit gives the job another schedule, so it is not meant to stop. */
  isReplaced: boolean;
  /** How one of the edit's new triggers would run this instant, if any has it. */
  runUnderSuccessor: (instant: number) => RunDetail | undefined;
}

/**
 * Oldest first. Waiting for room is never a misfire, so when a schedule is replaced, the instants that were waiting for
 * room become pending runs. So do those that were waiting for their jitter, if a new schedule has them too. One `misfired`
 * record stands for the rest.
 */
export function runsOwedBy(removed: RemovedTrigger, now: number): RunRecord[] {
  const { job, trigger, row, calendars, isReplaced, runUnderSuccessor } = removed;
  if (row.error !== null || row.next_at === null || row.next_at > now) return [];
  const schedule = trigger.delay ? undefined : compileSchedule(trigger, contextOf(row, calendars));
  const runs: RunRecord[] = [];
  const add = (instant: number, detail: RunDetail): RunRecord => {
    const id = fireRunId(job.id, instant, row.number, row.ordinal + runs.length + 1);
    runs.push({ isNewFire: true, ...createRun(id, subjectOfJob(job, row.name), instant, detail) });
    return runs.at(-1)!;
  };

  const excusedThrough = row.excused_through ?? -Infinity;
  // The stored excuse lags behind a wait that goes on, but by less than the threshold.
  const hasOnlyWaited = (instant: number): boolean =>
    instant <= excusedThrough || (instant > (row.resumed_at ?? -Infinity) && now - instant <= thresholdOf(trigger));
  const keepsWaiting = isReplaced && !row.paused && row.next_at <= excusedThrough;
  let next: number | null = row.next_at;
  for (; keepsWaiting && next !== null && next <= now && hasOnlyWaited(next); next = schedule?.next(next) ?? null)
    add(next, { data: trigger.data, priority: trigger.priority });

  const jitter = jitterOf(keyOf(job), trigger, calendars);
  const awaitsJitter = (instant: number): boolean =>
    !row.paused && instant > (row.resumed_at ?? -Infinity) && jitter.startOf(instant) > now;
  for (; next !== null && next <= now && awaitsJitter(next); next = schedule?.next(next) ?? null) {
    const detail = runUnderSuccessor(next);
    if (!detail) break;
    add(next, detail);
  }

  if (next === null || next > now) return runs;
  const later = schedule?.between(next, now) ?? { count: 0, last: null };
  const missed = add(later.last ?? next, { cause: "changed", missed: later.count, missedSince: next });
  finishRun(missed, { state: "misfired", at: now });
  return runs;
}
