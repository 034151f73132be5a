/** Reads Quartz's six calendar classes from their serialized form. */
import { Unsupported } from "../../importing/unsupported.js";
import { DAY } from "../../time/civil.js";
import type { CalendarSpec } from "../../time/spec.js";
import {
  CALENDAR_PACKAGE as PACKAGE,
  type CalendarInFile,
  dailyRange,
  excludedDays,
  LONGEST_CHAIN,
} from "../calendar-layers.js";
import type { CalendarLayer, HostZone } from "../model.js";
import { itemsOf, timeOf } from "./data.js";
import { JavaObject, type JavaValue, readSerialized } from "./stream.js";
import { ianaZone, startOfDay, toWall } from "./time.js";

/** Positions in the `fields` of a java.util.Calendar. */
const [MONTH, DAY_OF_MONTH] = [2, 5];

function field(owner: JavaValue | undefined, name: string): JavaValue | undefined {
  return owner instanceof JavaObject ? owner.fields.get(name) : undefined;
}

function listIn(owner: JavaValue, name: string): JavaValue[] {
  const items = itemsOf(field(owner, name));
  if (!items) throw new Unsupported(`its ${name} cannot be read`);
  return items;
}

function holidays(calendar: JavaObject, zone: string): string[] {
  return listIn(calendar, "dates").map((date) => {
    const time = timeOf(date);
    // Quartz compares instants, so such a date matches nothing there; which day was meant cannot be known.
    if (time !== startOfDay(time, zone)) {
      const instant = new Date(time).toISOString();
      throw new Unsupported(`its date ${instant} is not the start of a day in ${zone}; is that zone Quartz's?`);
    }
    return new Date(toWall(time, zone)).toISOString().slice(0, 10);
  });
}

function annualDay(day: JavaValue): string {
  const fields = listIn(day, "fields") as number[];
  return [fields[MONTH]! + 1, fields[DAY_OF_MONTH]].map((part) => String(part).padStart(2, "0")).join("-");
}

function dailyRanges(calendar: JavaObject): CalendarInFile {
  const [from, to] = ["rangeStarting", "rangeEnding"].map((edge) => {
    const part = (unit: string): number => Number(field(calendar, edge + unit));
    return ((part("HourOfDay") * 60 + part("Minute")) * 60 + part("Second")) * 1000 + part("Millis");
  }) as [number, number];
  if (!(from <= to && to < DAY)) throw new Unsupported("its range cannot be read");
  return dailyRange(from, to, field(calendar, "invertTimeRange") === true);
}

function readLayer(calendar: JavaObject, hostZone: () => string): CalendarLayer {
  const expression = field(calendar, "cronExpression");
  const id = field(field(expression ?? calendar, "timeZone"), "ID");
  const zone = typeof id === "string" ? ianaZone(id) : hostZone();
  const listing = (key: keyof CalendarSpec, days: unknown[]): CalendarLayer => ({
    zone,
    specs: days.length > 0 ? [{ [key]: days }] : [],
  });
  const excluded = (): JavaValue[] => listIn(calendar, "excludeDays");

  // A subclass may answer in any way it likes, so only the exact classes are read.
  switch (calendar.classes[0]) {
    case `${PACKAGE}BaseCalendar`:
      return { zone, specs: [] };
    case `${PACKAGE}HolidayCalendar`:
      return listing("dates", holidays(calendar, zone));
    case `${PACKAGE}AnnualCalendar`:
      return listing("annual", excluded().map(annualDay).sort());
    case `${PACKAGE}MonthlyCalendar`:
      return { ...excludedDays("monthly", excluded()), zone };
    case `${PACKAGE}WeeklyCalendar`:
      return { ...excludedDays("weekly", excluded()), zone };
    case `${PACKAGE}DailyCalendar`:
      return { ...dailyRanges(calendar), zone };
    case `${PACKAGE}CronCalendar`:
      return { zone, specs: [{ cron: field(expression, "cronExpression") as string }] };
    default:
      throw new Unsupported(`${calendar.classes[0]} is not one of Quartz's own calendar classes`);
  }
}

/** The calendar, then its base calendar, and so on. */
export function readCalendar(name: string, bytes: Buffer, hostZone: HostZone): CalendarLayer[] {
  const layers: CalendarLayer[] = [];
  try {
    let calendar: JavaValue | undefined = readSerialized(bytes);
    for (; calendar instanceof JavaObject; calendar = field(calendar, "baseCalendar")) {
      if (layers.length === LONGEST_CHAIN) throw new Unsupported("it has too many base calendars");
      layers.push(readLayer(calendar, () => hostZone(`calendar ${name}`)));
    }
    if (layers.length === 0) throw new Unsupported("it is not a calendar");
  } catch (error) {
    throw error instanceof Unsupported ? new Unsupported(`calendar ${name}: ${error.message}`) : error;
  }
  return layers;
}
