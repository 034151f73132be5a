import moment from "moment-timezone";
import { Temporal } from "temporal-polyfill";
import { expect, test } from "vitest";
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
