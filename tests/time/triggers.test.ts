import { describe, expect, test } from "vitest";
import { CarillonError } from "../../src/model/errors.js";
import { nextFireTimes } from "../../src/model/next-fire-times.js";
import { DAY, HOUR } from "../../src/time/civil.js";
import {
  checkSchedule,
  compileSchedule,
  decideMisfire,
  explainInstant,
  firstFire,
  parseInstant,
} from "../../src/time/index.js";
import { fires, iso } from "./support.js";

const now = Date.parse("2027-01-01T00:00Z"); // A Friday.
const context = { anchor: now };
const window = { from: "09:00", to: "17:00", every: "1h" };

describe("checks", () => {
  test.each([
    [{ every: "1s", startAt: "2027-02-02", endAt: "2027-02-01" }, "endAt", /before startAt/],
    [{ cron: "@daily", repeat: 3 }, "repeat", /only with every/],
    [{ every: "0s" }, "every", /at least 1ms/],
    [{ delay: "0.1ms" }, "delay", /at least 1ms/],
    [{ daily: { ...window, every: "0s" } }, "daily.every", /at least 1ms/],
    [{ daily: { ...window, every: "25h" } }, "daily.every", /calendarInterval/],
    [{ daily: { ...window, to: "08:00" } }, "daily.to", /across midnight/],
    [{ daily: { ...window, from: "9am" } }, "daily.from", /time of day/],
    [{ daily: { ...window, days: [] } }, "daily.days", /no day/],
    [{ daily: { ...window, days: ["mon", "monkey"] } }, "daily.days.1", /day of the week/],
    [{ calendarInterval: { every: 101, unit: "year" } }, "calendarInterval.every", /100 years/],
    [{ at: "2027-02-30T09:00" }, "at", /not a date that exists/],
    [{ at: "01/02/2027" }, "at", /ISO 8601/],
    [{ at: "2027-01-02T09:00+25:00" }, "at", /ISO 8601/],
    [{ every: "1s", exclude: ["stored", { annual: ["02-30"] }] }, "exclude.1.annual.0", /day of the year/],
    [{ every: "1s", exclude: [{ monthly: [0] }] }, "exclude.0.monthly.0", /1 to 31/],
    [{ every: "1s", exclude: [{ weekly: [], except: ["2027-02-29"] }] }, "exclude.0.except.0", /date/],
    [{ every: "1s", exclude: [{ weekly: [], monthly: [] }] }, "exclude.0", /exactly one/],
    [{ every: "1s", misfire: "DO_NOTHING" }, "misfire", /another kind.*FIRE_NOW/],
    [{ at: "2027-01-01", misfire: "FIRE_ONCE_NOW" }, "misfire", /another kind/],
    [{ cron: "@daily", misfire: "FIRE_NOW" }, "misfire", /another kind.*FIRE_ONCE_NOW/],
    [{ cron: "@daily", timeZone: "Europe/Berln" }, "timeZone", /did you mean "Europe\/Berlin"/],
    [{ cron: "@daily", timeZone: "new york" }, "timeZone", /did you mean "America\/New_York"/],
    [{ cron: "@daily", timeZone: "CST" }, "timeZone", /Asia\/Shanghai or America\/Chicago/],
    [{ cron: "@daily", timeZone: "EST" }, "timeZone", /America\/New_York/],
    [{ cron: "@daily", timeZone: "GMT+19" }, "timeZone", /not a time zone/],
    [{ cron: "@daily", timeZone: "" }, "timeZone", /not a time zone/],
  ])("%j", (spec, path, message) => {
    const field = path.split(".").map((key) => (/\d/.test(key) ? Number(key) : key));
    const error = expect.objectContaining({ field, message: expect.stringMatching(message) });
    expect(() => checkSchedule(spec, spec.misfire)).toThrow(error);
  });

  test("a named calendar need exist only to compile", () => {
    const spec = { cron: "@daily", exclude: ["holidays"] };
    expect(() => checkSchedule(spec)).not.toThrow();
    expect(() => compileSchedule(spec, context)).toThrow('no calendar named "holidays"');
  });
});

