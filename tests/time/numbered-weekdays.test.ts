import fc from "fast-check";
import { expect, test } from "vitest";
import { compileSchedule } from "../../src/time/index.js";
import { nameQuartzWeekdays } from "../../src/time/numbered-weekdays.js";
import { fires, iso } from "./support.js";

const AFTER = "2027-03-01T00:00:00Z";

test.each([
  ["1-5", "MON-FRI", "SUN-THU"],
  ["6-1", "SAT-MON", "FRI-SUN"],
  ["1,MON,5#3,6l", "MON,MON,FRI#3,SATl", "SUN,MON,THU#3,FRIl"],
  ["1/2", "MON,WED,FRI,SUN", "SUN,TUE,THU,SAT"],
  ["MON-5 2027", "MON-FRI 2027", "MON-THU 2027"],
])("weekdays %s without a ? are refused, with both readings", (weekdays, spring, quartz) => {
  const cron = `0 0 9 * * ${weekdays}`;
  const message = `write "0 0 9 * * ${spring}" if 1 is Monday, as in Spring, NestJS and node-cron, or "0 0 9 * * ${quartz}" if 1 is Sunday`;
  for (const trigger of [{ cron }, { cron, priority: 1 }, { every: "1h", exclude: [{ cron }] }]) {
    expect(() => fires(trigger, AFTER)).toThrow(message);
  }
});

test("a 0 has only the reading that is not Quartz's", () => {
  expect(() => fires({ cron: "0 0 0 * * 6,0" }, AFTER)).toThrow(
    /write "0 0 0 \* \* SAT,SUN" if 1 is Monday.*node-cron$/,
  );
  expect(() => fires({ cron: "0 0 0 * * 8" }, AFTER)).toThrow('"8" is not valid');
});

test.each(["0 0 9 ? * 2-6", "0 0 9 ？ * 2-6", "0 9 * * 1-5", "0 0 9 * * MON#1", "0 0 9 * * MON/2", "0 0 9 * * 1-7"])(
  "%s has one reading, and is taken",
  (cron) => expect(fires({ cron }, AFTER, 1)).toEqual(["2027-03-01T09:00"]),
);

test("a stored expression is given a spelling that is taken, and keeps its instants", () => {
  const day = fc.integer({ min: 1, max: 7 });
  const term = fc
    .tuple(day, day, fc.integer({ min: 1, max: 5 }))
    .chain(([a, b, n]) =>
      fc.constantFrom(
        `${a}`,
        `${a}-${b}`,
        `${a}-${b}/${n}`,
        `${a}/${n}`,
        `*/${n}`,
        `${a}#${n}`,
        `${a}L`,
        `TUE-${b}`,
        "L",
      ),
    );
  const keepsInstants = (terms: string[]) => {
    const cron = `0 0 9 * * ${terms.join()}`;
    const stored = compileSchedule({ cron }, { anchor: 0 });
    let fire = Date.parse(AFTER);
    const expected = Array.from({ length: 20 }, () => iso((fire = stored.next(fire)!)).slice(0, 16));
    expect(fires({ cron: nameQuartzWeekdays(cron) }, AFTER, 20)).toEqual(expected);
  };
  fc.assert(fc.property(fc.array(term, { minLength: 1, maxLength: 3 }), keepsInstants), { seed: 1, numRuns: 500 });
  keepsInstants(Array(400).fill("2"));
});

test.each([
  ["0 12 * * ? *", "0 0 12 * * ? *"],
  ["cron(15 10 ? * 6L 2027)", "0 15 10 ? * 6L 2027"],
])("EventBridge's %s is refused, with the expression that means the same", (cron, advice) => {
  expect(() => fires({ cron }, AFTER)).toThrow(`add the second, as in "${advice}"`);
  expect(fires({ cron: advice }, AFTER, 1)[0]).toMatch(/^2027-03-(01T12:00|26T10:15)$/);
});
