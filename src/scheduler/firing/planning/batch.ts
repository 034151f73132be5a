import type { Result, Update } from "../../../link/messages.js";
import type { SavedState } from "../../../store/jobs/states.js";
import type { JournalRow, TriggerRow } from "../../../store/tables.js";
import type { Peer } from "../../executors/peer.js";
import type { Cache } from "../cache/cache.js";
import type { BatchStatus, CachedJob, CachedTrigger } from "../cache/job.js";
import type { UnstoredResults } from "../cache/journal.js";
import { CachedRun } from "../cache/run.js";
import type { OwnedShard } from "../cache/shard.js";
import { type Unit, unitOfRun } from "../cache/unit.js";
import type { CachedWork } from "../cache/work.js";
import { LimitChanges } from "./limit-changes.js";

export interface LateResult {
  result: Result;
  endedAt: number;
}

/** What an attempt saved after it had been given up as lost. */
export type LateState = SavedState & { startedAt: number };

/** It does not count if a later attempt has saved one, or if the job has been deleted and put again since. */
export function lateStateCounts(late: LateState, job: Pick<CachedJob, "stateFence" | "createdAt">): boolean {
  return late.fence > job.stateFence && late.startedAt >= job.createdAt;
}

/**
 * A batch takes no more starts, or no more results, once their runs' details have this many characters. Each is copied
 * several times on its way to the store, and every other job's next fire waits for the commit.
 */
export const SIZE_PER_BATCH = 1_000_000;

/** All that one transaction writes, and what is said to executors once it has committed. Nothing is said before. */
export class Batch {
  /** Triggers that have fired. Each is written only if nobody has changed it meanwhile. */
  readonly fired: CachedTrigger[] = [];
  /** `delay` triggers whose run has ended, each as it stood then: it may fire again in this batch. */
  readonly rearmed: Pick<CachedTrigger, "job" | "row">[] = [];
  /** Triggers that have been found broken, or found to work again. */
  readonly errorsChanged: CachedTrigger[] = [];
  /** Triggers whose `wake_at` is being moved up to a far-off fire. */
  readonly wakesMoved: TriggerRow[] = [];
  /** Triggers whose `excused_through` has risen. */
  readonly excused = new Set<CachedTrigger>();
  /** The new `fence_limit` of each shard whose attempts here have fences above the stored one. */
  readonly fenceLimits = new Map<OwnedShard, number>();
  /** New, changed and finished runs. */
  runs: CachedRun[] = [];
  readonly savedStates = new Set<CachedJob>();
  /** Results of runs that have ended or wait in the store alone, whose attempts may have been recorded as lost. */
  readonly late: LateResult[] = [];
  /** States that such results saved, for jobs that are not cached. */
  readonly lateStates: LateState[] = [];
  /** The change rows that have been acted on. */
  readonly consumed: number[] = [];
  readonly journalRows: JournalRow[] = [];
  /** The ids of the journal's rows that are no longer needed. */
  spentJournalRows: string[] = [];
  /** The results that it stores, in their runs' rows or in the journal. Its own starts may take their places. */
  readonly storedResults: UnstoredResults[] = [];
  /** Undefined unless it concerns work that has limits. */
  limits: LimitChanges | undefined;

  /** Runs with a new attempt to send. */
  started: CachedRun[] = [];
  /** The characters in their details. */
  startedSize = 0;
  readonly retrying: CachedRun[] = [];
  /** Attempts to send again, since their executor does not have them. */
  readonly resent: CachedRun[] = [];
  readonly stopped: CachedRun[] = [];
  /** Attempts whose runs have ended without them. Their executors are told to stop waiting too. */
  readonly givenUp: { peer: Peer; runId: string; shard: number; fence: number }[] = [];
  /** An executor may forget a result only once it is committed. */
  readonly acks = new Map<Peer, Result[]>();
  /** The running attempts whose logs have grown, with their numbers of lines. An executor sends no more until it hears. */
  readonly logged = new Map<Peer, (Pick<Update, "id" | "shard" | "fence"> & { lines: number })[]>();
  /** Answers to attempts that wait for this commit. Each is given what of the batch was written. */
  readonly confirmations: { runId: string; confirm(written: Batch): void }[] = [];

  constructor(readonly status: BatchStatus = { done: false }) {}

  get isEmpty(): boolean {
    const { fired, rearmed, errorsChanged, wakesMoved, runs, consumed, resent, stopped, givenUp } = this;
    const lists = [fired, rearmed, errorsChanged, wakesMoved, runs, consumed, resent, stopped, givenUp];
    return (
      !this.limits &&
      this.storedResults.length === 0 &&
      this.acks.size + this.excused.size + this.confirmations.length + this.spentJournalRows.length === 0 &&
      lists.every((list) => list.length === 0)
    );
  }

