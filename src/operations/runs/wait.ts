/** Waiting for a run to finish. One request waits for a bounded time, and the method repeats it. */
import { setTimeout as sleep } from "node:timers/promises";
import { CarillonError } from "../../model/errors.js";
import { durationSchema } from "../../model/fields.js";
import { hasFinished, type Run, runSchema } from "../../model/run.js";
import { meaningful } from "../../model/validate.js";
import { backoff } from "../../runtime/backoff.js";
import { performance } from "../../runtime/timers.js";
import { viewRun } from "../../store/runs/record.js";
import { parseDuration } from "../../time/duration.js";
import { ScheduleError } from "../../time/spec.js";
import { operation } from "../calls/operation.js";
import { oneRun, requireRunAmongMany } from "./require-run.js";

const LONGEST_REQUEST = 300_000;
/** Shorter than the time for which common proxies let a request be silent. */
const USUAL_REQUEST = 20_000;
/** How long a wait that has begun goes on while the scheduler or the store is out of reach. */
const OUTLASTED_OUTAGE = 60_000;

function checkTimeout(text: string): void {
  if (parseDuration(text) > LONGEST_REQUEST) throw new ScheduleError("must be 5m at most; ask again to wait longer");
}

export const waitForRun = operation({
  summary: "Read a run once it has finished, or as it stands when the timeout has passed.",
  role: "viewer",
  route: "GET /runs/:id/wait",
  ...oneRun,
  input: oneRun.input.extend({
    timeout: durationSchema.check(meaningful(checkTimeout)).default(`${USUAL_REQUEST / 1000}s`),
  }),
  output: runSchema,
  async handler({ id, timeout }, context) {
    const { db, actor, finishes, signal } = context;
    const run = viewRun(await requireRunAmongMany(db, actor, id));
    if (hasFinished(run) || parseDuration(timeout) === 0) return run;
    await finishes.wait(id, parseDuration(timeout), signal);
    const latest = viewRun(await requireRunAmongMany(db, actor, id));
    // After the read, so that nothing which follows a revocation is told.
    const lapse = await actor.whyLapsed?.();
    if (lapse) throw lapse;
    return latest;
  },
});

export interface WaitOptions {
  /** Ends the wait, which then rejects with the signal's reason. The run goes on. */
  signal?: AbortSignal | undefined;
}

/** What a wait needs to know of the way by which calls are made. */
export interface WaitLimits {
  /** Milliseconds for which one request may stay unanswered. */
  longestRequest?: number;
  /** No call will ever succeed again. */
  isClosed?: () => boolean;
}

/** Calls `ask`, which makes one request with a timeout, until the run has finished. */
export async function askUntilFinished(
  ask: (timeout: string) => Promise<Run>,
  { signal, longestRequest = Infinity, isClosed }: WaitOptions & WaitLimits,
): Promise<Run> {
  const timeout = `${Math.ceil(Math.min(USUAL_REQUEST, longestRequest))}ms`;
  let run: Run | undefined;
  for (let failures = 0, failingSince = 0; !run || !hasFinished(run);) {
    signal?.throwIfAborted();
    try {
      // The first request does not wait, so a wrong address is reported at once and not taken for an outage.
      run = await ask(run && failures === 0 ? timeout : "0s");
      failures = 0;
    } catch (error) {
      signal?.throwIfAborted();
      if (failures++ === 0) failingSince = performance.now();
      const mayPass = error instanceof CarillonError && error.code === "unavailable" && !isClosed?.();
      if (!run || !mayPass || performance.now() - failingSince > OUTLASTED_OUTAGE) throw error;
      await sleep(backoff(failures, 50, 1000), undefined, { signal }).catch(() => {});
    }
  }
  // The start of a result's text is not of the task's type.
  if (run.resultCut) delete run.result;
  return run;
}
