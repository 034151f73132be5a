import type { ResultsMessage } from "../../../link/messages.js";
import type { RunNews } from "../../executors/fleet.js";
import type { Peer } from "../../executors/peer.js";
import type { Cache } from "../cache/cache.js";
import type { BatchStatus } from "../cache/job.js";
import type { UnstoredResults } from "../cache/journal.js";
import type { CachedRun } from "../cache/run.js";
import { type Amendment, applyAmendment } from "./amendments.js";
import { type Batch, type Planning, SIZE_PER_BATCH } from "./batch.js";
import type { Claims } from "./claims.js";
import { applyResult, applyRunningTime, applyUpdate, forgetRevived, loseAttempts } from "./results.js";
import type { SetAsideResults } from "./set-aside-results.js";

export type ExecutorReport =
  | RunNews
  | { type: "unlinked" }
  | { type: "died" }
  /** Its rows of the journal, up to this one, can go once the reports ahead of this are stored. */
  | { type: "journal"; spentThrough: number }
  | { type: "amendment"; amendment: Amendment };

export interface ReceivedReport {
  peer: Peer;
  report: ExecutorReport;
  at: number;
}

interface PendingReport extends ReceivedReport {
  /** The characters in the details of the runs that it ends, which stay in memory until it is stored. */
  size: number;
  unstored?: UnstoredResults;
}

/** How many of the oldest reports are to be applied, with the number of their results and the sum of their sizes. */
interface FirstReports {
  taken: number;
  results: number;
  size: number;
}

const resultsIn = (report: ExecutorReport): number =>
  report.type === "results" ? report.results.length : report.type === "successes" ? report.work.length / 4 : 0;

/** What executors have said, kept in order until a batch is planned: a run must not change while it is being committed. */
export class PendingReports {
  private readonly items: PendingReport[] = [];
  private size = 0;
  /** Those that have been applied, by their batch, until it has committed. */
  private readonly applied = new Map<BatchStatus, PendingReport[]>();

  constructor(
    private readonly cache: Cache,
    private readonly claims: Claims,
    private readonly setAside: SetAsideResults,
  ) {}

  /** When the oldest arrived; Infinity if there are none. */
  get waitingSince(): number {
    return this.items[0]?.at ?? Infinity;
  }

  /** Whether they must not wait behind a burst, since a job's next run waits for one, or their runs hold much memory. */
  get areUrgent(): boolean {
    return this.cache.isResultAwaited || this.size >= SIZE_PER_BATCH;
  }

  add(peer: Peer, report: ExecutorReport, at: number): void {
    const item: PendingReport = { peer, report, at, size: 0 };
    this.items.push(item);
    if (report.type !== "results" && report.type !== "successes") return;

    const unstored = (item.unstored = { peer, message: report, at, doubts: 0 });
    // The executor's room is free at once, so that its next run can be planned before this result is committed.
    const end = (run: CachedRun): void => {
      if (run.inDoubt) unstored.doubts++;
      run.returnCredit();
      item.size += run.row.size;
      if (run.job?.held) this.cache.isResultAwaited = true;
    };
    this.eachAttempt(peer, report, end);
    this.cache.journal.addResults(unstored);
    this.size += item.size;
  }

  batchCommitted({ status, storedResults }: Batch): void {
    for (const results of storedResults) this.cache.journal.noteStored(results);
    this.applied.delete(status);
  }

  /** Returns, oldest first, all that may not have been stored. */
  close(): ReceivedReport[] {
    this.cache.journal.forgetResults();
    this.size = 0;
    return [this.setAside.takeAll(), ...this.applied.values(), this.items.splice(0)].flat();
  }

  /** Applies reports, oldest first, until the batch has about `limit` results, or fewer of large runs. */
  apply(planning: Planning, limit: number): void {
    this.applyFirst(planning, this.measureFirst(limit));
  }

  /**
   * Like `apply`, for while other batches are under way. It stops at the first report that may concern them, and does
   * nothing unless that leaves at least `least` results.
   */
  applyBesideOthers(planning: Planning, limit: number, least: number): void {
    const first = this.measureFirst(limit, (item) => this.standsAlone(planning.batch, item));
    if (first.results >= least) this.applyFirst(planning, first);
  }

