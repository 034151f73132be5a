import type { CalendarSpec } from "./spec.js";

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
  /** The stored calendars that `exclude` names. To edit one, replace its object: each is compiled once. */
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
  /** The first fire after this decision. For `delay`, it is the one that follows a run which ends now. */
  next: number | null;
  restart?: Restart;
}

/** The instants of one kind of trigger, before its start, end and calendars apply. */
export interface Series {
  /** The first instant strictly after `after`; Infinity if there is none. */
  next(after: number): number;
  /** How many instants lie in (after, until]. */
  count(after: number, until: number): number;
  /** For a series tied to the wall clock: the first reading at or after `wall` at which it is meant to fire. */
  nextWall?(wall: number): number;
}
