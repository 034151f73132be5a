/** The expressions that Carillon would take and Quartz does not. The tests hold this against real Quartz. */
import { ScheduleError } from "../time/spec.js";

/** The fields of an expression. Throws for one that is in another dialect than Quartz's, as its writer's meaning is unknown. */
export function quartzFields(expression: string): string[] {
  const fields = expression.trim().toUpperCase().split(/\s+/);
  if (fields.length < 6) throw new ScheduleError(`"${expression}" lacks fields; Quartz needs six or seven`);
  if (![fields[3], fields[5]].some((field) => field!.normalize("NFKC") === "?")) {
    const dialect = /\d/.test(fields[5]!)
      ? ", and name the weekdays, as 1 is Sunday to Quartz and Monday to Spring"
      : "";
    throw new ScheduleError(
      `Quartz rejects "${expression}"; write ? for the day of the month or of the week${dialect}`,
    );
  }
  return fields;
}

/** Why Quartz 2.3 rejects an expression that other versions may take, or undefined if it does not. */
export function whyQuartzRejects(expression: string): string | undefined {
  const fields = quartzFields(expression);
  const [second, minute, hour, date, , weekday] = fields as [string, string, string, string, string, string];
  if (/[^ -~\t\r\n]/.test(expression.trim())) return "it has a character that is not ASCII";
  const hasStep = (field: string, step: number): boolean =>
    field.split(",").some((term) => Number(/^(?:\*|\d*)\/(\d+)$/.exec(term)?.[1]) === step);
  if (hasStep(second, 60) || hasStep(minute, 60) || hasStep(hour, 24)) return "a step is as wide as its field";
  if ([date, weekday].some((field) => field.includes("L") && field.includes(","))) return "it has L in a list";
  if (weekday.split("#").length > 2) return "it has more than one #";
  // Quartz reads on after a number, and takes the letters of a name for a fault.
  return /\d-[A-Z]|[A-Z]-\d/.test(`${fields[4]} ${weekday}`) ? "a range mixes a name and a number" : undefined;
}
