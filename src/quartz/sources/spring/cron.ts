/** Respells a cron expression of Spring's own scheduler as Quartz's dialect, in which Carillon reads six fields. */
import type { Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { Unsupported } from "../../../importing/unsupported.js";
import { type Field, FIELDS, parseTerm } from "../../../time/cron-field.js";
import { splitCron } from "../../../time/cron-parser.js";
import { DAY_NAMES } from "../../java/time.js";

export interface SpringCron {
  expression: string;
  /** Spring fires only on days that match both day fields, where Quartz's dialect can set just one. */
  notOnDays: string[];
  notes: string[];
}

/** Spring allows a step that is wider than its field, which then gives only the first value. */
function narrowSteps(text: string, { min, cycle }: Field & { cycle: number }): string {
  return text.replace(/(\*|\w+)(?:-\w+)?\/(\d+)/g, (term, first: string, step: string) =>
    Number(step) < cycle ? term : first.replace("*", String(min)),
  );
}

/** Spring counts Monday as 1 and Sunday as 0 or 7. Its `*` starts on Monday, and a range from Sunday starts at 0. */
function weekdaysOf(term: string): number[] {
  const numbered = narrowSteps(term.replace(/^\*/, "1-7"), FIELDS.unixWeekday).replace(/^(?:7|SUN)-(?:7|SUN)/, "0-7");
  return parseTerm(FIELDS.unixWeekday, numbered.replace(/^SUN\//, "7/"));
}

function nameWeekdays(term: string): string {
  const [, days = term, suffix = ""] = /^(\d|[A-Z]{3})(L|#\d+)$/.exec(term) ?? [];
  const names = [...new Set(weekdaysOf(days))].map((day) => DAY_NAMES[day]!);
  const isRange = names.length > 1 && !days.includes("/");
  return (isRange ? `${names[0]}-${names.at(-1)}` : names.join(",")) + suffix;
}

export function readSpringCron({ value, where }: Setting): SpringCron {
  const written = splitCron(value.toUpperCase());
  const fields = value.startsWith("@") ? ["0", ...written] : written;
  if (fields.length !== 6) throw faultAt(where, `"${value}" has ${fields.length} fields, and Spring needs six`);
  const clock = [FIELDS.second, FIELDS.minute, FIELDS.hour].map((field, i) => narrowSteps(fields[i]!, field));
  // Only Spring before 5.3 takes a day 0, and then passes over it.
  const dates = narrowSteps(fields[3]!.replace(/\b0\/(\d+)/g, "$1/$1"), FIELDS.date).replace(/^(?:\?|[*1]\/1)$/, "*");
  const weekdays = /^[*?]$/.test(fields[5]!) ? undefined : fields[5]!.split(",");
  const differs = /\*\/(?!1\b)/.test(`${fields[3]} ${fields[5]}`);
  const notes = differs
    ? [`"${value}" is read as by Spring 5.3 and later; earlier versions count days from 0 after */`]
    : [];

  const spelled = (date: string, weekday: string): string =>
    [...clock, date, narrowSteps(fields[4]!, FIELDS.month), weekday].join(" ");
  if (!weekdays) return { expression: spelled(dates, "?"), notOnDays: [], notes };
  if (dates === "*") return { expression: spelled("?", weekdays.map(nameWeekdays).join(",")), notOnDays: [], notes };
  if (/[L#]/.test(fields[5]!)) throw new Unsupported(`"${value}" sets the day of the month beside an L or # weekday`);
  const allowed = new Set(weekdays.flatMap(weekdaysOf));
  return { expression: spelled(dates, "?"), notOnDays: DAY_NAMES.filter((_, day) => !allowed.has(day)), notes };
}
