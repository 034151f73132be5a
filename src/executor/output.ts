/** Makes whatever a task gives or throws fit to be stored. Nothing here throws, so nothing blocks completion. */
import { inspect, types } from "node:util";
import type { TaskFailure } from "../link/messages.js";
import { messageOf } from "../model/errors.js";
import { whyNotJson } from "../model/json.js";
import { LIMITS } from "../model/limits.js";
import { cut, startOf } from "../runtime/cut.js";
import { PermanentError, postponementOf, type WaitForSteps } from "./run.js";

const CAUSES_SHOWN = 5;

function show(value: unknown): string {
  try {
    return typeof value === "string" ? value : inspect(value, { breakLength: Infinity });
  } catch {
    return "[a value that cannot be shown]";
  }
}

/** A result as JSON text. If it is `cut`, the text is that of a string which shows how the result began. */
export interface EncodedResult {
  json: string;
  cut: boolean;
}

/** A result that was cut in another process, on its way through the middleware. */
export class CutResult {
  constructor(readonly json: string) {}
}

export function encodeResult(value: unknown): EncodedResult {
  let text: string;
  try {
    if (value instanceof CutResult) return { json: value.json, cut: true };
    const reason = whyNotJson(value);
    if (reason) throw new Error(reason);
    text = JSON.stringify(value) ?? "null";
    if (Buffer.byteLength(text) <= LIMITS.result) return { json: text, cut: false };
  } catch (error) {
    text = `[${describeFailure(error).error.message}] ${show(value)}`;
  }
  for (let length = LIMITS.result; ;) {
    const json = JSON.stringify(startOf(text, length));
    const size = Buffer.byteLength(json);
    if (size <= LIMITS.result) return { json, cut: true };
    length = Math.floor((length * LIMITS.result * 0.99) / size);
  }
}

export interface Failure {
  error: TaskFailure;
  permanent?: true;
  /** It is no failure: the task puts its run off for this many milliseconds. */
  delay?: number;
  waitFor?: string[] | undefined;
}

export function describeFailure(thrown: unknown): Failure {
  try {
    const error: TaskFailure = isError(thrown)
      ? { name: cut(show(thrown.name), LIMITS.name), message: show(messageOfError(thrown)), stack: stackOf(thrown) }
      : { name: "Error", message: show(thrown) };
    error.message = cut(error.message, LIMITS.error);
    const delay = postponementOf(thrown);
    if (delay !== undefined) return { error, delay, waitFor: (thrown as Partial<WaitForSteps>).waitFor };
    return thrown instanceof PermanentError ? { error, permanent: true } : { error };
  } catch {
    return { error: { name: "Error", message: "The task threw a value that cannot be read" } };
  }
}

function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

function messageOfError(error: Error): unknown {
  return error.message || (error instanceof AggregateError ? messageOf(error) : "");
}

/** With its causes, which often say what really went wrong: `fetch` says no more than "fetch failed". */
function stackOf(error: Error): string {
  const chain: unknown[] = [error];
  for (let last: unknown = error; isError(last) && last.cause !== undefined && chain.length < CAUSES_SHOWN;) {
    chain.push((last = last.cause));
  }
  const separator = "\nCaused by: ";
  const share = Math.floor(LIMITS.error / chain.length) - separator.length;
  return chain.map((each) => cut(show(isError(each) ? (each.stack ?? each.message) : each), share)).join(separator);
}