test.each([
  ["2027-10-01", undefined, "2027-10-01T00:00:00.000Z"],
  [" 2027-10-01 9:00 ", "asia/shanghai", "2027-10-01T01:00:00.000Z"],
  ["2027-10-01T09:00:00.123456-0330", "Asia/Shanghai", "2027-10-01T12:30:00.123Z"],
  ["2027-10-01t09:00:00.5z", undefined, "2027-10-01T09:00:00.500Z"],
  ...["GMT+8", "GMT+08:00", "UTC+8", "+08:00", "Etc/GMT-8", "PRC"].map((zone) => [
    "2027-10-01T09:00",
    zone,
    "2027-10-01T01:00:00.000Z",
  ]),
  ["2027-03-14T02:30", "America/New_York", "2027-03-14T07:00:00.000Z"],
  ["2027-11-07T01:30", "America/New_York", "2027-11-07T05:30:00.000Z"],
])("the instant %j in %s", (text, zone, expected) => {
  expect(iso(parseInstant(text, zone))).toBe(expected);
});

test.each([
  [{ cron: "@hourly" }, now + HOUR],
  [{ cron: "@hourly", startAt: iso(now) }, now],
  [{ every: "1h" }, now],
  [{ every: "1h", startAt: "2026-01-01T00:20Z" }, now + HOUR / 3],
  [{ every: "1h", startAt: "2026-01-01", repeat: 5 }, null],
  [{ calendarInterval: { every: 1, unit: "month" } }, now],
  [{ at: "2026-12-31" }, now - DAY],
  [{ at: "2027-01-02", exclude: [{ weekly: ["sat"] }] }, null],
  [{ delay: "1h" }, now],
  [{ delay: "1h", startAt: "2026-01-01" }, now],
  [{ delay: "1h", startAt: "2027-01-02" }, now + DAY],
  [{ delay: "1h", endAt: "2026-12-31" }, null],
])("the first fire of %j", (spec, expected) => {
  expect(firstFire(spec, context, now)).toBe(expected);
});

describe("kinds", () => {
  test("a date alone as endAt takes in its whole day", () => {
    const trigger = { cron: "0 23 * * *", timeZone: "Asia/Tokyo", endAt: "2027-01-02" };
    expect(fires(trigger, now)).toEqual(["2027-01-01T14:00", "2027-01-02T14:00"]);
  });

  test("daily and calendar intervals go down to milliseconds", () => {
    const daily = { from: "09:00:00.250", to: "09:00:00.750", every: "500ms", days: ["Friday"] };
    expect(fires({ daily }, now)).toEqual([
      "2027-01-01T09:00:00.250",
      "2027-01-01T09:00:00.750",
      "2027-01-08T09:00:00.250",
    ]);
    expect(fires({ calendarInterval: { every: 3, unit: "millisecond" } }, now, 1)).toEqual(["2027-01-01T00:00:00.003"]);
  });

  test("a calendar interval that starts in a gap keeps the time written", () => {
    const trigger = {
      calendarInterval: { every: 1, unit: "day" },
      timeZone: "America/New_York",
      startAt: "2027-03-14 02:30",
    };
    expect(fires(trigger, now, 2)).toEqual(["2027-03-14T07:00", "2027-03-15T06:30"]);
  });

  test("a delay counts from a run's end, waits out calendars and stops at endAt", () => {
    const schedule = compileSchedule({ delay: "2h", exclude: [{ weekly: ["sat"] }], endAt: "2027-01-03" }, context);
    expect(schedule.next(now + 17)).toBe(now + 17 + 2 * HOUR);
    expect(schedule.next(now + 23 * HOUR)).toBe(now + 2 * DAY);
    expect(schedule.next(now + 3 * DAY - HOUR)).toBeNull();
    expect(schedule.between(now, now + DAY)).toEqual({ count: 1, last: now + 2 * HOUR });
  });
});