  private measureFirst(limit: number, test = (_item: PendingReport): boolean => true): FirstReports {
    const first = { taken: 0, results: 0, size: 0 };
    for (const item of this.items) {
      if (first.results >= limit || first.size >= SIZE_PER_BATCH || !test(item)) break;
      first.taken++;
      first.results += resultsIn(item.report);
      first.size += item.size;
    }
    return first;
  }

  /** Whether it only ends attempts that hold no place under a limit, and whose jobs no other batch is changing. */
  private standsAlone(batch: Batch, { peer, report }: PendingReport): boolean {
    let free = 0;
    const count = (run: CachedRun): void => {
      if (!run.detail?.holds && !batch.mustWaitFor(run)) free++;
    };
    if (report.type === "results" || report.type === "successes") this.eachAttempt(peer, report, count);
    return free > 0 && free === resultsIn(report);
  }

  private applyFirst(planning: Planning, { taken, size }: FirstReports): void {
    this.size -= size;
    const items = this.items.splice(0, taken);
    if (this.items.length === 0) this.cache.isResultAwaited = false;
    const { status } = planning.batch;
    const results = items.filter(({ report }) => resultsIn(report) > 0);
    if (results.length > 0) this.applied.set(status, [...(this.applied.get(status) ?? []), ...results]);
    for (const { unstored } of results) {
      planning.batch.storeResults(unstored!);
      this.setAside.keepFrom(unstored!);
    }
    for (const { peer, report, at } of items) this.applyOne(planning, peer, report, at);
  }

  private applyOne(planning: Planning, peer: Peer, report: ExecutorReport, at: number): void {
    switch (report.type) {
      case "results":
        for (const result of report.results) applyResult(planning, peer, result, at);
        return;
      case "successes":
        this.eachSuccess(peer, report.work, ({ row: { id, shard, fence } }, ranFor, endedAgo) =>
          applyResult(planning, peer, { id, shard, fence: fence!, ranFor, endedAgo, outcome: "succeeded" }, at),
        );
        return;
      case "updates":
        for (const update of report.updates) applyUpdate(planning, update, at);
        return;
      case "alive":
        for (let i = 0; i < report.running.length; i += 3) {
          const run = this.attemptAt(peer, report.running[i]!, report.running[i + 1]!);
          if (run) applyRunningTime(planning, run, report.running[i + 2]!, at);
        }
        return;
      case "amendment":
        applyAmendment(planning, report.amendment);
        return;
      case "claimed":
        this.claims.applyAnswer(planning, peer, report);
        return;
      case "unlinked":
        // Runs are kept from overlapping only while their executors can be reached.
        for (const jobId of this.cache.revived.keys()) forgetRevived(this.cache, jobId, (each) => each.peer === peer);
        return;
      case "journal": {
        const spent = this.cache.journal.takeRows(peer, report.spentThrough, planning.now);
        planning.batch.spentJournalRows = planning.batch.spentJournalRows.concat(spent);
        return;
      }
      case "died":
        if (!peer.channel) loseAttempts(planning, peer);
        return;
    }
  }

  private eachAttempt(peer: Peer, message: ResultsMessage, act: (run: CachedRun) => void): void {
    if (message.type === "successes") return this.eachSuccess(peer, message.work, act);
    for (const result of message.results) {
      const run = this.cache.findAttempt(result);
      if (run) act(run);
    }
  }

  /** One that is not known is passed over: its shard is being claimed again, which brings the result in full. */
  private eachSuccess(
    peer: Peer,
    work: number[],
    act: (run: CachedRun, ranFor: number, endedAgo: number) => void,
  ): void {
    for (let i = 0; i < work.length; i += 4) {
      const run = this.attemptAt(peer, work[i]!, work[i + 1]!);
      if (run) act(run, work[i + 2]!, work[i + 3]!);
    }
  }

  private attemptAt(peer: Peer, shard: number, fence: number): CachedRun | undefined {
    const run = this.cache.shards.get(shard)?.running.get(fence);
    return run?.row.executor === peer.id ? run : undefined;
  }
}
