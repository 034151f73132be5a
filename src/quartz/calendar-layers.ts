/** What Quartz's calendar classes exclude, whichever source describes them. */
import { Unsupported } from "../importing/unsupported.js";
import { DAY } from "../time/civil.js";
import type { CalendarSpec } from "../time/spec.js";
import { DAY_NAMES, formatTimeOfDay } from "./java/time.js";
import { type CalendarLayer, type ImportNote, orLeaveOut, type QuartzCalendars } from "./model.js";

export const CALENDAR_PACKAGE = "org.quartz.impl.calendar.";
export const LONGEST_CHAIN = 25;

/** A missing zone is the host's. */
export type CalendarInFile = Omit<CalendarLayer, "zone"> & { zone?: string | undefined };

export function dailyRange(from: number, to: number, inverted: boolean): CalendarInFile {
  const range = (first: number, last: number): CalendarSpec[] =>
    first <= last ? [{ daily: { from: formatTimeOfDay(first), to: formatTimeOfDay(last) } }] : [];
  if (inverted) return { specs: [...range(0, from - 1), ...range(to + 1, DAY - 1)] };
  return { specs: range(from, to), excludesMidnight: true };
}

/** Quartz's array for a week has Sunday at index 1. That for a month has the 1st at index 0. */
export function excludedDays(key: "weekly" | "monthly", flags: unknown[]): CalendarInFile {
  const days = flags.slice(...(key === "weekly" ? [1, 8] : [0, 31])).flatMap((flag, i) => (flag === true ? [i] : []));
  const spec = key === "weekly" ? { weekly: days.map((i) => DAY_NAMES[i]!) } : { monthly: days.map((i) => i + 1) };
  return { specs: days.length > 0 ? [spec] : [] };
}

/** A calendar of which a file gives only the class. */
export function unfilledCalendar(className: string): CalendarInFile {
  const kind = /^(?:org\.quartz\.impl\.calendar|Quartz\.Impl\.Calendar)\.(\w+)Calendar$/.exec(className)?.[1];
  if (kind === "Weekly") return { specs: [{ weekly: ["SUN", "SAT"] }] };
  if (kind === "Base") return { specs: [] };
  throw new Unsupported(
    kind
      ? `only code can give its ${kind}Calendar any days`
      : `${className} is not one of Quartz's own calendar classes`,
  );
}

/** One that cannot be read is left out. Its triggers still name it, so that they cannot be applied without it. */
export function calendarsInFiles(
  all: { name: string; where: string; read(): CalendarInFile[] }[],
  notes: ImportNote[],
): QuartzCalendars {
  const calendars: QuartzCalendars = new Map();
  for (const each of all) {
    const subject = `${each.where}: calendar ${each.name}`;
    const layers = orLeaveOut(notes, subject, undefined, () => each.read());
    if (!layers) continue;
    calendars.set(each.name, (hostZone) =>
      layers.map((layer) => ({ ...layer, zone: layer.zone ?? hostZone(subject) })),
    );
  }
  return calendars;
}