describe("calendars", () => {
  test("except spares a date from its own calendar only", () => {
    const weekends = { weekly: ["SAT", "sunday"], except: ["2027-01-02", "2027-01-03"] };
    const trigger = { cron: "@daily", exclude: ["weekends", { dates: ["2027-01-03"] }] };
    expect(fires(trigger, now, 2, { weekends })).toEqual(["2027-01-02T00:00", "2027-01-04T00:00"]);
  });

  test("a daily calendar may cross midnight", () => {
    const trigger = { cron: "0 */6 * * *", exclude: [{ daily: { from: "18:00", to: "06:00" } }] };
    expect(fires(trigger, now, 2)).toEqual(["2027-01-01T12:00", "2027-01-02T12:00"]);
  });

  test("a year of milliseconds is passed over", () => {
    expect(fires({ every: "1ms", exclude: [{ cron: "* * * * * ? 2027" }] }, now, 1)).toEqual(["2028-01-01T00:00"]);
  });

  test.each([
    { every: "1ms", exclude: [{ daily: { from: "00:00", to: "24:00" } }] },
    { every: "7001ms", exclude: [{ cron: "0/2 * * * * ?" }, { cron: "1/2 * * * * ?" }] },
    { every: "2s", timeZone: "Europe/Berlin", exclude: [{ cron: "0/2 * * * * ?" }] },
    { every: "7d", exclude: [{ weekly: ["fri"] }] },
    { cron: "* * * * * ?", exclude: [{ cron: "* * * * * ?" }] },
    { delay: "1s", exclude: [{ cron: "* * * * * ?" }] },
  ])("%j never fires", (spec) => {
    expect(firstFire(spec, context, now)).toBeNull();
  });

  test("years of seconds are counted", () => {
    const spec = { cron: "* * * * * ?", timeZone: "Europe/Berlin" };
    const until = now + 3500 * DAY;
    expect(compileSchedule(spec, context).between(now, until)).toEqual({ count: 3500 * 86_400, last: until });
    const odd = compileSchedule({ ...spec, exclude: [{ cron: "0/2 * * * * ?" }] }, context);
    expect(odd.between(now, until)).toEqual({ count: 3500 * 43_200, last: until - 1000 });
  });
});

describe("misfires", () => {
  const late = now + 2.5 * HOUR;
  const missed = { count: 3, last: now + 2 * HOUR };

  test.each([
    ["once", { action: "once", next: now + 3 * HOUR }],
    ["skip", { action: "skip", next: now + 3 * HOUR }],
    ["all", { action: "all", next: now + HOUR }],
    ["FIRE_NOW", { action: "once", next: late + HOUR, restart: { startAt: late, repeat: 3 } }],
  ])("%s", (policy, expected) => {
    expect(decideMisfire({ every: "1h", repeat: 5 }, context, policy, now, late)).toEqual({ ...missed, ...expected });
  });

  test("a second restart counts from the first", () => {
    const restarted = { anchor: 0, restart: { startAt: now - HOUR, repeat: 3 } };
    const { restart } = decideMisfire({ every: "1h", repeat: 9 }, restarted, "SMART_POLICY", now, late);
    expect(restart).toEqual({ startAt: late, repeat: 2 });
  });

  test.each([
    ["SMART_POLICY", "once"],
    ["RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT", "once"],
    ["RESCHEDULE_NEXT_WITH_REMAINING_COUNT", "skip"],
  ])("at with %s", (policy, action) => {
    expect(decideMisfire({ at: iso(now) }, context, policy, now, late)).toEqual({
      action,
      count: 1,
      last: now,
      next: null,
    });
  });

  test("a delay misses one fire however late it is", () => {
    const decision = decideMisfire({ delay: "1s" }, context, "skip", now, late);
    expect(decision).toEqual({ action: "skip", count: 1, last: now, next: late + 1000 });
  });
});

