/** No limit is passed by what the tasks really did, and no place stays taken. */
import type { Limit } from "../../src/index.js";
import type { Act } from "../history.js";
import { type Facts, groupBy, millisecondsOf } from "./facts.js";

interface Use {
  /** The same for all that are counted together. */
  count: string;
  limit: Limit;
  act: Act;
}

function usesOf(facts: Facts, act: Act): Use[] {
  const run = facts.runs.get(act.runId);
  if (!run) return [];
  const own = facts.policyOf(run).limits;
  const owner = own && run.job !== null ? `the job ${run.job}` : `the task ${run.task} in the pool ${run.pool}`;
  return (own ?? facts.history.taskLimits[run.task] ?? []).map((limit) => {
    const amount = limit.per ? `${limit.rate} per ${limit.per}` : `${limit.concurrency} at once`;
    return { count: `${limit.name ?? owner} (${amount})${limit.by ? ` for ${act.data.tenant}` : ""}`, limit, act };
  });
}

/** Calls `look` at each start under a limit, with the number of tasks that then counted, that one included. */
export function eachStartUnderLimit(facts: Facts, look: (use: Use, used: number, most: number) => void): void {
  const uses = facts.history.acts.flatMap((act) => usesOf(facts, act)).sort((a, b) => a.act.start - b.act.start);
  for (const inOrder of groupBy(uses, ({ count }) => count).values()) {
    let counting: Act[] = [];
    for (const use of inOrder) {
      const { concurrency, rate, per } = use.limit;
      const { start } = use.act;
      const stillCounts = (act: Act): boolean =>
        per ? facts.earliest(act.start) + millisecondsOf(per) > facts.latest(start) : facts.endOf(act) > start;
      counting = [...counting.filter(stillCounts), use.act];
      // An attempt that is given up frees its place, though its task may go on, or start late. One that had started
      // before that goes on counting against a rate.
      const holding = counting.filter(
        (act) => !facts.wasCutOff(act, facts.runs.get(act.runId)!, per ? act.start : start),
      );
      look(use, holding.length, concurrency ?? rate!);
    }
  }
}

export function checkLimits(facts: Facts): void {
  eachStartUnderLimit(facts, ({ count, act }, used, most) => {
    if (used > most)
      facts.report("over-limit", `the start of ${act.runId} at ${act.start} made ${used} under ${count}`);
  });
  for (const about of facts.history.placesTaken) facts.report("stuck", `a place is still taken under ${about}`);
}
