/** Schedules as users write them. The model checks their shape; this folder checks and gives their meaning. */

export interface WorkingDaysSpec {
  /** Monday to Friday if left out. */
  week?: string[];
  holidays?: string[];
  /** Dates that are worked although `week` does not have them. */
  makeUp?: string[];
}

/** Days or times to leave out, read on the trigger's wall clock. Exactly one key besides `except` is set. */
export interface CalendarSpec {
  /** Leaves out every day that is not one of these. */
  workingDays?: WorkingDaysSpec;
  dates?: string[];
  annual?: string[];
  monthly?: number[];
  weekly?: string[];
  daily?: { from: string; to: string };
  cron?: string;
  /** Dates on which this calendar excludes nothing. */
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

/** Runs `work`, placing any fault that it finds under `field`. */
export function within<T>(field: ScheduleError["field"], work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof ScheduleError) error.field.unshift(...field);
    throw error;
  }
}

/** Users' text as a message shows it. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

/** The one of `keys` that `spec` sets. */
export function soleKey<Key extends string>(what: string, spec: { [K in Key]?: unknown }, keys: readonly Key[]): Key {
  const found = keys.filter((key) => spec[key] !== undefined);
  if (found.length === 1) return found[0]!;
  const has = found.length > 0 ? `; this one has ${found.join(" and ")}` : "";
  throw new ScheduleError(`a ${what} needs exactly one of ${keys.join(", ")}${has}`);
}
