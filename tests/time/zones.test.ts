import moment from "moment-timezone";
import { Temporal } from "temporal-polyfill";
import { expect, test } from "vitest";
import { realign } from "../../src/time/realign.js";
import { findZone } from "../../src/time/zone-names.js";
import { fires } from "./support.js";

test("every zone has the offsets that the package's own code gives, on both sides of every change", () => {
  const wrong = [];
  for (const name of moment.tz.names().filter((each) => each.length > 3)) {
    const [ours, theirs] = [findZone(name), moment.tz.zone(name)!];
    for (const instant of [0, ...theirs.untils.slice(0, -1).flatMap((change) => [change - 1, change])]) {
      if (ours.periodAt(instant).offset + Math.round(theirs.utcOffset(instant) * 60) * 1000 !== 0) wrong.push(name);
    }
  }
  expect(wrong).toEqual([]);
});

test("the rules are the package's, whatever Node has", () => {
  expect(fires({ cron: "0 9 * * *", timeZone: "america/vancouver" }, "2027-01-02", 1)).toEqual(["2027-01-02T16:00"]);
  expect(fires({ cron: "0 9 * * *", timeZone: "Canada/Pacific" }, "2026-01-02", 1)).toEqual(["2026-01-02T17:00"]);
});

test.each(["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "Asia/Tokyo"])(
  "%s keeps its rule past the last year of the data",
  (timeZone) => {
    for (const year of [2498, 2499, 2500, 2898, 2899, 5000, 9998]) {
      const zone = findZone(timeZone);
      for (let instant = Date.UTC(year, 0); instant < Date.UTC(year + 1, 0);) {
        const { start, end, offset } = zone.periodAt(instant);
        for (const each of [instant, start, end - 1].filter(Number.isFinite)) {
          const expected = Temporal.Instant.fromEpochMilliseconds(each).toZonedDateTimeISO(timeZone);
          expect(offset * 1e6, expected.toString()).toBe(expected.offsetNanoseconds);
        }
        instant = end;
      }
    }
  },
);

// Times are days and hours of March 2027, in UTC. The zone is now seven hours behind, and was six or eight.
const time = (text: string) => Date.parse(`2027-03-0${text.replace(" ", "T")}:00:00Z`);

test.each([
  ["an hour earlier", { cron: "0 9 * * *" }, "1 17", "2 17", "2 10", "2 16"],
  ["an hour earlier, which has passed", { cron: "0 9 * * *" }, "1 17", "2 17", "2 16", "2 17"],
  ["an hour later, just after the old fire", { cron: "0 9 * * *" }, "1 15", "2 15", "1 15", "2 16"],
  ["an hour later, while overdue", { cron: "0 9 * * *" }, "1 15", "2 15", "5 00", "2 16"],
  ["earlier, onto the old time of another", { cron: "0 9,10 * * *" }, "1 18", "2 17", "2 10", "2 16"],
  ["later, after the last of the day", { cron: "0 9,10 * * *" }, "1 16", "2 15", "1 16", "2 16"],
  ["not at all, with every hour", { cron: "0 * * * *" }, "2 09", "2 10", "2 09", "2 10"],
  ["before the first fire", { cron: "0 9 * * *" }, null, "1 17", "1 00", "1 16"],
  ["a single fire", { at: "2027-03-02 09:00" }, null, "2 17", "1 00", "2 16"],
  ["a delay's start", { delay: "1m", startAt: "2027-03-02 09:00" }, null, "2 17", "1 00", "2 16"],
  ["not at all, for a delay under way", { delay: "5h", startAt: "2027-01-01" }, "2 09", "2 15", "2 10", "2 15"],
  ["the phase of an interval", { every: "6h", startAt: "2027-03-01 09:00" }, "1 17", "1 23", "1 18", "1 22"],
])("a fire planned under other rules moves %s", (_name, trigger, last, next, now, expected) => {
  const position = { last: last === null ? null : time(last), next: time(next) };
  const spec = { ...trigger, timeZone: "America/Vancouver" };
  expect(realign(spec, { anchor: time("1 00") }, position, time(now))).toBe(time(expected));
});

test("an instant that was passed over because it is about to fire is not brought back", () => {
  const [spec, now] = [{ cron: "0 * * * *", timeZone: "America/Vancouver" }, time("1 10") - 20];
  expect(realign(spec, { anchor: now }, { last: null, next: time("1 11") }, now)).toBe(time("1 11"));
});
