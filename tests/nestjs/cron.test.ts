/** Compares with `@nestjs/schedule`, and with `cron`, which reads its expressions. */
import { CronExpression as Theirs } from "@nestjs/schedule";
import { CronTime } from "cron";
import fc from "fast-check";
import { expect, it } from "vitest";
import { nextFireTimes } from "../../src/index.js";
import { CronExpression } from "../../src/nestjs/index.js";
import { translateCron } from "../../src/nestjs/translate-cron.js";

// `cron` searches only eight years from the present, so this is in the past.
const after = new Date("2001-02-26T22:58:57Z");
const count = 12;

const ours = (expression: string) =>
  translateCron(expression)
    .flatMap((trigger) => nextFireTimes(trigger, { after, count }).map((time) => time.toISOString()))
    .sort()
    .slice(0, count);

function theirs(expression: string) {
  const time = new CronTime(expression, "UTC");
  let last = after;
  return Array.from({ length: count }, () => (last = time.getNextDateFrom(last, "UTC").toJSDate()).toISOString());
}

it("has every constant, with its instants", () => {
  const instants = (constants: object, read: typeof ours) =>
    Object.fromEntries(Object.entries(constants).map(([name, expression]) => [name, read(expression)]));
  expect(instants(CronExpression, ours)).toEqual(instants(Theirs, theirs));
});

it.each([
  "0 0 9 * * 1-5",
  "0 0 9 * * 7",
  "0 9 * JAN-mar Mon,fri",
  "0 0 */2 * 1",
  "30 0 9 1,15 * 4",
  "0 0 9 1-31 * 1",
  "0 0 9 5 * 0-6",
  "*/90 5-20/70 * * * *",
  ...["secondly", "minutely", "hourly", "daily", "weekdays", "weekends", "weekly", "monthly", "yearly"].map(
    (m) => `@${m}`,
  ),
])("reads %s alike", (expression) => expect(ours(expression)).toEqual(theirs(expression)));

it("reads any expression alike", () => {
  const field = (min: number, max: number) => {
    const value = fc.integer({ min, max });
    const range = fc.tuple(value, value).map((ends) => ends.sort((a, b) => a - b).join("-"));
    const stepped = fc.tuple(fc.oneof(fc.constant("*"), value, range), fc.integer({ min: 1, max: max + 5 }));
    const term = fc.oneof(
      value,
      range,
      stepped.map((parts) => parts.join("/")),
    );
    return fc.oneof(fc.constant("*"), fc.array(term, { minLength: 1, maxLength: 2 }).map(String));
  };
  const fields = fc.tuple(field(0, 59), field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7));
  const property = fc.property(fields, fc.nat(1), (all, from) => {
    const expression = all.slice(from).join(" ");
    expect(ours(expression)).toEqual(theirs(expression));
  });
  fc.assert(property, { seed: 7, numRuns: 100 });
});
