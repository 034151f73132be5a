/**
 * Cron expressions as `@nestjs/schedule` reads them. There, weekday 1 is Monday however many fields there are, a step may
 * be wider than its field, and when both day fields leave days out, a day need match only one of them.
 */
import type { TriggerInput } from "../model/trigger.js";
import { WEEKDAYS } from "../time/civil.js";
import { type Field, FIELDS, parseTerm } from "../time/cron-field.js";
import { splitCron } from "../time/cron-parser.js";
import { quote, ScheduleError } from "../time/spec.js";

type CyclicField = Field & { cycle: number };

const ORDER = [FIELDS.second, FIELDS.minute, FIELDS.hour, FIELDS.date, FIELDS.month, FIELDS.unixWeekday];

const OWN_MACROS = new Map([
  ["@secondly", "* * * * * *"],
  ["@minutely", "* * * * *"],
  ["@weekdays", "0 0 * * 1-5"],
  ["@weekends", "0 0 * * 0,6"],
]);

/** A step that is wider than its field leaves only the first value. */
function withoutWideSteps(field: CyclicField, text: string): string {
  return text.replace(/([\w*]+)(?:-\w+)?\/(\d+)/g, (term, first: string, step: string) =>
    Number(step) <= field.cycle ? term : first.replace("*", String(field.min)),
  );
}

/** The values of a field in order, counted from its lowest; undefined if it has them all. */
function chosenValues(field: CyclicField, text: string): number[] | undefined {
  const values = new Set(text.split(",").flatMap((term) => parseTerm(field, term)));
  return values.size < field.cycle ? [...values].sort((a, b) => a - b) : undefined;
}

/** Triggers that together have the expression's instants, each once. Throws `ScheduleError`. */
export function translateCron(expression: string): TriggerInput[] {
  const given = splitCron(OWN_MACROS.get(expression.trim().toLowerCase()) ?? expression);
  if (given.length > ORDER.length) throw new ScheduleError(`${quote(expression)} has seven fields; write five or six`);
  const [second, minute, hour, date, month, weekday] = (given.length === 5 ? ["0", ...given] : given).map((text, i) =>
    withoutWideSteps(ORDER[i]!, text),
  );
  const dates = chosenValues(FIELDS.date, date!)?.map((index) => index + 1);
  const weekdays = chosenValues(FIELDS.unixWeekday, weekday!)
    ?.map((index) => WEEKDAYS[index]!.slice(0, 3).toUpperCase())
    .join();
  const on = (days: string, weekdays: string): string => `${second} ${minute} ${hour} ${days} ${month} ${weekdays}`;

  if (!weekdays) return [{ cron: on(date!, "*") }];
  if (!dates) return [{ cron: on("*", weekdays) }];
  // Only the five-field dialect can say "either".
  if (second === "0") return [{ cron: `${minute} ${hour} ${dates.join()} ${month} ${weekdays}` }];
  return [{ cron: on(date!, "*") }, { cron: on("*", weekdays), exclude: [{ monthly: dates }] }];
}
