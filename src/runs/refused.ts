/** The notes that take the place of what a task has produced, when the database will not store that. */
import type { Result, TaskFailure } from "../link/messages.js";
import { replaceLines } from "../store/runs/logs.js";
import type { RunRecord } from "./lifecycle.js";

/** The database's own words may quote the very characters that it cannot store. */
const refusalOf = (what: string, reason: string): string =>
  `The database refused this run's ${what}: ${reason.slice(0, 300).replace(/[^ -~]/g, "?")}`;

export function refusalError(what: string, reason: string): TaskFailure {
  return { name: "StoreRefused", message: refusalOf(what, reason) };
}

/**
 * Puts notes in the place of new lines that the database will not store. Returns a function that puts back those that pass
 * a test of their index among the new lines, and no others.
 */
export function dropRefusedLog(run: RunRecord, reason: string): (isKept: (index: number) => boolean) => void {
  const { newLog } = run;
  const keepOnly = (isKept: (index: number) => boolean): void => {
    run.newLog = newLog && replaceLines(newLog, isKept, refusalOf("log", reason));
  };
  keepOnly(() => false);
  return keepOnly;
}

/** What to store in place of a late result that the database refuses: without its log, without its output, and without both. */
export function standInsFor(result: Result, reason: string): Result[] {
  const noLog: Partial<Result> = { log: [[result.ranFor, "warn", refusalOf("log", reason)]], logCut: undefined };
  const outcome = result.outcome === "succeeded" ? "failed" : result.outcome;
  const noOutput = {
    ...result,
    outcome,
    result: undefined,
    resultCut: undefined,
    state: undefined,
    error: refusalError("result", reason),
  };
  return [{ ...result, ...noLog }, noOutput, { ...noOutput, ...noLog }];
}
