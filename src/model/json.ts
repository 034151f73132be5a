import { LIMITS } from "./limits.js";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** The type of a value once it has been through JSON, where a `Date` becomes text. */
export type AsJson<T> = T extends Json
  ? T
  : T extends { toJSON(): infer Converted }
    ? Converted
    : T extends object
      ? { [Key in keyof T]: AsJson<T[Key]> }
      : T;

/** Names the first thing in `value` that JSON would silently drop or change. Dates become ISO text. */
export function whyNotJson(value: unknown, depth = 0): string | undefined {
  if (typeof value === "number") return Number.isFinite(value) ? undefined : `${value} is not a JSON number`;
  if (value === null || value === undefined || typeof value === "string" || typeof value === "boolean")
    return undefined;
  if (typeof value !== "object") return `a ${typeof value} is not JSON`;
  if (depth >= LIMITS.depth) return `it is nested more than ${LIMITS.depth} deep, or contains itself`;
  if (value instanceof Date && Number.isNaN(value.getTime())) return "an invalid Date is not JSON";
  if (typeof (value as { toJSON?: unknown }).toJSON === "function") return undefined;
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  if (kind !== "Object" && kind !== "Array") return `a ${kind} is not JSON`;
  for (const inner of Object.values(value)) {
    const reason = whyNotJson(inner, depth + 1);
    if (reason) return reason;
  }
  return undefined;
}

const DECIMAL = /^-?(?:0|[1-9]\d*|(?=\.\d))(?:\.\d*)?(?:e[-+]?\d+)?$/i;

const significantDigits = (text: string): string => /[1-9](?:\d*[1-9])?/.exec(text.replace(/e.*|\./gi, ""))?.[0] ?? "";

/** Whether a number keeps every digit that is written in `text` once it is read as a double. */
export function survivesJson(text: string): boolean {
  const value = Number(text);
  if (!Number.isFinite(value)) return false;
  const written = String(value);
  return written === text || (DECIMAL.test(text) && significantDigits(written) === significantDigits(text));
}

/** The refusal of a number that `survivesJson` has failed. */
export function wouldChange(text: string): string {
  const shown = text.slice(0, 60);
  return `${shown} would change as a JSON number; write "${shown}" to keep it`;
}

function isObject(value: Json | undefined): value is { [key: string]: Json } {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Objects merge key by key, one level deep; anything else replaces. */
export function mergeData(base: Json | undefined, over: Json | undefined): Json | undefined {
  if (over === undefined) return base;
  return isObject(base) && isObject(over) ? { ...base, ...over } : over;
}

/** Reads JSON from the store, where one damaged value must not stop whatever is reading the others. */
export function parseStored(text: string | null | undefined): Json | undefined {
  try {
    return text ? (JSON.parse(text) as Json) : undefined;
  } catch {
    return undefined;
  }
}
