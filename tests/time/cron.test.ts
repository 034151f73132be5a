import { expect, test } from "vitest";
import { checkSchedule } from "../../src/time/index.js";
import { fires } from "./support.js";

const days = (cron, count) => fires({ cron }, "2027-04-30T12:00Z", count).map((time) => time.slice(5, 10));

// May 2027 starts on a Saturday and ends on a Monday.
test.each([
  ["0 0 0 1,L * ?", ["05-01", "05-31", "06-01", "06-30"]],
  ["0 0 0 L-1,L-2 * ?", ["05-29", "05-30", "06-28", "06-29"]],
  ["0 0 0 2,LW 7 ?", ["07-02", "07-30"]],
  ["0 0 0 1W,15W * ?", ["05-03", "05-14", "06-01", "06-15"]],
  ["0 0 0 ? * 2#1,6#3", ["05-03", "05-21", "06-07", "06-18"]],
  ["0 0 0 ? * mon#1,FridayL", ["05-03", "05-28", "06-07", "06-25"]],
  ["0 0 0 * * MON", ["05-03", "05-10"]],
  ["0 0 0 15 * *", ["05-15", "06-15"]],
  ["0 0 L * *", ["05-31", "06-30"]],
  ["0 0 * * 5#2", ["05-14", "06-11"]],
  ["  0\t0  *  July  tuesday-Wed \n", ["07-06", "07-07", "07-13"]],
  ["0　0 0 1，2 ＊ ？", ["05-01", "05-02"]],
  [" @Monthly ", ["05-01", "06-01"]],
  ["*/60 */24 * * *", ["05-01", "05-02"]],
])("%j", (cron, expected) => {
  expect(days(cron, expected.length)).toEqual(expected);
});

test.each([
  ["0 0 0 1 * MON", /day-of-month field.*day-of-week field.*write \? in one/],
  ["0 0 0 ? * MONKEY", /day-of-week field, "MONKEY".*SUN to SAT/],
  ["0 0 0 ? * 0", /1 is Sunday/],
  ["0 5x * * * ?", /minute field, "5x".*0 to 59/],
  ["0 1,,2 * * * ?", /minute field/],
  ["0 1-2-3 * * * ?", /minute field/],
  ["0 */5/2 * * * ?", /minute field/],
  ["0 */0 * * * ?", /minute field.*step from 1/],
  ["0 0 0 * * ? * *", /8 fields; write five/],
  ["", /0 fields/],
  ["0 0/90 * * * ?", /minute field.*wider.*"every"/],
  ["0 0 */25 * * ?", /hour field.*wider/],
  ["0 0 0 L-31 * ?", /day-of-month field.*L-30/],
  ["0 0 0 * * ? 1969", /year field/],
  ["0 0, 12 * * ?", /space beside a comma/],
  ["@reboot", /not a macro.*@daily/],
  [`${"1,".repeat(600)}1 * * * *`, /limit of 1000/],
])("refusal %#", (cron, message) => {
  const error = expect.objectContaining({ field: ["cron"], message: expect.stringMatching(message) });
  expect(() => checkSchedule({ cron })).toThrow(error);
});

test.each(["0 0 0 30 2 ?", "* * * L-30 2 ?", "* * * * * ? 2020", "0 0 0 29 2 ? 2027/2"])("%s never fires", (cron) => {
  expect(fires({ cron, timeZone: "Europe/Berlin" }, "2027-01-01")).toEqual([]);
});

test("far fires are found, up to the year 9999", () => {
  expect(fires({ cron: "0 0 0 ? 2 MON#5" }, "2073-01-01", 1)).toEqual(["2112-02-29T00:00"]);
  expect(fires({ cron: "0 0 0 1 7 ? 2500", timeZone: "Europe/Berlin" }, "2027-01-01")).toEqual(["2500-06-30T22:00"]);
  expect(fires({ cron: "@yearly" }, "9998-06-01")).toEqual(["9999-01-01T00:00"]);
});
