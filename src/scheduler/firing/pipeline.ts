import { setTimeout as sleep } from "node:timers/promises";
import type { Events } from "../../model/events.js";
import type { Logger } from "../../runtime/logger.js";
import type { Database } from "../../store/database.js";
import type { Lease } from "../../store/cluster/leases.js";
import { announce } from "./announce.js";
import type { Batch } from "./batch.js";
import type { OpenRun } from "./cache.js";
import { commitBatch, type Committed } from "./commit.js";
import type { Inbox } from "./inbox.js";
import { sendAcks, sendFirst, sendRuns, sendStops } from "./send.js";
import type { Term } from "./term.js";

/** A fire is committed this long before its instant, so that the commit is no part of its lateness. */
export const LEAD = 4;
const REACH_PER_NODE = 6;
const LONGEST_REACH = 30;
/** Fires that are close together go in one message, at the cost of this much lateness. */
const BETWEEN_SENDS = 2;

/**
 * How far ahead a batch takes fires. A small transaction costs the database as much as fifty fires do, so the reach
 * grows with the cluster, which then commits no more often than a single node.
 */
export const reachOf = (nodes: number): number => (nodes > 1 ? Math.min(nodes * REACH_PER_NODE, LONGEST_REACH) : LEAD);

export interface PipelineOptions {
  /** One connection each. All but the first are used only under load. */
  writers: Database[];
  lease: Lease;
  term: Term;
  inbox: Inbox;
  events: Events;
  logger: Logger;
  now: () => number;
  onCommitted(runs: OpenRun[]): void;
  /** Called when a connection is free. It may plan more fires, and nothing else, into the next. True if it did. */
  planAhead(): boolean;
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

/** Sends each run when it is due, and no sooner. */
async function onTime(runs: OpenRun[], now: () => number, send: (due: OpenRun[]) => void): Promise<void> {
  // In case the clock is set back meanwhile.
  const deadline = performance.now() + 2 * LONGEST_REACH;
  for (let unsent = runs; unsent.length > 0;) {
    const time = performance.now() < deadline ? now() : Infinity;
    const due = unsent.filter((run) => run.dueAt <= time);
    send(due);
    if (due.length === unsent.length) return;
    unsent = unsent.filter((run) => run.dueAt > time);
    const next = unsent.reduce((first, run) => Math.min(first, run.dueAt), Infinity);
    await sleep(Math.min(Math.max(next - time, due.length > 0 ? BETWEEN_SENDS : 0), LEAD));
  }
}

async function tell(batch: Batch, committed: Committed, options: PipelineOptions): Promise<void> {
  const { term, inbox, events, logger, now } = options;
  sendAcks(batch);
  await onTime(batch.started.splice(0), now, (due) => {
    batch.started = batch.started.concat(sendFirst(due, (peer, result) => inbox.giveBack(peer, result)));
  });
  await onTime(batch.resent, now, sendRuns);
  sendStops(batch);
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
 * Commits the planned batches and tells executors. Under load each connection carries a batch, so the database is never
 * left waiting while one is planned, synced or sent, and fires do not wait for results. That is safe because planning
 * leaves alone every job that an unfinished batch has touched, so batches in the pipeline never share one.
 */
export async function runPipeline(planned: Batch[], options: PipelineOptions): Promise<void> {
  const { lease, term } = options;
  const free = [...options.writers];
  const flying = new Set<Promise<void>>();
  let lastToStartRuns: Promise<void> | undefined;
  const carry = async (batch: Batch, db: Database, turn: Promise<void> | undefined): Promise<void> => {
    const committed = await commitBatch(db, batch, lease, term.now);
    markStored(term, batch, committed);
    await turn;
    await tell(batch, committed, options);
    free.push(db);
  };
  const launch = (batch: Batch): void => {
    // Runs start in the order of planning, whichever commit ends first.
    const startsRuns = batch.started.length > 0;
    const flight = carry(batch, free.shift()!, startsRuns ? lastToStartRuns : undefined).then(() => {
      flying.delete(flight);
    });
    flight.catch(() => {});
    flying.add(flight);
    if (startsRuns) lastToStartRuns = flight;
  };
  if (planned.length === 0) return;
  planned.forEach(launch);
  try {
    for (;;) {
      while (free.length > 0 && options.planAhead()) launch(term.closeBatch());
      if (flying.size === 0) return;
      await Promise.race(flying);
    }
  } finally {
    // What a failed batch may have stored is found by adoption, which must not begin before the others end.
    await Promise.allSettled(flying);
  }
}
