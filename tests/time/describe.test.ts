import { expect, test } from "vitest";
import { describeSchedule } from "../../src/time/describe.js";
import { rows } from "./support.js";

test.each([
  [{ cron: "0 9 * * 1" }, "At 09:00, only on Monday"],
  [{ cron: "0 0 9 ? * 1" }, "At 09:00, only on Sunday"],
  [{ cron: "0 0 9 ? april fridayl" }, "At 09:00, on the last Friday of the month, only in April"],
  [{ cron: "@daily", timeZone: "Asia/Tokyo" }, "At 00:00 (Asia/Tokyo)"],
  [{ cron: "0 /4 * * * ?" }, "Every 4 minutes"],
  [{ cron: "*/45 * * * *" }, "At 0 and 45 minutes past the hour"],
  [{ cron: "0 9 * * 1/2" }, "At 09:00, only on Sunday, Monday, Wednesday, and Friday"],
  [{ cron: "0 0 9 2,LW * ?" }, "At 09:00, on day 2 of the month; At 09:00, on the last weekday of the month"],
  [{ cron: "0 0 9 L-3W * ?" }, "At 09:00, 3 days before the last day of the month (or the nearest weekday)"],
  [{ every: "90m", repeat: 2 }, "Every 1 hour 30 minutes, 3 times in all"],
  [
    { daily: { from: "09:00", to: "17:00", every: "1h", days: ["fri", "MON"] } },
    "Every hour, from 09:00 to 17:00, on Monday, Friday",
  ],
  [{ calendarInterval: { every: 2, unit: "week" }, startAt: "2027-01-04" }, "Every 2 weeks, starting 2027-01-04"],
  [{ at: "2027-01-04 09:00" }, "Once, at 2027-01-04 09:00"],
  [
    { delay: "5s", exclude: ["holidays", { weekly: ["sun"], except: ["2027-02-07"] }] },
    "5 seconds after each run ends, excluding holidays; Sunday (but not 2027-02-07)",
  ],
])("%j in English", (spec, words) => {
  expect(describeSchedule(spec, "en")).toBe(words);
});

test.each([
  [{ cron: "0 0 9 ? * 2" }, "在09:00, 仅星期一"],
  [{ every: "30s", exclude: [{ monthly: [1, 15] }] }, "每 30 秒，排除：每月 1、15 号"],
])("%j in Chinese", (spec, words) => {
  expect(describeSchedule(spec, "zh")).toBe(words);
});

test("every valid conformance row has words in both languages", () => {
  const triggers = ["cron", "unix", "differs", "triggers", "calendars"].flatMap(rows).map((row) => row.trigger);
  const texts = triggers.flatMap((trigger) => [describeSchedule(trigger, "en"), describeSchedule(trigger, "zh")]);
  expect(texts.filter((text) => /undefined|null|NaN|%s|^$/.test(text))).toEqual([]);
});
