/** The lists, ranges and steps that every field of a cron expression takes. */
import { indexOfName, LAST_YEAR, MONTHS, WEEKDAYS } from "./civil.js";
import { quote, ScheduleError } from "./spec.js";

export interface Field {
  name: string;
  min: number;
  max: number;
  /** How many values pass before the field starts over; absent if it never does. */
  cycle?: number;
  /** The names of its values, from `min` up. */
  names?: readonly string[];
  /** What else a message should say about its values. */
  note?: string;
}

export const FIELDS = {
  second: { name: "second", min: 0, max: 59, cycle: 60 },
  minute: { name: "minute", min: 0, max: 59, cycle: 60 },
  hour: { name: "hour", min: 0, max: 23, cycle: 24 },
  date: { name: "day-of-month", min: 1, max: 31, cycle: 31, note: ", or L, L-3, 15W or LW" },
  month: { name: "month", min: 1, max: 12, cycle: 12, names: MONTHS, note: ", or JAN to DEC" },
  quartzWeekday: {
    name: "day-of-week",
    min: 1,
    max: 7,
    cycle: 7,
    names: WEEKDAYS,
    note: " (with six or seven fields, 1 is Sunday), or SUN to SAT, FRIL or FRI#3",
  },
  unixWeekday: {
    name: "day-of-week",
    min: 0,
    max: 7,
    cycle: 7,
    names: WEEKDAYS,
    note: " (with five fields, 0 and 7 are Sunday), or SUN to SAT, FRIL or FRI#3",
  },
  year: { name: "year", min: 1970, max: LAST_YEAR },
} satisfies Record<string, Field>;

/** `to` is past the field's end if the range wraps around. */
export interface Range {
  from: number;
  to: number;
  step: number;
}

export function fieldError(field: Field, problem: string): ScheduleError {
  return new ScheduleError(`in the ${field.name} field, ${problem}`);
}

function notAValue(field: Field, text: string): ScheduleError {
  const wayOut =
    text === "?" ? "write *, as ? stands only for a whole day field" : `write ${field.min} to ${field.max}`;
  return fieldError(field, `${quote(text)} is not valid; ${wayOut}${text === "?" ? "" : (field.note ?? "")}`);
}

export function parseValue(field: Field, text: string): number {
  const named = indexOfName(field.names ?? [], text);
  if (named >= 0) return field.min + named;
  if (/^\d+$/.test(text) && Number(text) >= field.min && Number(text) <= field.max) return Number(text);
  throw notAValue(field, text);
}

function parseStep(field: Field, term: string, text: string): number {
  const step = /^\d+$/.test(text) ? Number(text) : 0;
  const widest = field.cycle ?? field.max - field.min;
  if (step === 0) throw fieldError(field, `${quote(term)} needs a step from 1 to ${widest} after the /`);
  if (step <= widest) return step;
  throw fieldError(
    field,
    `the step of ${quote(term)} is wider than the field, so it would not give that interval; ` +
      `write a step up to ${widest}, or use an "every" or "calendarInterval" trigger`,
  );
}

export function parseRange(field: Field, term: string): Range {
  const [, star, first, last, stepText] = /^(?:(\*|(?=\/))|(\w+)(?:-(\w+))?)(?:\/(.*))?$/.exec(term) ?? [];
  if (star === undefined && first === undefined) throw notAValue(field, term);
  const step = stepText === undefined ? 1 : parseStep(field, term, stepText);
  if (first === undefined) return { from: field.min, to: field.max, step };
  const from = parseValue(field, first);
  if (last === undefined) return { from, to: stepText === undefined ? from : field.max, step };
  const to = parseValue(field, last);
  if (to >= from) return { from, to, step };
  if (field.cycle) return { from, to: to + field.cycle, step };
  throw fieldError(field, `${quote(term)} runs backwards; write ${to}-${from}`);
}

/** The values of one term, counted from the field's `min`. */
export function parseTerm(field: Field & { cycle: number }, term: string): number[] {
  const { from, to, step } = parseRange(field, term);
  const values: number[] = [];
  for (let value = from; value <= to; value += step) values.push((value - field.min) % field.cycle);
  return values;
}
