/** Schedules in words. index.ts leaves this out, so that cronstrue loads only where it is wanted. */
import { compileCalendar } from "./calendar.js";
import { checkSchedule } from "./check.js";
import { WEEKDAYS } from "./civil.js";
import { scheduleKind } from "./compile.js";
import { describeCron, type Language } from "./describe-cron.js";
import { formatDuration, parseDuration } from "./duration.js";
import { parseWeekdays } from "./instant.js";
import type { CalendarSpec, INTERVAL_UNITS, ScheduleSpec } from "./spec.js";
import { withMakeUpDays } from "./working-days.js";

export type { Language };

type Unit = (typeof INTERVAL_UNITS)[number];

const UNIT_OF: Record<string, Unit> = { ms: "millisecond", s: "second", m: "minute", h: "hour", d: "day" };
const CHINESE_UNITS: Record<Unit, string> = {
  millisecond: "毫秒",
  second: "秒",
  minute: "分钟",
  hour: "小时",
  day: "天",
  week: "周",
  month: "个月",
  year: "年",
};
const ITEMS_SHOWN = 3;

const ENGLISH = {
  clauses: ", ",
  items: ", ",
  amount: (count: number, unit: Unit) => `${count} ${unit}${count === 1 ? "" : "s"}`,
  weekday: (index: number) => WEEKDAYS[index]!,
  more: (shown: string, total: number) => `${shown} and ${total - ITEMS_SHOWN} more`,
  every: (length: string) => `Every ${length.replace(/^1 (\w+)$/, "$1")}`,
  times: (count: number) => (count === 1 ? "once" : `${count} times in all`),
  window: (from: string, to: string) => `from ${from} to ${to}`,
  on: (days: string) => `on ${days}`,
  at: (time: string) => `Once, at ${time}`,
  delay: (length: string) => `${length} after each run ends`,
  start: (time: string) => `starting ${time}`,
  end: (time: string) => `until ${time}`,
  zone: (name: string) => ` (${name})`,
  excluding: (calendars: string[]) => `excluding ${calendars.join("; ")}`,
  workingDays: (names: string) => (names ? `on the working days of ${names}` : "on working days"),
  annual: (days: string) => `${days} each year`,
  monthly: (days: string) => `day ${days} of each month`,
  daily: (from: string, to: string) => `${from} to ${to} each day`,
  cron: (expression: string) => `times that match "${expression}"`,
  except: (dates: string) => ` (but not ${dates})`,
};

type Words = typeof ENGLISH;

const CHINESE: Words = {
  clauses: "，",
  items: "、",
  amount: (count, unit) => `${count} ${CHINESE_UNITS[unit]}`,
  weekday: (index) => `星期${"日一二三四五六"[index]}`,
  more: (shown, total) => `${shown} 等 ${total} 天`,
  every: (length) => `每 ${length}`,
  times: (count) => `共 ${count} 次`,
  window: (from, to) => `从 ${from} 到 ${to}`,
  on: (days) => `仅${days}`,
  at: (time) => `在 ${time} 执行一次`,
  delay: (length) => `每次运行结束 ${length}后`,
  start: (time) => `自 ${time} 起`,
  end: (time) => `至 ${time} 止`,
  zone: (name) => `（${name}）`,
  excluding: (calendars) => `排除：${calendars.join("；")}`,
  workingDays: (names) => (names ? `仅 ${names} 的工作日` : "仅工作日"),
  annual: (days) => `每年 ${days}`,
  monthly: (days) => `每月 ${days} 号`,
  daily: (from, to) => `每天 ${from} 到 ${to}`,
  cron: (expression) => `匹配“${expression}”的时间`,
  except: (dates) => `（${dates} 除外）`,
};

function describeLength(duration: string, words: Words): string {
  const parts = formatDuration(parseDuration(duration)).matchAll(/(\d+)(\D+)/g);
  return [...parts].map(([, count, unit]) => words.amount(Number(count), UNIT_OF[unit!]!)).join(" ");
}

function describeWeekdays(names: string[], words: Words): string {
  const mask = parseWeekdays(names);
  const fromMonday = [1, 2, 3, 4, 5, 6, 0];
  return fromMonday
    .filter((index) => mask & (1 << index))
    .map(words.weekday)
    .join(words.items);
}

function describeList(items: (string | number)[], words: Words): string {
  const shown = items.slice(0, ITEMS_SHOWN).join(words.items);
  return items.length > ITEMS_SHOWN ? words.more(shown, items.length) : shown;
}

function describeRule({ dates, annual, monthly, weekly, daily, cron }: CalendarSpec, words: Words): string {
  if (dates) return describeList(dates, words);
  if (annual) return words.annual(describeList(annual, words));
  if (monthly) return words.monthly(monthly.join(words.items));
  if (weekly) return describeWeekdays(weekly, words);
  return daily ? words.daily(daily.from, daily.to) : words.cron(cron!);
}

function describeCalendar(calendar: string | CalendarSpec, words: Words): string {
  if (typeof calendar === "string") return calendar;
  const except = calendar.except?.length ? words.except(describeList(calendar.except, words)) : "";
  return describeRule(calendar, words) + except;
}

function isEmpty(calendar: string | CalendarSpec): boolean {
  if (typeof calendar === "string") return false;
  return (calendar.dates ?? calendar.annual ?? calendar.monthly ?? calendar.weekly)?.length === 0;
}

function describeKind(spec: ScheduleSpec, language: Language, words: Words): (string | undefined)[] {
  switch (scheduleKind(spec)) {
    case "cron":
      return [describeCron(spec.cron!, language)];
    case "every": {
      const times = spec.repeat === undefined ? undefined : words.times(spec.repeat + 1);
      return [words.every(describeLength(spec.every!, words)), times];
    }
    case "daily": {
      const { every, from, to, days } = spec.daily!;
      const on = days && words.on(describeWeekdays(days, words));
      return [words.every(describeLength(every, words)), words.window(from, to), on];
    }
    case "calendarInterval":
      return [words.every(words.amount(spec.calendarInterval!.every, spec.calendarInterval!.unit))];
    case "at":
      return [words.at(spec.at!)];
    case "delay":
      return [words.delay(describeLength(spec.delay!, words))];
  }
}

/** Throws `ScheduleError` for a schedule that makes no sense. `stored` tells which named calendars are of working days. */
export function describeSchedule(
  spec: ScheduleSpec,
  language: Language = "en",
  stored?: ReadonlyMap<string, CalendarSpec>,
): string {
  checkSchedule(spec);
  const words = language === "zh" ? CHINESE : ENGLISH;
  const specOf = (each: string | CalendarSpec): CalendarSpec | undefined =>
    typeof each === "string" ? stored?.get(each) : each;
  const calendars = (spec.exclude ?? []).filter((each) => !isEmpty(each));
  const working = calendars.filter((each) => specOf(each)?.workingDays);
  const excluded = calendars.filter((each) => !working.includes(each)).map((each) => describeCalendar(each, words));
  const weeks = working.map((each) => compileCalendar(specOf(each)!));
  const clauses = [
    ...describeKind(withMakeUpDays(spec, weeks), language, words),
    working.length > 0 && words.workingDays(working.filter((each) => typeof each === "string").join(words.items)),
    spec.startAt && words.start(spec.startAt),
    spec.endAt && words.end(spec.endAt),
    excluded.length > 0 && words.excluding(excluded),
  ];
  return clauses.filter(Boolean).join(words.clauses) + (spec.timeZone ? words.zone(spec.timeZone) : "");
}
