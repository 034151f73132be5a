import { cached } from "./cache.js";
import { ScheduleError } from "./spec.js";

const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;
const WHOLE = /^(?:\d+(?:\.\d+)?\s*(?:ms|[smhd])\s*)+$/;
const PART = /([\d.]+)\s*(ms|[smhd])/g;
const LONGEST = 36_500 * UNITS.d;

/** Milliseconds in text such as `90s` or `1h30m`. A day is 24 hours. Capitals are refused, as `1M` may mean a month. */
export const parseDuration = cached(1000, (text): number => {
  if (text.length > 64 || !WHOLE.test(text.trim())) {
    throw new ScheduleError(
      `${JSON.stringify(text)} is not a duration; write a number and a unit (ms, s, m, h or d), such as 30s or 1h30m`,
    );
  }
  let total = 0;
  for (const [, amount, unit] of text.matchAll(PART)) total += Number(amount) * UNITS[unit as keyof typeof UNITS];
  if (total > LONGEST) throw new ScheduleError(`${text} is longer than the limit of 100 years`);
  return Math.round(total);
});

/** The exact inverse of `parseDuration`, such as `1h30m`. */
export function formatDuration(milliseconds: number): string {
  let left = Math.round(milliseconds);
  let text = "";
  for (const [unit, size] of Object.entries(UNITS)) {
    if (left >= size) text += `${Math.floor(left / size)}${unit}`;
    left %= size;
  }
  return text || "0s";
}

/** For people: only the two largest units, such as `1m55s`. */
export function roughDuration(milliseconds: number): string {
  const [, next = 1] = Object.values(UNITS).filter((size) => size <= milliseconds);
  return formatDuration(Math.round(milliseconds / next) * next);
}

/** Settings in code take milliseconds as well as text. */
export type Duration = number | string;

export function toMilliseconds(duration: Duration): number {
  return parseDuration(typeof duration === "number" ? `${duration}ms` : duration);
}
