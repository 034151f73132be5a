/** Reads beans of Quartz's own calendar classes. */
import { faultAt } from "../../../files/text.js";
import { Unsupported } from "../../../importing/unsupported.js";
import { DAY } from "../../../time/civil.js";
import {
  CALENDAR_PACKAGE,
  type CalendarInFile,
  calendarsInFiles,
  dailyRange,
  excludedDays,
  LONGEST_CHAIN,
  unfilledCalendar,
} from "../../calendar-layers.js";
import type { ImportNote, QuartzCalendars } from "../../model.js";
import { booleanOf, integerOf } from "../values.js";
import type { Element } from "../xml.js";
import type { Bean, Beans } from "./beans.js";
import { readZone, textIn } from "./definitions.js";

/** `HH:mm`, with seconds and milliseconds after further colons, as a list of four numbers. */
function clockParts(beans: Beans, value: Element): number[] {
  const text = beans.text(value)?.value ?? "";
  if (!/^\d{1,2}:\d{1,2}(?::\d{1,2}(?::\d{1,3})?)?$/.test(text)) throw faultAt(value.where, `"${text}" is not HH:mm`);
  return [...text.split(":").map(Number), 0, 0].slice(0, 4);
}

function daily(beans: Beans, bean: Bean, values: Element[]): CalendarInFile {
  if (values.length !== 2 && values.length !== 8) throw new Unsupported("its range cannot be read");
  const parts = values.flatMap((value) =>
    values.length === 2 ? clockParts(beans, value) : integerOf(beans.text(value))!,
  );
  const timeAt = (i: number): number => ((parts[i]! * 60 + parts[i + 1]!) * 60 + parts[i + 2]!) * 1000 + parts[i + 3]!;
  if (!(timeAt(0) < timeAt(4) && timeAt(4) < DAY)) {
    throw faultAt(bean.element.where, "a DailyCalendar's range must end after it starts, and within the day");
  }
  return dailyRange(timeAt(0), timeAt(4), booleanOf(textIn(beans, bean, "invertTimeRange")) ?? false);
}

/** A `boolean[]`, which Spring also makes from one value with commas. */
function flagsIn(beans: Beans, list: Element): boolean[] {
  return beans.list(list).flatMap((item) => {
    const { value = "", where = item.where } = beans.text(item) ?? {};
    return value.split(",").map((flag) => booleanOf({ value: flag.trim(), where })!);
  });
}

/** A GregorianCalendar that is made from a year, a month counted from 0, and a day. */
function annualDay(beans: Beans, item: Element): string {
  const values = beans.classOf(item) === "java.util.GregorianCalendar" ? beans.constructorArguments(item) : [];
  if (values.length < 3) throw new Unsupported(`only Spring can work out its day at ${item.where}`);
  const [, month, day] = values.slice(0, 3).map((value) => integerOf(beans.text(value))!);
  return [month! + 1, day].map((part) => String(part).padStart(2, "0")).join("-");
}

function exclusions(beans: Beans, bean: Bean, values: Element[]): CalendarInFile {
  const days = bean.properties.get("daysExcluded");
  switch (bean.className) {
    case `${CALENDAR_PACKAGE}DailyCalendar`:
      return daily(beans, bean, values);
    case `${CALENDAR_PACKAGE}CronCalendar`: {
      const cron = textIn(beans, bean, "cronExpression") ?? beans.text(values[0]);
      if (!cron) throw faultAt(bean.element.where, "the CronCalendar lacks its expression");
      return { specs: [{ cron: cron.value }] };
    }
    case `${CALENDAR_PACKAGE}WeeklyCalendar`:
      return days ? excludedDays("weekly", flagsIn(beans, days)) : unfilledCalendar(bean.className);
    case `${CALENDAR_PACKAGE}MonthlyCalendar`:
      return days ? excludedDays("monthly", flagsIn(beans, days)) : unfilledCalendar(bean.className);
    case `${CALENDAR_PACKAGE}AnnualCalendar`: {
      const annual = beans.list(days).map((item) => annualDay(beans, item));
      return annual.length > 0 ? { specs: [{ annual: annual.sort() }] } : unfilledCalendar(bean.className);
    }
    default:
      return unfilledCalendar(bean.className);
  }
}

/** Days can also be set by beans that call the calendar's methods, which only Spring can run. */
function refuseIfCalled(beans: Beans, calendar: Bean): void {
  for (const { properties, element } of beans.ofClass((name) => /\.MethodInvoking(?:Factory)?Bean$/.test(name))) {
    const target = properties.get("targetObject");
    if (target && beans.isDefined(target) && beans.resolve(target) === calendar.element) {
      throw new Unsupported(`the bean at ${element.where} calls its methods`);
    }
  }
}

function readChain(beans: Beans, first: Element): CalendarInFile[] {
  const layers: CalendarInFile[] = [];
  for (let value: Element | undefined = first; value;) {
    if (layers.length === LONGEST_CHAIN) throw new Unsupported("it has too many base calendars");
    if (!beans.isDefined(value)) throw new Unsupported(`these files do not define the bean at ${value.where}`);
    const bean = beans.bean(value);
    refuseIfCalled(beans, bean);
    // Every constructor takes the base calendar first and the zone last, if it takes them at all.
    const values = beans.constructorArguments(bean.element).filter((each) => each.name !== "null");
    const isObject = (each: Element | undefined): boolean => each?.name === "ref" || each?.name === "bean";
    const base = isObject(values[0]) && !beans.classOf(values[0]).endsWith("TimeZone") ? values.shift() : undefined;
    const own = { Daily: values.length, Cron: 1 }[/(Daily|Cron)Calendar$/.exec(bean.className)?.[1] ?? ""] ?? 0;
    const layer = exclusions(beans, bean, values.slice(0, own));
    layers.push({ ...layer, zone: readZone(beans, bean.properties.get("timeZone") ?? values[own]) });
    value = bean.properties.get("baseCalendar") ?? base;
    if (value?.name === "null") break;
  }
  return layers;
}

/** `entries` are those of a scheduler's `calendars`. */
export function readCalendars(beans: Beans, entries: [string, Element][], notes: ImportNote[]): QuartzCalendars {
  return calendarsInFiles(
    entries.map(([name, value]) => ({ name, where: value.where, read: () => readChain(beans, value) })),
    notes,
  );
}
