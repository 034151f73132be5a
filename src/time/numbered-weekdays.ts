/**
 * With six or seven fields, weekday 1 is Sunday to Quartz and Monday to Spring, NestJS and node-cron. Quartz requires
 * a `?` in one day field, so an expression that numbers its weekdays and has none could be meant either way.
 *
 * Such an expression is refused as input. The parser still reads it as Quartz counts, because a node of an earlier
 * release may store one while a cluster is being upgraded.
 */
import { cached } from "./cache.js";
import { WEEKDAYS } from "./civil.js";
import { type Field, FIELDS, parseTerm } from "./cron-field.js";
import { LONGEST_CRON, splitCron } from "./cron-parser.js";
import { type CalendarSpec, quote, ScheduleError, type ScheduleSpec, within } from "./spec.js";

const DATE = 3;
const WEEKDAY = 5;

/** A weekday's number, as opposed to a step after `/` or a count after `#`. */
const NUMBERED = /(?:^|[,-])\d/;

const nameOf = (weekday: number): string => WEEKDAYS[weekday]!.slice(0, 3).toUpperCase();

function nameTerm(field: Field & { cycle: number }, term: string): string {
  if (!NUMBERED.test(term)) return term;
  const [, days = term, suffix = ""] = /^(\d+)(L|#.*)$/i.exec(term) ?? [];
  const names = [...new Set(parseTerm(field, days))].map(nameOf);
  return (names.length > 1 && !days.includes("/") ? `${names[0]}-${names.at(-1)}` : names.join(",")) + suffix;
}

/** Undefined if the expression is not valid when its weekdays are counted as `field` counts them. */
function spelledWithNames(fields: string[], field: Field & { cycle: number }): string | undefined {
  try {
    const terms = fields[WEEKDAY]!.split(",").map((term) => nameTerm(field, term));
    return fields.with(WEEKDAY, terms.join(",")).join(" ");
  } catch (error) {
    if (error instanceof ScheduleError) return undefined;
    throw error;
  }
}

/** The fields of an expression that could be meant either way, or else undefined. `1-7` is every day in both. */
function ambiguousFields(expression: string): string[] | undefined {
  const fields = splitCron(expression);
  const weekdays = fields[WEEKDAY] ?? "";
  return !fields.includes("?") && NUMBERED.test(weekdays) && weekdays !== "1-7" ? fields : undefined;
}

const refusalOf = cached(10_000, (expression): { message?: string } => {
  const fields = ambiguousFields(expression);
  const spring = fields && spelledWithNames(fields, FIELDS.unixWeekday);
  // Where Spring's counting fails, Quartz's does too, and the parser says why.
  if (!spring) return {};
  const quartz = spelledWithNames(fields, FIELDS.quartzWeekday);
  const other = quartz ? `, or "${quartz}" if 1 is Sunday, as in Quartz` : "";
  return {
    message:
      `the day-of-week field (${quote(fields[WEEKDAY]!)}) has numbers, which schedulers count differently when there ` +
      `are six or seven fields; write "${spring}" if 1 is Monday, as in Spring, NestJS and node-cron${other}`,
  };
});

/** Throws `ScheduleError`, offering both readings, if the weekdays of the trigger or calendar could be meant either way. */
export function refuseNumberedWeekdays({ cron }: { cron?: string }): void {
  if (cron === undefined || cron.includes("?")) return;
  const { message } = within(["cron"], () => refusalOf(cron));
  if (message) throw new ScheduleError(message, ["cron"]);
}

/** An expression that is not refused, and has the instants that this one has when 1 is Sunday. */
export function nameQuartzWeekdays(expression: string): string {
  const fields = ambiguousFields(expression);
  const named = fields && spelledWithNames(fields, FIELDS.quartzWeekday);
  if (!named) return expression;
  return named.length <= LONGEST_CRON ? named : fields.with(DATE, "?").join(" ");
}

/** Applies `nameQuartzWeekdays` to a calendar, or to a trigger and the calendars written inside it. */
export function withNamedWeekdays<Spec extends Pick<ScheduleSpec, "cron" | "exclude"> | CalendarSpec>(
  spec: Spec,
): Spec {
  const { cron, exclude } = spec as ScheduleSpec;
  return {
    ...spec,
    ...(cron && { cron: nameQuartzWeekdays(cron) }),
    ...(exclude && { exclude: exclude.map((each) => (typeof each === "string" ? each : withNamedWeekdays(each))) }),
  };
}
