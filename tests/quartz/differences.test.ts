import { expect, it } from "vitest";
import { firstDifference } from "../../src/quartz/differences.js";
import { quartzFires } from "../../src/quartz/fire-times.js";
import { DAY_NAMES } from "../../src/quartz/java/time.js";
import { parseDuration } from "../../src/time/duration.js";
import { compileSchedule } from "../../src/time/index.js";
import { parseWindow } from "../../src/time/instant.js";
import { iso, rows } from "../time/support.js";

function timingOf({ cron, every, repeat = -1, daily, calendarInterval }) {
  if (cron) return { kind: "cron", expression: cron };
  if (every) return { kind: "simple", interval: parseDuration(every), repeat };
  if (calendarInterval) return { kind: "calendarInterval", ...calendarInterval, keepsHour: true };
  const days = (daily.days ?? DAY_NAMES).map((day) => DAY_NAMES.indexOf(day.toUpperCase()) + 1);
  return { kind: "daily", ...parseWindow(daily), interval: parseDuration(daily.every), days, repeat };
}

function planOf(trigger) {
  const zone = trigger.timeZone ?? "UTC";
  return {
    timing: timingOf(trigger),
    zone,
    start: trigger.startAt ? Date.parse(trigger.startAt) : 0,
    end: trigger.endAt ? Date.parse(trigger.endAt) : Infinity,
    calendars: (trigger.exclude ?? []).map((spec) => ({ zone, specs: [spec], excludesMidnight: "daily" in spec })),
  };
}

const differenceOf = (trigger, from, until) =>
  firstDifference(planOf(trigger), compileSchedule(trigger, { anchor: 0 }), { from, until });

// Those rows show faults of asking Quartz at an odd moment, which a running scheduler never does.
const cases = (file) => rows(file).filter(({ why }) => !why?.startsWith("Asked less than a second"));

it.each(["cron", "triggers", "calendars", "dst", "differs"])("models Quartz's answers in %s", (file) => {
  const wrong = cases(file).flatMap(({ id, trigger, after, expect: ours, quartz = ours }) => {
    const next = quartzFires(planOf(trigger), Date.parse(quartz.at(-1) ?? ours.at(-1) ?? after));
    const fires = [];
    for (let fire = next(Date.parse(after)); fire !== Infinity; fire = next(fire)) fires.push(iso(fire));
    return fires.join() === quartz.join() ? [] : [JSON.stringify({ id, trigger, after, fires, quartz })];
  });
  expect(wrong.slice(0, 5), `${wrong.length} rows`).toEqual([]);
});

it.each(["dst", "differs"])("finds the first difference of each row in %s", (file) => {
  // The search asks a daily trigger on whole seconds, as a scheduler does, so it cannot meet what a fraction causes.
  const whole = cases(file).filter(({ trigger, after }) => !trigger.daily || after.endsWith(".000Z"));
  expect(whole.length).toBeGreaterThan(80);
  const wrong = whole.flatMap(({ id, trigger, after, expect: ours, quartz }) => {
    const index = Array.from({ length: 8 }, (_, i) => i).find((i) => ours[i] !== quartz[i]);
    const first = Math.min(...[ours[index], quartz[index]].filter(Boolean).map(Date.parse));
    const found = differenceOf(trigger, Date.parse(after) + 1, first + 86_400_000);
    return found && Math.min(found.quartz, found.carillon) === first
      ? []
      : [JSON.stringify({ id, trigger, after, first: iso(first), found })];
  });
  expect(wrong.slice(0, 5), `${wrong.length} rows`).toEqual([]);
});

it("covers a year of a trigger that fires every second", () => {
  const year = [Date.parse("2030-04-01T00:00:00Z"), Date.parse("2031-04-01T00:00:00Z")];
  const cron = "* * * * * ?";
  expect(differenceOf({ cron, timeZone: "Asia/Shanghai", exclude: [{ weekly: ["SUN"] }] }, ...year)).toBeUndefined();
  expect(iso(differenceOf({ cron, timeZone: "Europe/Berlin" }, ...year).carillon)).toBe("2030-10-27T00:00:00.000Z");
});
