import type { Database } from "../../../store/database.js";
import type { Batch } from "../planning/batch.js";
import type { Committed } from "./committer.js";

export interface PipelineOptions {
  /** One connection each. All but the first are used only under load. */
  writers: Database[];
  commit(db: Database, batch: Batch): Promise<Committed>;
  /** Tells executors and listeners of a committed batch. */
  deliver(committed: Committed): Promise<void>;
  /** Called when a connection is free. It may give another batch. */
  planMore(): Batch | undefined;
}

/**
 * Commits and delivers the planned batches, and resolves when none is under way. Under load each connection carries a
 * batch, so the database is not left idle while one is planned or sent, and fires do not wait for results. That is safe
 * because planning passes over every job that an unfinished batch has changed, so these batches never share one.
 */
export async function runPipeline(planned: Batch[], options: PipelineOptions): Promise<void> {
  const free = [...options.writers];
  const underWay = new Set<Promise<void>>();
  let lastToStartRuns: Promise<void> | undefined;
  const carry = async (batch: Batch, db: Database, previous: Promise<void> | undefined): Promise<void> => {
    const committed = await options.commit(db, batch);
    await previous;
    await options.deliver(committed);
    free.push(db);
  };
  const launch = (batch: Batch): void => {
    // Runs start in the order of planning, whichever commit ends first.
    const startsRuns = batch.started.length > 0;
    const carried = carry(batch, free.shift()!, startsRuns ? lastToStartRuns : undefined).then(() => {
      underWay.delete(carried);
    });
    carried.catch(() => {});
    underWay.add(carried);
    if (startsRuns) lastToStartRuns = carried;
  };
  if (planned.length === 0) return;
  planned.forEach(launch);
  try {
    for (;;) {
      for (let more; free.length > 0 && (more = options.planMore());) launch(more);
      if (underWay.size === 0) return;
      await Promise.race(underWay);
    }
  } finally {
    // What a failed batch may have stored is found by adoption, which must not begin before the other batches end.
    await Promise.allSettled(underWay);
  }
}
