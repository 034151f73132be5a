/**
 * The Gregorian calendar in plain numbers. A "day" counts days since 1970-01-01. A "wall" time is what a clock on
 * the wall shows, written as the milliseconds that the same reading would be in UTC.
 */
export const SECOND = 1000;
export const MINUTE = 60_000;
export const HOUR = 3_600_000;
export const DAY = 86_400_000;

export const START_OF_TIME = Date.UTC(1000, 0);
export const LAST_YEAR = 9999;
/** Nothing fires later than this, because a later year has no plain ISO 8601 form. */
export const END_OF_TIME = Date.UTC(LAST_YEAR + 1, 0) - 1;

const DAYS_BEFORE_MONTH = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
const LEAP_DAYS_BEFORE_1970 = 477;
const MEAN_MONTH = 365.2425 / 12;

/** Months count from January of the year 0, so that adding to one needs no carry. */
export function monthNumber(year: number, monthOfYear: number): number {
  return year * 12 + monthOfYear - 1;
}

export function firstDayOf(month: number): number {
  const year = (month / 12) | 0;
  const index = month - year * 12;
  const last = index < 2 ? year - 1 : year;
  const leapDays = (last >> 2) - ((last / 100) | 0) + ((last / 400) | 0) - LEAP_DAYS_BEFORE_1970;
  return (year - 1970) * 365 + leapDays + DAYS_BEFORE_MONTH[index]!;
}

export function lengthOf(month: number): number {
  return firstDayOf(month + 1) - firstDayOf(month);
}

export function monthOf(day: number): number {
  // Months start within a few days of their mean, so the guess is at most one out.
  const guess = (1970 * 12 + day / MEAN_MONTH) | 0;
  if (day < firstDayOf(guess)) return guess - 1;
  return day < firstDayOf(guess + 1) ? guess : guess + 1;
}

export function dayOf(wall: number): number {
  return Math.floor(wall / DAY) | 0;
}

export function daysOfYear(year: number): number[] {
  const first = firstDayOf(monthNumber(year, 1));
  return Array.from({ length: firstDayOf(monthNumber(year + 1, 1)) - first }, (_, i) => first + i);
}

/** The day with this year, month and date; undefined if there is no such day. */
export function findDay(year: number, monthOfYear: number, date: number): number | undefined {
  const month = monthNumber(year, monthOfYear);
  const exists = monthOfYear >= 1 && monthOfYear <= 12 && date >= 1 && date <= lengthOf(month);
  return exists ? firstDayOf(month) + date - 1 : undefined;
}

/** Such as 2027-10-01. */
export function formatDate(day: number): string {
  return new Date(day * DAY).toISOString().slice(0, 10);
}

/** 0 is Sunday. */
export function weekdayOf(day: number): number {
  return ((day % 7) + 11) % 7;
}

export const WEEKDAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
export const MONTHS = "January February March April May June July August September October November December".split(
  " ",
);

/** Where a name, in any case and cut to three letters or more, stands among `names`; -1 if it does not. */
export function indexOfName(names: readonly string[], text: string): number {
  const word = text.trim().toLowerCase();
  return word.length < 3 ? -1 : names.findIndex((name) => name.toLowerCase().startsWith(word));
}
