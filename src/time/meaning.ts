/** Tells a schedule that has changed from one that is only spelled differently. */
import { cached } from "./cache.js";
import { scheduleKind, startOf, zoneOf } from "./compile.js";
import { parseCron } from "./cron-parser.js";
import { parseDuration } from "./duration.js";
import { parseMoment } from "./instant.js";
import type { ScheduleSpec } from "./spec.js";
import { readOffset } from "./zone-names.js";

const cronMeaning = cached(1000, (expression): object => {
  const { days, ...others } = parseCron(expression).fields;
  // Four lengths and seven first weekdays are all the months that there are.
  const months = [28, 29, 30, 31].flatMap((length) =>
    [0, 1, 2, 3, 4, 5, 6].map((weekday) => days(length, weekday) & ~(-1 << length)),
  );
  return [others, months];
});

function zoneMeaning({ timeZone = "UTC" }: ScheduleSpec): string | number {
  const name = timeZone.trim().toLowerCase();
  return readOffset(name.replace(/^etc\/(?=utc$|gmt$)/, "")) ?? name;
}

/** Schedules for which this is equal have the same instants, until an end or a calendar takes some away. */
export function meaningOf(spec: ScheduleSpec): string {
  const kind = scheduleKind(spec);
  const zone = zoneOf(spec);
  const start = startOf(spec, zone);
  const meanings = {
    at: () => parseMoment(spec.at!, zone).instant,
    every: () => [parseDuration(spec.every!), spec.repeat, start?.instant],
    delay: () => [parseDuration(spec.delay!), start?.instant],
    cron: () => [cronMeaning(spec.cron!), zoneMeaning(spec), start?.instant],
    daily: () => [{ ...spec.daily, every: parseDuration(spec.daily!.every) }, zoneMeaning(spec), start?.instant],
    calendarInterval: () => [spec.calendarInterval, zoneMeaning(spec), start],
  };
  return JSON.stringify([kind, meanings[kind]()]);
}
