import { maskOf } from "./bits.js";
import { type Field, fieldError, FIELDS, parseTerm, parseValue } from "./cron-field.js";
import { quote } from "./spec.js";

/** Picks days in a month of `length` days that starts on `firstWeekday` (0 is Sunday). Bit 0 is the 1st. */
export type DayRule = (length: number, firstWeekday: number) => number;

const SATURDAY = 6;
const SUNDAY = 0;
const EVERY_SEVENTH = maskOf([0, 7, 14, 21, 28]);

export const everyDay: DayRule = () => -1;

export function either(rules: DayRule[]): DayRule {
  if (rules.length === 1) return rules[0]!;
  return (length, firstWeekday) => rules.reduce((mask, rule) => mask | rule(length, firstWeekday), 0);
}

export function both(one: DayRule, other: DayRule): DayRule {
  if (one === everyDay || other === everyDay) return one === everyDay ? other : one;
  return (length, firstWeekday) => one(length, firstWeekday) & other(length, firstWeekday);
}

/** The Monday to Friday nearest to a day, without leaving its month. */
function nearestWorkday(index: number, length: number, firstWeekday: number): number {
  const weekday = (firstWeekday + index) % 7;
  if (weekday === SATURDAY) return index === 0 ? 2 : index - 1;
  if (weekday === SUNDAY) return index === length - 1 ? index - 2 : index + 1;
  return index;
}

export function parseDateTerm(term: string): DayRule {
  const field = FIELDS.date;
  const [special, back = "0", date] = /^(?:L(?:-(\d+))?W?|(\d+)W)$/i.exec(term) ?? [];
  if (!special) {
    const mask = maskOf(parseTerm(field, term));
    return () => mask;
  }
  const daysBack = Number(back);
  if (daysBack > 30) throw fieldError(field, `${quote(term)} is outside every month; write L-1 to L-30`);
  const fixed = date === undefined ? undefined : parseValue(field, date) - 1;
  const workday = /W$/i.test(term);
  return (length, firstWeekday) => {
    const index = fixed ?? length - 1 - daysBack;
    if (index < 0 || index >= length) return 0;
    return 1 << (workday ? nearestWorkday(index, length, firstWeekday) : index);
  };
}

export function parseWeekdayTerm(field: Field & { cycle: number }, term: string): DayRule {
  const [, name, nth] = /^(\w+)(?:L|#(.*))$/i.exec(term) ?? [];
  if (name === undefined) {
    // Quartz reads a bare L as the last day of the week.
    const week = maskOf(/^L$/i.test(term) ? [SATURDAY] : parseTerm(field, term));
    return (_, firstWeekday) => Math.imul(((week | (week << 7)) >> firstWeekday) & 0x7f, EVERY_SEVENTH);
  }
  const weekday = (parseValue(field, name) - field.min) % 7;
  if (nth !== undefined && !/^[1-5]$/.test(nth)) {
    throw fieldError(field, `${quote(term)} needs a count from 1 to 5 after the #; for the last one write ${name}L`);
  }
  return (length, firstWeekday) => {
    const first = (weekday - firstWeekday + 7) % 7;
    const index = first + 7 * (nth === undefined ? Math.floor((length - 1 - first) / 7) : Number(nth) - 1);
    return index < length ? 1 << index : 0;
  };
}
