/** Judges a history by the guarantees. */
import type { Act, History, Violation } from "../history.js";
import { checkAttempts } from "./attempts.js";
import { CLOCK_ERROR, Facts, groupBy, nameOf, timeOf } from "./facts.js";
import { checkInstants } from "./instants.js";

/** Parts of one broadcast run side by side. */
const fireOf = (act: Act): string => act.runId.split(".")[0]!;

function checkOverlap(facts: Facts): void {
  for (const { name, overlap } of facts.history.jobs) {
    if (overlap === "allow") continue;
    const acts = facts.runsOf(name).flatMap((run) => facts.actsOf(run));
    const excused = (act: Act, by: number): boolean => facts.wasCutOff(act, facts.runs.get(act.runId)!, by);
    let before: Act[] = [];
    for (const act of acts.sort((a, b) => a.start - b.start || a.fence - b.fence)) {
      for (const earlier of before) {
        const isSibling = fireOf(earlier) === fireOf(act) && earlier.runId !== act.runId;
        // An executor that was given up may also start, late, what it had been sent.
        if (isSibling || excused(earlier.fence < act.fence ? earlier : act, act.start)) continue;
        if (facts.endOf(earlier) > act.start)
          facts.report("overlapping", `${name}: ${act.runId} began during ${earlier.runId}`);
        else if (earlier.fence > act.fence) facts.report("wrong", `${name}: the fence fell at ${act.runId}`);
      }
      before = [...before.filter((earlier) => facts.endOf(earlier) > act.start), act];
    }
  }
}

/** What the API acknowledged has taken effect. */
function checkRequests(facts: Facts): void {
  const { oneOffs, manualRuns, pauses, revisions } = facts.history;
  const byKey = groupBy(facts.runsOf(null), (run) => run.key);
  for (const { key, at, ids } of oneOffs) {
    const runs = byKey.get(key) ?? [];
    if (runs.length !== 1) facts.report(runs.length ? "doubled" : "lost", `the key ${key} has ${runs.length} runs`);
    else if (ids.some((id) => id !== runs[0]!.id) || timeOf(runs[0]!.scheduledAt) !== at)
      facts.report("wrong", `the run of the key ${key} is not the one that was asked for`);
  }
  for (const id of manualRuns) if (!facts.runs.has(id)) facts.report("lost", `the manual run ${id} has vanished`);

  const firedAfter = (job: string, time: number) =>
    facts.runsOf(job).filter((run) => run.origin === "trigger" && timeOf(run.scheduledAt) > time + CLOCK_ERROR);
  for (const { job, paused, resumed } of pauses) {
    for (const run of firedAfter(job, paused.acknowledged)) {
      if (facts.actsOf(run).some((act) => act.start < resumed.sent))
        facts.report("wrong", `${nameOf(run)} ran in a pause`);
    }
  }
  for (const { job, revision, put } of revisions) {
    for (const run of firedAfter(job, put.acknowledged)) {
      if (facts.actsOf(run).some((act) => !(Number(act.data.revision) >= revision)))
        facts.report("wrong", `${nameOf(run)} ran with data from before revision ${revision}`);
    }
  }
}

export function check(history: History): Violation[] {
  const facts = new Facts(history);
  checkAttempts(facts);
  checkInstants(facts);
  checkOverlap(facts);
  checkRequests(facts);
  return facts.violations;
}
