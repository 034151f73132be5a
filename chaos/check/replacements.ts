/** `onDuplicate: "replace"` rewrites a key's run whole or makes a new one, and no task is given what was replaced. */
import type { Run } from "../../src/index.js";
import type { Behaviour, Replacement } from "../history.js";
import { type Facts, groupBy, nameOf, STORED_AHEAD, timeOf } from "./facts.js";

const revisionOf = (run: Run): number => (run.data as Behaviour).revision!;

function checkCalls(facts: Facts, key: string, calls: Replacement[], runs: Run[]): void {
  for (const [i, { revision, id }] of calls.entries()) {
    const run = runs.find((each) => each.id === id);
    if (!run || revisionOf(run) < revision) facts.report("lost", `revision ${revision} of the key ${key} has vanished`);
    const next = calls[i + 1];
    if (run && next && next.id !== id && timeOf(run.scheduledAt) > facts.latest(next.write.acknowledged) + STORED_AHEAD)
      facts.report("doubled", `${nameOf(run)} was not yet due, and was not replaced`);
  }
}

function checkRuns(facts: Facts, calls: Replacement[], runs: Run[]): void {
  for (const [revision, same] of groupBy(runs, revisionOf)) {
    const { at, id, tries } = calls.find((call) => call.revision === revision)!;
    // A try that got no answer may have taken effect too.
    if (same.filter((run) => run.id !== id).length >= tries)
      facts.report("doubled", `${nameOf(same[0]!)} has a revision that went to another run`);
    for (const run of same) {
      if (timeOf(run.scheduledAt) !== at) facts.report("wrong", `${nameOf(run)} has the time of another call`);
      if (facts.actsOf(run).some(({ data }) => data.revision !== revision))
        facts.report("wrong", `${nameOf(run)} ran with data that had been replaced`);
    }
  }
}

export function checkReplacements(facts: Facts): void {
  const byKey = groupBy(facts.runsOf(null), (run) => run.key);
  for (const [key, calls] of groupBy(facts.history.replacements, (call) => call.key)) {
    const runs = byKey.get(key) ?? [];
    checkCalls(facts, key, calls, runs);
    checkRuns(facts, calls, runs);
  }
}
