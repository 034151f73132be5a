/** Schedules as users write them. The model checks their shape; this folder checks and gives their meaning. */

/** Days or times to leave out, read on the trigger's wall clock. Exactly one key besides `except` is set. */
export interface CalendarSpec {
  dates?: string[];
  annual?: string[];
  monthly?: number[];
  weekly?: string[];
  daily?: { from: string; to: string };
  cron?: string;
  /** Dates on which this calendar excludes nothing, such as make-up working days. */
  except?: string[];
}

export const INTERVAL_UNITS = ["millisecond", "second", "minute", "hour", "day", "week", "month", "year"] as const;

/** Exactly one of `cron`, `every`, `daily`, `calendarInterval`, `at` and `delay` is set. */
export interface ScheduleSpec {
  cron?: string;
  every?: string;
  repeat?: number;
  daily?: { from: string; to: string; every: string; days?: string[] };
  calendarInterval?: { every: number; unit: (typeof INTERVAL_UNITS)[number] };
  at?: string;
  delay?: string;
  timeZone?: string;
  startAt?: string;
  endAt?: string;
  /** Inline calendars, or the names of stored ones. */
  exclude?: (string | CalendarSpec)[];
}

export const MISFIRE_POLICIES = [
  "once",
  "skip",
  "all",
  "SMART_POLICY",
  "IGNORE_MISFIRE_POLICY",
  "FIRE_ONCE_NOW",
  "DO_NOTHING",
  "FIRE_NOW",
  "RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT",
  "RESCHEDULE_NOW_WITH_REMAINING_REPEAT_COUNT",
  "RESCHEDULE_NEXT_WITH_EXISTING_COUNT",
  "RESCHEDULE_NEXT_WITH_REMAINING_COUNT",
] as const;

export type MisfirePolicy = (typeof MISFIRE_POLICIES)[number];

/** A schedule that makes no sense. `field` is the key at fault, as a path from the trigger or calendar. */
export class ScheduleError extends Error {
  constructor(
    message: string,
    readonly field: (string | number)[] = [],
  ) {
    super(message);
  }
}