  /** The jobs and one-off runs that it concerns. */
  units(): Set<Unit> {
    const units = new Set<Unit>();
    this.part((unit) => {
      units.add(unit);
      return false;
    });
    return units;
  }

  /** A batch with what this one writes and sends for the units that pass the test, and with what belongs to no unit. */
  part(has: (unit: Unit) => boolean): Batch {
    const ofJob = ({ job }: { job: CachedJob }): boolean => has(job.id);
    const ofRun = ({ row }: CachedRun): boolean => has(unitOfRun(row.id));
    const ofAttempts = <T extends { id: string }>(byPeer: Map<Peer, T[]>): Map<Peer, T[]> =>
      new Map([...byPeer].map(([peer, list]) => [peer, list.filter(({ id }) => has(unitOfRun(id)))]));
    return Object.assign(new Batch(this.status), this, {
      fired: this.fired.filter(ofJob),
      rearmed: this.rearmed.filter(ofJob),
      errorsChanged: this.errorsChanged.filter(ofJob),
      wakesMoved: this.wakesMoved.filter((row) => has(row.job_id)),
      excused: new Set([...this.excused].filter(ofJob)),
      runs: this.runs.filter(ofRun),
      limits: this.limits?.part(has),
      savedStates: new Set([...this.savedStates].filter(({ id }) => has(id))),
      late: this.late.filter(({ result }) => has(unitOfRun(result.id))),
      lateStates: this.lateStates.filter(({ jobId }) => has(jobId)),
      started: this.started.filter(ofRun),
      retrying: this.retrying.filter(ofRun),
      resent: this.resent.filter(ofRun),
      stopped: this.stopped.filter(ofRun),
      givenUp: this.givenUp.filter(({ runId }) => has(unitOfRun(runId))),
      confirmations: this.confirmations.filter(({ runId }) => has(unitOfRun(runId))),
      acks: ofAttempts(this.acks),
      logged: ofAttempts(this.logged),
    });
  }

  /** Whether another batch, which is not done, has changed this work's job. */
  mustWaitFor(work: CachedWork): boolean {
    const last = work instanceof CachedRun ? (work.job ?? work).lastBatch : work.job.lastBatch;
    return last?.done === false && last !== this.status;
  }

  changeLimits(): LimitChanges {
    return (this.limits ??= new LimitChanges());
  }

  save(run: CachedRun): void {
    run.onlyLogIsNew = false;
    // Every end of an attempt is saved, so none can keep its places.
    if (run.detail?.holds) this.changeLimits().giveBack(run);
    if (run.inBatch) return;
    run.inBatch = true;
    (run.job ?? run).lastBatch = this.status;
    this.runs.push(run);
  }

  /** For a run whose row is as it was. */
  saveLog(run: CachedRun): void {
    if (run.inBatch) return;
    this.save(run);
    run.onlyLogIsNew = true;
  }

  confirmLog(peer: Peer, { id, shard, fence }: Update, lines: number): void {
    const log = { id, shard, fence, lines };
    if (!this.logged.get(peer)?.push(log)) this.logged.set(peer, [log]);
  }

  start(run: CachedRun): void {
    this.save(run);
    this.started.push(run);
    this.startedSize += run.row.size;
    const limit = run.shard.limitToStore;
    if (limit) this.fenceLimits.set(run.shard, limit);
  }

  storeResults(results: UnstoredResults): void {
    results.isInBatch = true;
    this.storedResults.push(results);
  }

  resend(run: CachedRun): void {
    (run.job ?? run).lastBatch = this.status;
    this.resent.push(run);
  }

  /** Counts a fire of the trigger, and keeps the ordinal that the store must still have for the fire to be written. */
  fire(trigger: CachedTrigger): void {
    const { row, job } = trigger;
    if (!trigger.inBatch) {
      trigger.inBatch = true;
      job.lastBatch = this.status;
      row.old_ordinal = row.ordinal;
      this.fired.push(trigger);
    }
    row.ordinal++;
  }

  excuse(trigger: CachedTrigger): void {
    trigger.row.excused_through = trigger.excusedThrough;
    trigger.job.lastBatch = this.status;
    this.excused.add(trigger);
  }

  acknowledge(peer: Peer, result: Result): void {
    if (!this.acks.get(peer)?.push(result)) this.acks.set(peer, [result]);
  }
}

/** All that the functions which plan have to work with. They change the cache, and put what must be stored in the batch. */
export interface Planning {
  readonly cache: Cache;
  readonly batch: Batch;
  readonly now: number;
}
