type Hour = 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11;
const HOURS: Hour[] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11];

/** A constant for each number, named by putting the number between `before` and `after`. */
function numbered<Before extends string, N extends number, After extends string>(
  before: Before,
  numbers: N[],
  after: After,
  expression: (n: N) => string,
): Record<`${Before}${N}${After}`, string> {
  return Object.fromEntries(numbers.map((n) => [before + n + after, expression(n)])) as Record<string, string>;
}

/** The constants of `@nestjs/schedule`, with the same instants. */
export const CronExpression = Object.freeze({
  EVERY_SECOND: "* * * * * *",
  ...numbered("EVERY_", [5, 10, 30], "_SECONDS", (n) => `*/${n} * * * * *`),
  EVERY_MINUTE: "* * * * *",
  ...numbered("EVERY_", [5, 10, 30], "_MINUTES", (n) => `*/${n} * * * *`),
  EVERY_30_MINUTES_BETWEEN_9AM_AND_5PM: "*/30 9-17 * * *",
  EVERY_30_MINUTES_BETWEEN_9AM_AND_6PM: "*/30 9-18 * * *",
  EVERY_30_MINUTES_BETWEEN_10AM_AND_7PM: "*/30 10-19 * * *",
  EVERY_HOUR: "0 * * * *",
  ...numbered("EVERY_", [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], "_HOURS", (n) => `0 */${n} * * *`),
  EVERY_2ND_HOUR: "0 */2 * * *",
  EVERY_2ND_HOUR_FROM_1AM_THROUGH_11PM: "0 1-23/2 * * *",
  EVERY_DAY_AT_MIDNIGHT: "0 0 * * *",
  ...numbered("EVERY_DAY_AT_", HOURS, "AM", (hour) => `0 ${hour} * * *`),
  EVERY_DAY_AT_NOON: "0 12 * * *",
  ...numbered("EVERY_DAY_AT_", HOURS, "PM", (hour) => `0 ${hour + 12} * * *`),
  ...numbered("MONDAY_TO_FRIDAY_AT_", HOURS, "AM", (hour) => `0 ${hour} * * MON-FRI`),
  MONDAY_TO_FRIDAY_AT_09_30AM: "30 9 * * MON-FRI",
  MONDAY_TO_FRIDAY_AT_11_30AM: "30 11 * * MON-FRI",
  MONDAY_TO_FRIDAY_AT_12PM: "0 12 * * MON-FRI",
  ...numbered("MONDAY_TO_FRIDAY_AT_", HOURS, "PM", (hour) => `0 ${hour + 12} * * MON-FRI`),
  EVERY_WEEKDAY: "0 0 * * MON-FRI",
  EVERY_WEEKEND: "0 0 * * SAT,SUN",
  EVERY_WEEK: "0 0 * * SUN",
  EVERY_1ST_DAY_OF_MONTH_AT_MIDNIGHT: "0 0 1 * *",
  EVERY_1ST_DAY_OF_MONTH_AT_NOON: "0 12 1 * *",
  EVERY_2ND_MONTH: "0 0 1 */2 *",
  EVERY_QUARTER: "0 0 1 */3 *",
  EVERY_6_MONTHS: "0 0 1 */6 *",
  EVERY_YEAR: "0 0 1 1 *",
});

export type CronExpression = (typeof CronExpression)[keyof typeof CronExpression];
