/**
 * Cron's five time fields, as a Carillon expression. Carillon's Unix dialect has the same meaning, the rule for the two day
 * fields included, but takes more forms. Those that cron refuses or never matches are refused here, or a line that has never
 * run would begin to.
 */
import { hashText } from "../model/ids.js";
import { type Field, FIELDS } from "../time/cron-field.js";
import { quote } from "../time/spec.js";
import { BadLine, type CronKind, type Remark } from "./model.js";

const ORDER = [FIELDS.minute, FIELDS.hour, FIELDS.date, FIELDS.month, FIELDS.unixWeekday];
const MACROS = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

export interface ScheduleContext {
  cron: CronKind;
  remark: Remark;
  /** Decides what a `~` becomes, so that the same import gives the same file. */
  seed: string;
}

const fault = (field: Field, problem: string): BadLine => new BadLine(`in the ${field.name} field, ${problem}`);

function valueOf(field: Field, text: string): number {
  const named = field.names?.findIndex((name) => name.slice(0, 3).toLowerCase() === text.toLowerCase()) ?? -1;
  if (named >= 0) return field.min + named;
  if (/^\d+$/.test(text) && Number(text) >= field.min && Number(text) <= field.max) return Number(text);
  const names = field.names ? ", or the first three letters of a name" : "";
  throw fault(field, `cron does not take ${quote(text)}; write ${field.min} to ${field.max}${names}`);
}

/** Cronie picks one value from `6~15` each time that it loads the file. */
function pickValue(field: Field, term: string, { remark, seed }: ScheduleContext): string {
  const [first, last, ...more] = term.split("~");
  const [from, to] = [first ? valueOf(field, first) : field.min, last ? valueOf(field, last) : field.max];
  if (from > to || more.length > 0) throw fault(field, `${quote(term)} is not a range from low to high`);
  const value = from + (hashText(`${seed}\n${field.name}`) % (to - from + 1));
  remark(`${term} has become ${value}, where cronie picked a ${field.name} at random`);
  return String(value);
}

function checkRange(field: Field & { cycle: number }, first: string, last: string, context: ScheduleContext): void {
  const [from, to] = [valueOf(field, first), valueOf(field, last)];
  if (from <= to) return;
  const range = `${first}-${last}`;
  if (field === FIELDS.unixWeekday && to === 0 && context.cron !== "debian") {
    if (!context.cron) context.remark(`${range} ends on Sunday, as in cronie; in Debian's cron it matches no day`);
    return;
  }
  const meant = `${from}-${field.max},${field.min}-${to}`;
  throw fault(field, `${quote(range)} runs backwards, so cron never matches it; write ${meant}, or remove it`);
}

function convertTerm(field: Field & { cycle: number }, term: string, context: ScheduleContext): string {
  if (term.includes("~")) return pickValue(field, term, context);
  const [, range, first, last, stepText] = /^(\*|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(term) ?? [];
  if (range === undefined) return String(valueOf(field, term));
  if (last !== undefined) checkRange(field, first!, last, context);
  else if (first !== undefined) valueOf(field, first);
  if (stepText === undefined) return term;

  if (first !== undefined && last === undefined)
    throw fault(field, `cron does not take ${quote(term)}; write ${first}-${field.max}/${stepText}`);
  if (Number(stepText) === 0) throw fault(field, `${quote(term)} needs a step of 1 or more`);
  if (Number(stepText) <= field.cycle) return term;
  context.remark(
    `${term} matches only ${field.name} ${first ?? field.min}, as it did in cron; for an interval use "every"`,
  );
  // The star stays, since it decides how the two day fields combine.
  return `${range}/${field.cycle}`;
}

/** `fields` is one macro, or the five fields. */
export function convertSchedule(fields: string[], context: ScheduleContext): string {
  const [first] = fields as [string];
  if (MACROS.includes(first)) return first;
  if (first.startsWith("@")) throw new BadLine(`cron has no ${quote(first)}; it has @reboot, ${MACROS.join(", ")}`);
  const convertField = (text: string, i: number): string =>
    text
      .split(",")
      .map((term) => convertTerm(ORDER[i]!, term, context))
      .join();
  return fields.map(convertField).join(" ");
}
