import { setTimeout as sleep } from "node:timers/promises";
import type { Events } from "../../model/events.js";
import type { Logger } from "../../runtime/logger.js";
import type { Database } from "../../store/database.js";
import type { Lease } from "../../store/leases.js";
import { announce } from "./announce.js";
import { Batch } from "./batch.js";
import type { OpenRun } from "./cache.js";
import { commitBatch, type Committed } from "./commit.js";
import type { Inbox } from "./inbox.js";
import { sendBatch } from "./send.js";
import type { Term } from "./term.js";

/** A fire is committed this long before its instant, so that the commit is no part of its lateness. */
export const LEAD = 4;

export interface PipelineOptions {
  db: Database;
  lease: Lease;
  term: Term;
  inbox: Inbox;
  events: Events;
  logger: Logger;
  now(): number;
  onCommitted(runs: OpenRun[]): void;
  /** Called while a batch is being written. It may plan more fires, and nothing else, into the next. */
  planAhead(): void;
}

/** A trigger that was changed under its fire is read again, and the fire is forgotten. */
function undoLosers(term: Term, batch: Batch, { losers }: Committed): void {
  const lost = (run: OpenRun): boolean => losers.has(run.firedBy!);
  for (const run of batch.runs.filter(lost)) term.cache.remove(run);
  batch.runs = batch.runs.filter((run) => !lost(run));
  for (const trigger of losers) {
    trigger.retire();
    term.jobsToLoad.add(trigger.job.id);
  }
}

function markStored(term: Term, batch: Batch, committed: Committed): void {
  if (committed.losers.size > 0) undoLosers(term, batch, committed);
  for (const run of batch.runs) run.stored = true;
  // Their flags are stored already, so there is nothing to write.
  for (const id of committed.cancelled) term.cache.runs.get(id)!.note({ stop: "cancelled" });
}

function tell(batch: Batch, committed: Committed, options: PipelineOptions): void {
  const { term, inbox, events, logger } = options;
  sendBatch(batch, (peer, result) => inbox.giveBack(peer, result));
  announce(batch, committed, events, logger);
  options.onCommitted(batch.runs);
  for (const run of batch.runs) {
    run.dirty = false;
    run.firedBy = undefined;
  }
  for (const trigger of batch.fired) trigger.dirty = false;
  batch.mark.done = true;
  for (const ticket of term.setAside.splice(0)) term.queue.reconsider(ticket);
}

/**
 * Commits the planned batch and tells executors. In a rush it keeps the database busy: while one batch is written, the
 * one before is sent and the one after is planned. That is safe because planning leaves alone every job that an
 * unfinished batch has touched, so batches in the pipeline never share one.
 */
export async function runPipeline(options: PipelineOptions): Promise<void> {
  const { db, lease, term } = options;
  let untold: [Batch, Committed] | undefined;
  const catchUp = (): void => {
    const previous = untold;
    untold = undefined;
    if (previous) tell(...previous, options);
  };
  try {
    while (!term.batch.isEmpty) {
      const { batch } = term;
      term.batch = new Batch();
      batch.notes = term.witness.observe(batch.runs, term.now);
      const committed = await commitBatch(db, batch, lease, term.now, () => {
        catchUp();
        options.planAhead();
      });
      markStored(term, batch, committed);
      // Bounded, in case the clock has been set back meanwhile.
      for (let i = 0, early; i < 3 && (early = batch.notBefore - options.now()) > 0; i++)
        await sleep(Math.min(early, LEAD));
      untold = [batch, committed];
    }
  } finally {
    catchUp();
  }
}
