import type { z } from "zod";
import { ScheduleError } from "../time/spec.js";
import { suggest } from "../time/suggest.js";
import { invalidInput, type Issue } from "./errors.js";

export { suggest };

function show(value: unknown): string {
  if (value === null || typeof value !== "object") {
    return typeof value === "string" ? JSON.stringify(value.slice(0, 60)) : String(value as number);
  }
  return Array.isArray(value) ? "a list" : "an object";
}

/** What the size of each kind of value counts. The bounds of other kinds are on the value itself. */
const SIZED: Record<string, string | undefined> = { string: "characters", array: "items" };

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case "unrecognized_keys": {
      const known = Object.keys((issue.inst as z.ZodObject).shape);
      return issue.keys.map((key) => `unknown key ${show(key)}${suggest(key, known)}`).join("\n");
    }
    case "invalid_value": {
      const valid = issue.values.map(String);
      const hint = typeof issue.input === "string" ? suggest(issue.input, valid) : "";
      return `${show(issue.input)} is not one of ${valid.join(", ")}${hint}`;
    }
    case "invalid_type":
      if (issue.input === undefined) return "is required";
      if (issue.expected === "int") return `must be a whole number, not ${show(issue.input)}`;
      return `expected ${issue.expected}, got ${show(issue.input)}`;
    case "too_small":
      if (!SIZED[issue.origin])
        return issue.inclusive ? `must be at least ${issue.minimum}` : `must be more than ${issue.minimum}`;
      if (issue.minimum === 1) return "must not be empty";
      return `must have at least ${issue.minimum} ${SIZED[issue.origin]}`;
    case "too_big":
      if (SIZED[issue.origin]) return `must have at most ${issue.maximum} ${SIZED[issue.origin]}`;
      return issue.inclusive ? `must be at most ${issue.maximum}` : `must be less than ${issue.maximum}`;
    case "invalid_key":
      return issue.issues[0]?.message;
    default:
      return undefined;
  }
}

function flatten(issue: z.core.$ZodIssue, base: Issue["path"]): Issue[] {
  const path = [...base, ...(issue.path as Issue["path"])];
  if (issue.code === "unrecognized_keys") {
    return issue.message.split("\n").map((message, i) => ({ path: [...path, issue.keys[i] ?? ""], message }));
  }
  if (issue.code !== "invalid_union") return [{ path, message: issue.message }];
  // Of a union's branches, the one that the user meant is the one whose type fitted.
  const meant = issue.errors.find((all) => !all.some((e) => e.code === "invalid_type" && e.path.length === 0));
  return (meant ?? issue.errors[0] ?? []).flatMap((inner) => flatten(inner, path));
}

// Zod copies this object for each parse and sets `async` on the copy, which Node 20 does much faster if the key exists.
const PARSING = { error: explain, async: false };

/** Parses `input`, or throws an `invalid` error that names each field at fault. */
export function validate<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input, PARSING);
  if (parsed.success) return parsed.data;
  throw invalidInput(parsed.error.issues.flatMap((issue) => flatten(issue, [])));
}

/** Makes a schema's check out of a function that throws `ScheduleError`. */
export function meaningful<T>(check: (value: T) => unknown): (payload: z.core.ParsePayload<T>) => void {
  return (payload) => {
    if (payload.issues.length > 0) return;
    try {
      check(payload.value);
    } catch (error) {
      if (!(error instanceof ScheduleError)) throw error;
      payload.issues.push({ code: "custom", message: error.message, path: error.field, input: payload.value });
    }
  };
}

/** Runs `work`, reporting a `ScheduleError` as invalid input at `path`. */
export function atField<T>(path: Issue["path"], work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof ScheduleError)) throw error;
    throw invalidInput([{ path: [...path, ...error.field], message: error.message }]);
  }
}
