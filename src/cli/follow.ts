import { setTimeout as sleep } from "node:timers/promises";
import type { LogEntry, Run } from "../model/run.js";
import { hasFinished } from "../model/run-state.js";
import { type Call, found } from "./kit/api.js";
import { note, print, printJson } from "./kit/output.js";
import { EXIT } from "./kit/run.js";
import { logLine, outcomeOf } from "./run-format.js";

const POLL_EVERY = 300;
/** Each poll reads the whole log, so a long one is read less often. */
const LINES_PER_EXTRA_MILLISECOND = 10;

/** What --json prints: the entries of the log, one to a line, or the finished run. */
type AsJson = "entries" | "run";

const GAP_MARK = /^\[cut: \d+ lines /;

/** The entries of `log` that `earlier` lacks. They are compared by content, as a full log drops lines from its middle. */
export function newEntries(earlier: LogEntry[], log: LogEntry[]): LogEntry[] {
  const seen = new Map<string, number>();
  for (const key of earlier.map((entry) => JSON.stringify(entry))) seen.set(key, (seen.get(key) ?? 0) + 1);
  const isNew = log.map((entry) => {
    const key = JSON.stringify(entry);
    const left = seen.get(key) ?? 0;
    seen.set(key, left - 1);
    return left <= 0;
  });
  // The mark of a cut is left out if the line after it has been shown, since then so have those that were cut.
  return log.filter((entry, i) => isNew[i] && !(GAP_MARK.test(entry.message) && isNew[i + 1] === false));
}

/** Prints a heading wherever the attempt changes. `before` is the attempt of the entry that was printed last. */
export function printLog(entries: LogEntry[], before = 1): void {
  entries.forEach((entry, i) => {
    if (entry.attempt !== (entries[i - 1]?.attempt ?? before)) print(`Attempt ${entry.attempt}`);
    print(logLine(entry));
  });
}

/** Prints a run's log as it grows, and resolves to the run once it has ended. */
async function watch({ api, flags }: Call<object>, id: string, asJson: AsJson): Promise<Run> {
  let log: LogEntry[] = [];
  for (let polls = 0; ; polls++) {
    // The run first: once it has ended, the log that is read next is whole.
    const run = found(await api.runs.get(id), `run "${id}"`);
    const earlier = log;
    log = await api.runs.logs(id);
    const entries = newEntries(earlier, log);
    if (!flags.json) printLog(entries, earlier.at(-1)?.attempt);
    else if (asJson === "entries") for (const entry of entries) printJson(entry, 0);
    if (hasFinished(run)) {
      if (!flags.json || asJson === "entries") note(outcomeOf(run));
      return run;
    }
    if (polls === 5 && run.attempt === 0) note(`Waiting for the run ${id} to start in the pool ${run.pool}`);
    await sleep(POLL_EVERY + log.length / LINES_PER_EXTRA_MILLISECOND);
  }
}

function conclude({ flags }: Call<object>, run: Run, asJson: AsJson): void {
  if (flags.json && asJson === "run") printJson(run);
  if (run.state !== "succeeded") process.exitCode = EXIT.failed;
}

/** Follows one run to its end. The command then fails unless the run succeeded. */
export async function followRun(call: Call<object>, id: string, asJson: AsJson): Promise<void> {
  conclude(call, await watch(call, id, asJson), asJson);
}

/**
 * Follows a run that the command has just started. If that turns out to be a broadcast, it follows each part in turn,
 * and the first part that did not succeed stands for the whole.
 */
export async function followNewRun(call: Call<object>, id: string): Promise<void> {
  const first = await watch(call, id, "run");
  const parts = [first];
  for (let index = 1; index < (first.part?.total ?? 1); index++) parts.push(await watch(call, `${id}.${index}`, "run"));
  conclude(call, parts.find((part) => part.state !== "succeeded") ?? first, "run");
}
