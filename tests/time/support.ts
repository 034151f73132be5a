import { readFileSync } from "node:fs";
import { nextFireTimes } from "../../src/model/next-fire-times.js";

export function rows(file) {
  const text = readFileSync(new URL(`fixtures/${file}.jsonl`, import.meta.url), "utf8");
  return text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

export const iso = (time) => new Date(time).toISOString();

/** The next fires, as UTC text without its trailing zeros. */
export function fires(trigger, after, count = 3, calendars?) {
  return nextFireTimes(trigger, { after, count, calendars }).map((time) => iso(time).replace(/(:00)?\.000Z$|Z$/, ""));
}
