/** What the API acknowledged has taken effect, and a caller's transaction counts whole, from its commit. */
import type { Run } from "../../src/index.js";
import { type Facts, groupBy, nameOf, STORED_AHEAD, timeOf } from "./facts.js";

type ByKey = Map<string | undefined, Run[]>;

function checkOneOffs(facts: Facts, byKey: ByKey): void {
  for (const { key, at, ids } of facts.history.oneOffs) {
    const runs = byKey.get(key) ?? [];
    if (runs.length !== 1) facts.report(runs.length ? "doubled" : "lost", `the key ${key} has ${runs.length} runs`);
    else if (ids.some((id) => id !== runs[0]!.id) || timeOf(runs[0]!.scheduledAt) !== at)
      facts.report("wrong", `the run of the key ${key} is not the one that was asked for`);
  }
}

function checkTransactions(facts: Facts, byKey: ByKey): void {
  const { orders, acts } = facts.history;
  const committed = new Set(facts.history.committed);
  const actsByOrder = groupBy(acts, ({ data }) => data.order);
  for (const { name, keys, commitSent = Infinity } of orders) {
    const owed = Number(committed.has(name));
    for (const key of keys) {
      const count = byKey.get(key)?.length ?? 0;
      if (count !== owed)
        facts.report(
          count > owed ? "doubled" : "lost",
          `the key ${key} has ${count} runs, and its transaction ${owed}`,
        );
    }
    const early = actsByOrder.get(name)?.find(({ start }) => !owed || start < commitSent);
    if (early) facts.report("wrong", `${early.runId} ran with data that ${name} had not committed`);
  }
}

function checkEdits(facts: Facts): void {
  const firedAfter = (job: string, time: number): Run[] => {
    const bound = facts.latest(time) + STORED_AHEAD;
    return facts.runsOf(job).filter((run) => run.origin === "trigger" && timeOf(run.scheduledAt) > bound);
  };
  for (const { job, paused, resumed } of facts.history.pauses) {
    for (const run of firedAfter(job, paused.acknowledged)) {
      if (facts.actsOf(run).some((act) => act.start < resumed.sent))
        facts.report("wrong", `${nameOf(run)} ran in a pause`);
    }
  }
  for (const { job, revision, put } of facts.history.revisions) {
    for (const run of firedAfter(job, put.acknowledged)) {
      if (facts.actsOf(run).some((act) => !(act.data.revision! >= revision)))
        facts.report("wrong", `${nameOf(run)} ran with data from before revision ${revision}`);
    }
  }
}

export function checkRequests(facts: Facts): void {
  const byKey = groupBy(facts.runsOf(null), (run) => run.key);
  checkOneOffs(facts, byKey);
  checkTransactions(facts, byKey);
  checkEdits(facts);
  for (const id of facts.history.manualRuns)
    if (!facts.runs.has(id)) facts.report("lost", `the manual run ${id} has vanished`);
}
