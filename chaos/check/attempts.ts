/** Compares each run's record with what its task really did, and with its policy. */
import type { Run } from "../../src/index.js";
import type { Act } from "../history.js";
import { type Attempt, type Facts, groupBy, LONGEST_OUTAGE, millisecondsOf, nameOf, timeOf } from "./facts.js";

const MOST_RECOVERIES = 10;

/** Whether the database may have refused what this attempt gave it. */
function mayBeRefused(facts: Facts, run: Run, act: Act | undefined): boolean {
  const end = facts.latest(timeOf(run.finishedAt));
  const inRefusal = facts.history.holds.some(
    ({ job, how, from, until }) =>
      job === run.job &&
      how === "refused" &&
      timeOf(run.scheduledAt) < facts.latest(until) &&
      from < end + LONGEST_OUTAGE,
  );
  return inRefusal || act?.data.spoils !== undefined;
}

function checkOutcome(facts: Facts, run: Run, attempt: Attempt, act: Act | undefined): void {
  const { timeout, overlap } = facts.policyOf(run);
  const { state } = attempt;
  const wrong = (why: string): void =>
    facts.report("wrong", `${nameOf(run)} #${attempt.attempt} is ${state}, but ${why}`);
  if (act && (act.executor !== attempt.executor || act.attempt !== attempt.attempt)) wrong("another attempt ran");
  if (facts.wasRefused(attempt)) {
    if (!mayBeRefused(facts, run, act)) wrong("the database refused nothing of it");
  } else if (state === "succeeded" || state === "failed") {
    if (!act) return facts.report("lost", `${nameOf(run)} is ${state}, but its task never started`);
    // A late result saves no state, and one that a newer attempt has replaced is not stored.
    if (act.data.spoils && !facts.wasCutOff(attempt, run)) wrong("the database refused what it gave");
    if (act.outcome !== state) wrong(`its task's outcome was ${act.outcome}`);
    if (timeout && act.end! - act.start > millisecondsOf(timeout) + 5) wrong("it outlasted its timeout");
    if (state === "succeeded" && attempt === run.attempts.at(-1) && run.result !== act.result)
      wrong("its result differs");
  } else if (state === "timed-out" || state === "cancelled") {
    if (act && act.end === undefined) wrong("its task never ended");
    const ranFor = act ? act.end! - act.start : 0;
    if (state === "timed-out" && !(timeout && ranFor > millisecondsOf(timeout) / 2)) wrong(`it ran for ${ranFor} ms`);
    if (state === "cancelled" && overlap !== "replace" && !facts.wasCancelled(run)) wrong("nobody asked");
  }
}

/** An attempt on an executor that was cut off may have been `lost` when the next was decided, and mended since. */
function checkSuccession(facts: Facts, run: Run): void {
  const policy = facts.policyOf(run);
  const most = policy.retry?.maxAttempts ?? 1;
  const recover = policy.recover ?? most > 1;
  let [failures, doubtful] = [0, 0];
  for (const [i, attempt] of run.attempts.entries()) {
    const next = run.attempts[i + 1];
    const failed = attempt.state === "failed" || attempt.state === "timed-out";
    const cutOff = facts.wasCutOff(attempt, run, next && facts.latest(timeOf(next.startedAt ?? next.finishedAt)));
    if (attempt.attempt !== i + 1) facts.report("wrong", `${nameOf(run)} has a gap in its attempts`);
    if (next && next.fence <= attempt.fence) facts.report("wrong", `the fence fell within ${nameOf(run)}`);
    if (failed && cutOff) doubtful++;
    else if (failed) failures++;
    const may = (failed && failures < most) || (recover && (attempt.state === "lost" || cutOff));
    const must = failed
      ? !cutOff && !facts.wasRefused(attempt) && failures + doubtful < most
      : recover && attempt.state === "lost" && i < MOST_RECOVERIES;
    if (next && !may) facts.report("doubled", `${nameOf(run)} was tried again after it had ${attempt.state}`);
    if (!next && must && !facts.wasCancelled(run))
      facts.report("lost", `${nameOf(run)} is ${attempt.state}, and was not tried again`);
  }
}

export function checkAttempts(facts: Facts): void {
  for (const act of facts.history.acts) {
    if (!facts.attemptOf(act))
      facts.report("doubled", `the task of ${act.runId} ran under the fence ${act.fence}, of which there is no record`);
  }
  for (const run of facts.history.runs) {
    if (run.state === "pending" || run.state === "running") {
      facts.report("stuck", `${nameOf(run)} is still ${run.state}`);
      continue;
    }
    const acts = groupBy(facts.actsOf(run), (act) => act.fence);
    for (const attempt of run.attempts) {
      const [act, ...repeats] = acts.get(attempt.fence) ?? [];
      if (repeats.length > 0)
        facts.report("doubled", `${nameOf(run)} #${attempt.attempt} ran ${repeats.length + 1} times`);
      if (act && act.start < facts.earliest(timeOf(run.scheduledAt)))
        facts.report("wrong", `${nameOf(run)} started early`);
      checkOutcome(facts, run, attempt, act);
    }
    const { overlap } = facts.policyOf(run);
    const mayBeCancelled = overlap === "replace" || facts.wasCancelled(run);
    const mayNotStart = { misfired: true, skipped: overlap === "skip", cancelled: mayBeCancelled }[run.state as string];
    if (mayNotStart) continue;
    if (run.attempts.at(-1)?.state !== run.state) facts.report("lost", `${nameOf(run)} is ${run.state} for no reason`);
    checkSuccession(facts, run);
  }
}
