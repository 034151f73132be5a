/** Pure time arithmetic: no I/O and no clock. Times are whole milliseconds since 1970. */
import type { CalendarSpec, MisfirePolicy, ScheduleSpec } from "./spec.js";

export interface Schedule {
  /** The first fire strictly after `after`, or null if there is none. */
  next(after: number): number | null;
  /** The fires in (after, until]: how many, and the last one. Quick even when there are millions. */
  between(after: number, until: number): { count: number; last: number | null };
}

/** What a schedule needs besides its own text. */
export interface ScheduleContext {
  /** Where an interval without `startAt` starts. */
  anchor: number;
  /** Set once a Quartz "reschedule now" instruction has moved an `every` trigger; overrides its start and repeat. */
  restart?: Restart | undefined;
  /** The stored calendars that `exclude` names. */
  calendars?: ReadonlyMap<string, CalendarSpec> | undefined;
}

export interface Restart {
  startAt: number;
  repeat?: number;
}

export interface MisfireDecision {
  /** `all`: run `due` as if it were on time; nothing else here applies. `once`: one run now. `skip`: no run. */
  action: "all" | "once" | "skip";
  /** The overdue instants, from `due` up to now: how many, and the latest. */
  count: number;
  last: number;
  /** The first fire after this decision. */
  next: number | null;
  restart?: Restart;
}

/** For `delay`, `next(end)` is the fire that follows a run which ended at `end`. */
export declare function compileSchedule(spec: ScheduleSpec, context: ScheduleContext): Schedule;
/** The first fire of a trigger put at `now`: a past `at` is still owed, an interval anchored now fires now. */
export declare function firstFire(spec: ScheduleSpec, context: ScheduleContext, now: number): number | null;
export declare function decideMisfire(
  spec: ScheduleSpec,
  context: ScheduleContext,
  policy: MisfirePolicy,
  due: number,
  now: number,
): MisfireDecision;
/** Throws `ScheduleError` for a schedule that makes no sense, or a policy of another kind of trigger. */
export declare function checkSchedule(spec: ScheduleSpec, policy?: MisfirePolicy): void;
export declare function checkCalendar(spec: CalendarSpec): void;
/** Reads ISO 8601 text. Without an offset it is a wall-clock time in `timeZone`, or else in UTC. */
export declare function parseInstant(text: string, timeZone?: string): number;
