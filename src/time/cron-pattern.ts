import { type ClockSet, nextBit } from "./bits.js";
import { DAY, dayOf, firstDayOf, LAST_YEAR, monthNumber, monthOf, SECOND, weekdayOf } from "./civil.js";
import type { DayRule } from "./cron-days.js";
import type { Range } from "./cron-field.js";

export interface CronFields {
  seconds: ClockSet;
  minutes: ClockSet;
  hours: ClockSet;
  days: DayRule;
  /** Bit 0 is January. */
  months: number;
  years: Range[] | undefined;
}

const LAST_MONTH = monthNumber(LAST_YEAR, 12);
const SECONDS_PER_DAY = DAY / SECOND;

/** Within these 28 years every month takes every length and first weekday that it can. */
const SAMPLE = { first: monthNumber(2001, 1), last: monthNumber(2028, 12) };

/** The wall-clock readings that a cron expression matches. It knows nothing of zones. */
export class CronPattern {
  /** Whether any month has a matching day; unknown until a month without one is met. */
  private possible: boolean | undefined;
  // The month last looked at, which the next question is nearly always about: its days [start, end) and their matches.
  private month = 0;
  private monthStart = 0;
  private monthEnd = 0;
  private monthMask = 0;

  constructor(readonly fields: CronFields) {}

  /** The first match at or after `wall`; Infinity if there is none. */
  next(wall: number): number {
    const today = dayOf(wall);
    const time = this.nextTime(Math.ceil((wall - today * DAY) / SECOND) | 0);
    const day = this.nextDay(time < 0 ? today + 1 : today);
    return day * DAY + (day === today ? time : this.firstTime()) * SECOND;
  }

  /** How many matches lie in (after, until]. */
  count(after: number, until: number): number {
    const lastDay = dayOf(until);
    let count = 0;
    for (let day = this.nextDay(dayOf(after)); day <= lastDay; day = this.nextDay(day + 1)) {
      count += this.timesUpTo(until - day * DAY) - this.timesUpTo(after - day * DAY);
    }
    return count;
  }

  hasDay(day: number): boolean {
    if (day < this.monthStart || day >= this.monthEnd) this.turnTo(monthOf(day));
    return ((this.monthMask >> (day - this.monthStart)) & 1) === 1;
  }

  /** The first second of a matching day at or after `from` that matches; -1 if there is none. */
  nextTime(from: number): number {
    const { hours, minutes, seconds } = this.fields;
    const hour = (from / 3600) | 0;
    if (hours.has(hour)) {
      const minute = ((from / 60) | 0) % 60;
      const second = minutes.has(minute) ? seconds.next(from % 60) : -1;
      if (second >= 0) return hour * 3600 + minute * 60 + second;
      const laterMinute = minutes.next(minute + 1);
      if (laterMinute >= 0) return hour * 3600 + laterMinute * 60 + seconds.first;
    }
    const laterHour = hours.next(hour + 1);
    return laterHour < 0 ? -1 : laterHour * 3600 + minutes.first * 60 + seconds.first;
  }

  private firstTime(): number {
    const { hours, minutes, seconds } = this.fields;
    return hours.first * 3600 + minutes.first * 60 + seconds.first;
  }

  /** How many matches a matching day has up to and including `time`, in milliseconds since its midnight. */
  private timesUpTo(time: number): number {
    const { hours, minutes, seconds } = this.fields;
    if (time < 0) return 0;
    const limit = Math.floor(time / SECOND) + 1;
    if (limit >= SECONDS_PER_DAY) return hours.size * minutes.size * seconds.size;
    const hour = (limit / 3600) | 0;
    const minute = ((limit / 60) | 0) % 60;
    const inMinute = minutes.has(minute) ? seconds.countBelow(limit % 60) : 0;
    const inHour = hours.has(hour) ? minutes.countBelow(minute) * seconds.size + inMinute : 0;
    return hours.countBelow(hour) * minutes.size * seconds.size + inHour;
  }

  private nextDay(from: number): number {
    if (this.hasDay(from)) return from;
    const index = nextBit(this.monthMask, from - this.monthStart);
    if (index >= 0) return this.monthStart + index;
    for (let month = this.inYears(this.month + 1); month <= LAST_MONTH; month = this.inYears(month + 1)) {
      if (!this.hasMonth(month)) continue;
      this.turnTo(month);
      if (this.monthMask !== 0) return this.monthStart + nextBit(this.monthMask, 0);
      if (!(this.possible ??= this.isPossible())) break;
    }
    return Infinity;
  }

  private isPossible(): boolean {
    for (let month = SAMPLE.first; month <= SAMPLE.last; month++) {
      if (this.hasMonth(month) && this.daysIn(firstDayOf(month), firstDayOf(month + 1)) !== 0) return true;
    }
    return false;
  }

  private turnTo(month: number): void {
    this.month = month;
    this.monthStart = firstDayOf(month);
    this.monthEnd = firstDayOf(month + 1);
    const matches = this.hasMonth(month) && this.inYears(month) === month;
    this.monthMask = matches ? this.daysIn(this.monthStart, this.monthEnd) : 0;
  }

  private hasMonth(month: number): boolean {
    return ((this.fields.months >> (month % 12)) & 1) === 1;
  }

  /** What the day fields match in the month whose days are [start, end). */
  private daysIn(start: number, end: number): number {
    return this.fields.days(end - start, weekdayOf(start)) & ~(-1 << (end - start));
  }

  /** The first month at or after this one that is in a matching year. */
  private inYears(month: number): number {
    if (!this.fields.years) return month;
    const year = (month / 12) | 0;
    let best = LAST_YEAR + 1;
    for (const { from, to, step } of this.fields.years) {
      const next = from + Math.max(0, Math.ceil((year - from) / step)) * step;
      if (next <= to && next < best) best = next;
    }
    return best === year ? month : monthNumber(best, 1);
  }
}
