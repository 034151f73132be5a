/** What Quartz knows, in Quartz's own terms. Every source yields this, and nothing after it minds which one did. */
import { Unsupported } from "../importing/unsupported.js";
import type { Json } from "../model/json.js";
import type { CalendarSpec, INTERVAL_UNITS } from "../time/spec.js";

export const QUARTZ_GROUP = "DEFAULT";
export const FOR_EVER = -1;

export interface Key {
  group: string;
  name: string;
}

export type DataMap = Record<string, Json>;

interface Definition extends Key {
  /** A file and line, or a table. */
  where: string;
  description?: string | undefined;
  data: DataMap;
  /** The Java class of each value in `data` that JSON does not imply. */
  types?: Record<string, string>;
  /** The Spring beans that its data map holds besides `data`, by their keys. */
  beans?: Record<string, string>;
  /** Set unless it is Java's Quartz that runs it. */
  system?: "Spring" | "Quartz.NET" | undefined;
  /** What reading it lost or assumed. */
  notes: string[];
}

export interface QuartzJob extends Definition {
  className: string;
  /** Set when the job is one method of the class. */
  method?: string;
  /** The name of the Spring bean whose method that is. An inner bean has none, and a static method needs none. */
  bean?: string | undefined;
  isStatic?: boolean | undefined;
  /** Its source gives it no name, so Quartz knows it by another than this one. */
  unnamed?: boolean;
  /** Undefined when only an annotation on the class could tell. */
  concurrent: boolean | undefined;
  /** A fire that falls due during a run is dropped, and does not wait. */
  skipsWhileRunning?: boolean;
  recover: boolean;
}

export type IntervalUnit = (typeof INTERVAL_UNITS)[number];

/** Durations and times of day are milliseconds; days count from 1 for Sunday; a missing zone is the host's. */
export type Timing =
  | { kind: "cron"; expression: string; zone?: string | undefined }
  // With `afterEnd`, the interval counts from the end of each run.
  | { kind: "simple"; interval: number; repeat: number; afterEnd?: boolean }
  | { kind: "daily"; from: number; to: number; interval: number; days: number[]; repeat: number; zone?: string }
  | {
      kind: "calendarInterval";
      every: number;
      unit: IntervalUnit;
      zone?: string | undefined;
      keepsHour?: boolean;
      skipsMissingHour?: boolean;
    };

export interface QuartzTrigger extends Definition {
  job: Key;
  timing: Timing;
  /** Without it, Quartz counts from `startDelay` after each start of the application. */
  start?: number | undefined;
  startDelay?: number | undefined;
  end?: number | undefined;
  priority: number;
  /** The value of one of Quartz's constants, or its name. */
  misfire: number | string;
  calendar?: string | undefined;
  /** Only a database knows where a trigger stands. */
  progress?: { scheduler: string; next: number; timesFired: number; paused: boolean };
}

/** One calendar of a chain of base calendars. A time is excluded if any of them excludes it. */
export interface CalendarLayer {
  zone: string;
  specs: CalendarSpec[];
  /** Quartz's daily calendar, unless inverted, excludes the first and last millisecond of every day too. */
  excludesMidnight?: boolean;
}

/** A line of the report. `group` is the group of the job that it concerns, if it concerns one. */
export interface ImportNote {
  text: string;
  group?: string;
}

/** By name. Each is read when a trigger uses it, so that an unused one needs no zone and can hold anything. */
export type QuartzCalendars = Map<string, (hostZone: HostZone) => CalendarLayer[]>;

export interface Definitions {
  jobs: QuartzJob[];
  triggers: QuartzTrigger[];
  calendars: QuartzCalendars;
  notes: ImportNote[];
}

export const noDefinitions = (): Definitions => ({ jobs: [], triggers: [], calendars: new Map(), notes: [] });

/** Returns the zone of Quartz's host, or stops the import with a message saying that `what` needs it. */
export type HostZone = (what: string) => string;

export const labelOf = ({ group, name }: Key): string => `${group}.${name}`;
export const idOf = ({ group, name }: Key): string => JSON.stringify([group, name]);

/** Runs `work`; if that meets something unsupported, notes that `subject` is left out. */
export function orLeaveOut<T>(
  notes: ImportNote[],
  subject: string,
  group: string | undefined,
  work: () => T,
): T | undefined {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    notes.push({ group, text: `${subject} is left out: ${error.message}` });
    return undefined;
  }
}
