/** Keeps the runs that a batch puts in doubt within their executors' limits. See "The journal" in docs/internals/cluster.md. */
import type { Peer } from "../../executors/peer.js";
import { doubtsIn, fitResults, RESULTS_PER_WRITE, type UnstoredResults } from "../cache/journal.js";
import type { CachedRun } from "../cache/run.js";
import type { Planning } from "./batch.js";

function startsByPeer(started: CachedRun[]): Map<Peer, CachedRun[]> {
  const byPeer = new Map<Peer, CachedRun[]>();
  for (const run of started) {
    if (run.peer && !run.inDoubt && !run.isQueued && !byPeer.get(run.peer)?.push(run)) byPeer.set(run.peer, [run]);
  }
  return byPeer;
}

/** Those that another batch is storing count only once it has committed, so they are stored again if the rest are too few. */
function resultsToStore(arrived: UnstoredResults[], own: UnstoredResults[], needed: number): UnstoredResults[] {
  const fresh = arrived.filter(({ isInBatch }) => !isInBatch);
  return doubtsIn(fresh) >= needed ? fresh : arrived.filter((each) => !own.includes(each));
}

/**
 * Puts each new start in doubt, or else queues it. Where that lets more be sent at once, the batch also takes the results
 * that have arrived into the journal, which spares those runs the commit of a release.
 */
export function queueOverLimits({ cache, batch, now }: Planning): void {
  let space = RESULTS_PER_WRITE;
  for (const [peer, runs] of startsByPeer(batch.started)) {
    // None may pass the runs that are queued already.
    const isNext = peer.queued === 0;
    const stored = batch.storedResults.filter((each) => each.peer === peer);
    const room = isNext ? peer.limit - peer.inDoubt + doubtsIn(stored) : 0;
    const isShort = runs.length > room;
    const arrived = isNext && isShort ? cache.journal.resultsOf(peer) : [];
    const fitted = fitResults(resultsToStore(arrived, stored, runs.length - room), space);
    space -= fitted.size;
    for (const each of fitted.results) batch.storeResults(each);

    const queued = runs.splice(Math.max(0, room + doubtsIn(fitted.results)));
    for (const run of runs) run.putInDoubt();
    for (const run of queued) run.markQueued();
    if (isShort) batch.journalRows.push(cache.journal.addRow(peer, "queued", queued, fitted, now));
  }
}
