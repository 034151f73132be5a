/** What holds from each of a job's attempts to the next: no overlap, a rising fence, and the state that was saved. */
import type { Act } from "../history.js";
import { type Facts, nameOf, STORED_AHEAD, timeOf } from "./facts.js";

/** Parts of one broadcast run side by side. */
const fireOf = (act: Act): string => act.runId.split(".")[0]!;

function checkOverlap(facts: Facts, job: string, acts: Act[]): void {
  const excused = (act: Act, by: number): boolean => facts.wasCutOff(act, facts.runs.get(act.runId)!, by);
  let before: Act[] = [];
  for (const act of acts.toSorted((a, b) => a.start - b.start || a.fence - b.fence)) {
    for (const earlier of before) {
      const isSibling = fireOf(earlier) === fireOf(act) && earlier.runId !== act.runId;
      // An executor that was given up may also start, late, what it had been sent.
      if (isSibling || excused(earlier.fence < act.fence ? earlier : act, act.start)) continue;
      if (facts.endOf(earlier) > act.start)
        facts.report("overlapping", `${job}: ${act.runId} began during ${earlier.runId}`);
      else if (earlier.fence > act.fence) facts.report("wrong", `${job}: the fence fell at ${act.runId}`);
    }
    before = [...before.filter((earlier) => facts.endOf(earlier) > act.start), act];
  }
}

/**
 * Under any policy and any fault, no two attempts share a fence, and an attempt whose instant came after another had
 * started has the higher one.
 */
function checkFences(facts: Facts, job: string): void {
  const attempts = facts.runsOf(job).flatMap((run) => run.attempts.map((attempt) => ({ run, attempt })));
  let firstStartAbove = Infinity;
  let above: number | undefined;
  for (const { run, attempt } of attempts.sort((a, b) => b.attempt.fence - a.attempt.fence)) {
    if (attempt.fence === above) facts.report("wrong", `${nameOf(run)} shares its fence`);
    else if (firstStartAbove < facts.earliest(timeOf(run.scheduledAt)) - STORED_AHEAD)
      facts.report("wrong", `${nameOf(run)} has a lower fence than a run before it`);
    above = attempt.fence;
    firstStartAbove = Math.min(firstStartAbove, facts.actOf(run, attempt)?.start ?? Infinity);
  }
}

/** Each task saves its fence, so the next must be given that of the last attempt whose result was stored in time. */
function checkState(facts: Facts, acts: Act[]): void {
  // Zero stands for no state.
  let allowed = [0];
  const inOrder = acts.toSorted((a, b) => a.fence - b.fence);
  for (const [i, act] of inOrder.entries()) {
    const run = facts.runs.get(act.runId)!;
    const given = Number(act.state ?? 0);
    if (!allowed.includes(given))
      facts.report("lost", `${nameOf(run)} was given the state ${given}, not ${allowed.join(" or ")}`);
    allowed = [given, ...allowed.filter((state) => state > given)];
    if (act.end === undefined || act.data.spoils === "state") continue;
    const attempt = facts.attemptOf(act);
    // The result of an attempt that was given up may come late, or never.
    const isUncertain =
      attempt?.state === "lost" || facts.wasRefused(attempt) || facts.wasCutOff(act, run, inOrder[i + 1]?.start);
    allowed = isUncertain ? [...allowed, act.fence] : [act.fence];
  }
}

export function checkOrder(facts: Facts): void {
  for (const { name, overlap } of facts.history.jobs) {
    const acts = facts.runsOf(name).flatMap((run) => facts.actsOf(run));
    checkFences(facts, name);
    if (overlap !== "allow") checkOverlap(facts, name, acts);
    if (acts.some(({ data }) => data.saves)) checkState(facts, acts);
  }
}