describe("explainInstant", () => {
  const gapEnd = Date.parse("2027-03-14T07:00Z");
  const explain = (spec, instant) => explainInstant({ timeZone: "America/New_York", ...spec }, context, instant);

  test.each([
    [{ cron: "30 2 * * *" }, "2027-03-14T02:30:00"],
    [{ daily: { ...window, from: "02:15" } }, "2027-03-14T02:15:00"],
    [{ calendarInterval: { every: 1, unit: "month" }, startAt: "2027-01-14 02:45" }, "2027-03-14T02:45:00"],
    [{ cron: "0 3 * * *" }, null],
    [{ cron: "0 * * * *" }, null],
    [{ every: "1h" }, null],
  ])("%j at the end of a gap", (spec, movedFrom) => {
    expect(explain(spec, gapEnd)).toEqual({ scheduled: true, excludedBy: null, movedFrom });
  });

  test("names the calendar that excludes an instant", () => {
    const spec = { cron: "0 3 * * *", exclude: [{ monthly: [1] }, { weekly: ["sun"] }] };
    expect(explain(spec, gapEnd)).toMatchObject({
      scheduled: true,
      excludedBy: { index: 1, calendar: spec.exclude[1] },
    });
    expect(explain(spec, gapEnd + DAY + 1)).toEqual({ scheduled: false, excludedBy: null, movedFrom: null });
  });
});

describe("nextFireTimes", () => {
  test("gives five from now", () => {
    const before = Date.now();
    const times = nextFireTimes({ every: "1h" });
    expect(times).toHaveLength(5);
    expect(+times[0] - HOUR).toBeGreaterThanOrEqual(before);
    expect(+times[0] - HOUR).toBeLessThanOrEqual(Date.now());
  });

  test("reads text in the trigger's zone, and takes dates", () => {
    expect(fires({ every: "1h", timeZone: "Asia/Tokyo" }, "2027-01-01 09:00", 1)).toEqual(["2027-01-01T01:00"]);
    expect(fires({ at: new Date(now + DAY) }, new Date(now))).toEqual(["2027-01-02T00:00"]);
  });

  test("shows a delay as if runs took no time", () => {
    expect(fires({ delay: "1h" }, now, 2)).toEqual(["2027-01-01T01:00", "2027-01-01T02:00"]);
    expect(fires({ delay: "1h", startAt: "2027-01-01T00:10" }, now, 2)).toEqual([
      "2027-01-01T00:10",
      "2027-01-01T01:10",
    ]);
  });

  test("has no times for a past at or a dependency", () => {
    expect(fires({ at: "2026-01-01" }, now)).toEqual([]);
    expect(fires({ dependsOn: ["other"] }, now)).toEqual([]);
  });

  test.each([
    [null, {}, /expected object/],
    [{ cron: "@daily", timezone: "UTC" }, {}, /did you mean "timeZone"/],
    [{ cron: "@daily", timeZone: "Mars" }, { after: "2027-01-01" }, /^timeZone: /],
    [{ cron: "@daily" }, { count: 100_001 }, /^count: .*limit of 100000/],
    [{ cron: "@daily" }, { count: 1.5 }, /^count: /],
    [{ cron: "@daily" }, { afer: now }, /did you mean "after"/],
    [{ cron: "@daily" }, { after: new Date(NaN) }, /^after: /],
    [{ cron: "@daily" }, { after: "soon" }, /^after: /],
    [{ cron: "@daily", exclude: ["toString"] }, { calendars: {} }, /^exclude\[0\]: there is no calendar/],
    [{ cron: "@daily", exclude: ["a"] }, { calendars: { a: { dates: ["x"] } } }, /^calendars\.a\.dates\[0\]: /],
  ])("refuses %j with %j", (trigger, options, message) => {
    expect(() => nextFireTimes(trigger, options)).toThrow(CarillonError);
    expect(() => nextFireTimes(trigger, options)).toThrow(message);
  });
});

test("a cron calendar with five fields excludes whole minutes, and one with six only seconds", () => {
  const around = (cron) => fires({ cron: "0,59 * * * * ?", exclude: [{ cron }] }, "2027-03-01T23:58:30Z", 2);
  expect(around("59 23 * * *")).toEqual(["2027-03-01T23:58:59", "2027-03-02T00:00"]);
  expect(around("0 59 23 * * ?")).toEqual(["2027-03-01T23:58:59", "2027-03-01T23:59:59"]);
});
