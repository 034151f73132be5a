import { ClockSet, maskOf } from "./bits.js";
import { cached } from "./cache.js";
import { both, type DayRule, either, everyDay, parseDateTerm, parseWeekdayTerm } from "./cron-days.js";
import { type Field, FIELDS, parseRange, parseTerm } from "./cron-field.js";
import { CronPattern } from "./cron-pattern.js";
import { quote, ScheduleError } from "./spec.js";

export const LONGEST_CRON = 1000;

const MACROS = new Map([
  ["@yearly", "0 0 1 1 *"],
  ["@annually", "0 0 1 1 *"],
  ["@monthly", "0 0 1 * *"],
  ["@weekly", "0 0 * * 0"],
  ["@daily", "0 0 * * *"],
  ["@midnight", "0 0 * * *"],
  ["@hourly", "0 * * * *"],
]);

/** The fields of an expression or macro: five in Unix's dialect, six or seven in Quartz's. */
export function splitCron(expression: string): string[] {
  if (expression.length > LONGEST_CRON)
    throw new ScheduleError(`is longer than the limit of ${LONGEST_CRON} characters`);
  // Chinese and Japanese keyboards type full-width commas, stars and question marks.
  const text = expression.normalize("NFKC").trim();
  const fields = (MACROS.get(text.toLowerCase()) ?? text).match(/\S+/g) ?? [];
  if (fields[0]?.startsWith("@")) {
    const known = [...MACROS.keys()].join(", ");
    throw new ScheduleError(`${quote(text)} is not a macro; write one of ${known}, or use an "every" trigger`);
  }
  // Closing up the space would change the number of fields, and with it the meaning of each.
  if (/\s,|,\s/.test(text)) throw new ScheduleError(`${quote(text)} has a space beside a comma; write lists as 1,15`);
  if (fields.length >= 5 && fields.length <= 7) return fields;
  throw new ScheduleError(
    `${quote(text)} has ${fields.length} ${fields.length === 1 ? "field" : "fields"}; write five (minute hour ` +
      "day-of-month month day-of-week), six (second first) or seven (year last)",
  );
}

function parseList(field: Field & { cycle: number }, text: string): number[] {
  return text.split(",").flatMap((term) => parseTerm(field, term));
}

// Jobs that are spread over the day have many different expressions but few different fields, so fields are cached too.
const FIELDS_KEPT = 256;

const clockField = (field: Field & { cycle: number }): ((text: string) => ClockSet) =>
  cached(FIELDS_KEPT, (text) => new ClockSet(parseList(field, text)));
const dayField = (parseDayTerm: (term: string) => DayRule): ((text: string) => DayRule) =>
  cached(FIELDS_KEPT, (text) =>
    text === "*" || text === "?" ? everyDay : either([...new Set(text.split(","))].map(parseDayTerm)),
  );

const parseSeconds = clockField(FIELDS.second);
const parseMinutes = clockField(FIELDS.minute);
const parseHours = clockField(FIELDS.hour);
const parseMonths = cached(FIELDS_KEPT, (text) => maskOf(parseList(FIELDS.month, text)));
const parseDates = dayField(parseDateTerm);
const parseUnixWeekdays = dayField((term) => parseWeekdayTerm(FIELDS.unixWeekday, term));
const parseQuartzWeekdays = dayField((term) => parseWeekdayTerm(FIELDS.quartzWeekday, term));

function parseDays(dateText: string, weekdayText: string, unix: boolean): DayRule {
  const dates = parseDates(dateText);
  const weekdays = unix ? parseUnixWeekdays(weekdayText) : parseQuartzWeekdays(weekdayText);
  if (dateText === "?" && weekdayText === "?") {
    throw new ScheduleError("the day-of-month and day-of-week fields are both ?; write * in one of them");
  }
  if (dates === everyDay || weekdays === everyDay) return both(dates, weekdays);
  if (unix) return dateText[0] === "*" || weekdayText[0] === "*" ? both(dates, weekdays) : either([dates, weekdays]);
  throw new ScheduleError(
    `the day-of-month field (${quote(dateText)}) and the day-of-week field (${quote(weekdayText)}) are both set; ` +
      "write ? in one of them, and use two triggers to fire on either",
  );
}

/** EventBridge has six fields too, but with a year last and no second first, so its `?` is in the third or fifth. */
function refuseEventBridge(fields: string[]): void {
  const marked = fields.length === 6 && (fields[2] === "?") !== (fields[4] === "?");
  if (!marked || !/^(?:\*|\d{4})/.test(fields[5]!)) return;
  const expression = fields.join(" ").replace(/^cron\((.*)\)$/i, "$1");
  throw new ScheduleError(
    `${quote(expression)} is in EventBridge's form, with a year and no second; add the second, as in "0 ${expression}"`,
  );
}

export const parseCron = cached(10_000, (expression): CronPattern => {
  const fields = splitCron(expression);
  refuseEventBridge(fields);
  const unix = fields.length === 5;
  const [second, minute, hour, date, month, weekday, year = "*"] = unix ? ["0", ...fields] : fields;
  return new CronPattern({
    seconds: parseSeconds(second!),
    minutes: parseMinutes(minute!),
    hours: parseHours(hour!),
    months: parseMonths(month!),
    days: parseDays(date!, weekday!, unix),
    years: year === "*" ? undefined : year.split(",").map((term) => parseRange(FIELDS.year, term)),
  });
});
