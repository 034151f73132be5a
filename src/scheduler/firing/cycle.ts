import type { Services } from "../../operations/calls/operation.js";
import type { RunRecorder } from "../../runs/save.js";
import type { Clock } from "../../runtime/clock.js";
import type { Logger } from "../../runtime/logger.js";
import { performance } from "../../runtime/timers.js";
import { readDatabaseTime } from "../../store/cluster/clock.js";
import type { Lease } from "../../store/cluster/leases.js";
import type { Database } from "../../store/database.js";
import { readPausedGroups } from "../../store/jobs/paused-groups.js";
import { readRuns } from "../../store/runs/by-id.js";
import { appendUnderLease } from "../../store/runs/journal.js";
import { readStartedRuns } from "../../store/runs/open.js";
import { viewRun } from "../../store/runs/record.js";
import type { OpenRunRow, ShardRow } from "../../store/tables.js";
import type { Fleet } from "../executors/fleet.js";
import type { Peer } from "../executors/peer.js";
import type { CachedRun } from "./cache/run.js";
import { announce } from "./committing/announce.js";
import { Committer } from "./committing/committer.js";
import type { HandedOverDoubts } from "./committing/handed-over.js";
import { runPipeline } from "./committing/pipeline.js";
import { RunSender } from "./committing/sender.js";
import { pollLimits } from "./loading/limits.js";
import { Loader, type Polled } from "./loading/loader.js";
import type { Batch } from "./planning/batch.js";
import type { Leftovers } from "./planning/leftovers.js";
import { Planner } from "./planning/planner.js";
import type { ExecutorReport } from "./planning/reports.js";
import { carryOutRequests } from "./requests/requests.js";

/** A fire is committed this long before its instant, so that the commit is no part of its lateness. */
const COMMIT_AHEAD = 4;
const AHEAD_PER_NODE = 6;
const FURTHEST_AHEAD = 30;
const FIRES_PER_BATCH = 2000;
/** This many results are worth a transaction of their own, beside that of the fires. */
const RESULTS_APART = 400;
/** In a burst, starting on time matters more than recording, so results may wait this long. */
const LONGEST_RESULT_WAIT = 3000;

/**
 * How far ahead a batch takes fires. A small transaction costs the database as much as fifty fires do, so this grows with
 * the cluster, which then commits no more often than a single node.
 */
const aheadFor = (nodes: number): number =>
  nodes > 1 ? Math.min(nodes * AHEAD_PER_NODE, FURTHEST_AHEAD) : COMMIT_AHEAD;

export interface CycleOptions {
  lease: Lease;
  /** The firing connections. Reads go over the first. */
  writers: Database[];
  /** For writes to the journal, which must not wait for a batch. */
  journalWriter: Database;
  services: Services;
  recorder: RunRecorder;
  fleet: Fleet;
  clock: Clock;
  logger: Logger;
  lookahead: number;
  /** What the cycle before this one returned at its end. */
  leftovers: Leftovers | undefined;
  handedOver: HandedOverDoubts;
  /** The number of nodes in the cluster. */
  nodes(): number;
  mayFire(): boolean;
  isPollDue(): boolean;
  /** Given the runs that each batch has saved. It is on the firing path, and must be quick. */
  onCommitted(runs: CachedRun[]): void;
  /** There is a report to apply. */
  onReport(): void;
}

/** Passes data from each stage to the next: load, plan, commit, send. It lasts as long as one lease, and so does its cache. */
export class FiringCycle {
  readonly planner: Planner;
  readonly sender: RunSender;
  private readonly loader: Loader;
  private readonly committer: Committer;
  private readonly db: Database;
  /** The started runs of shards just gained, and the runs of units just released. They are loaded before anything is planned. */
  private adopted: OpenRunRow[] = [];
  /** The last batch of fires was full. */
  private inBurst = false;

  constructor(private readonly options: CycleOptions) {
    const { writers, fleet, lookahead, clock, services } = options;
    this.db = writers[0]!;
    this.planner = new Planner(fleet, () => (options.nodes() > 1 ? options.lease.node : undefined));
    this.loader = new Loader(this.db, this.planner.cache, lookahead);
    this.planner.leftovers = options.leftovers;
    this.planner.cache.startedAt = clock.now();
    this.committer = new Committer(options.logger);
    this.sender = new RunSender({
      clock,
      events: services.events,
      journal: this.planner.cache.journal,
      write: (rows) => appendUnderLease(options.journalWriter, options.lease, rows),
      giveBack: (peer, results) => this.takeReport(peer, { type: "results", results }),
      onBlocked: () => {
        this.planner.cache.isResultAwaited = true;
        options.onReport();
      },
    });
  }

  /** Whether a pass has something to do at once, apart from work that comes due. */
  get hasBacklog(): boolean {
    const hasReports = this.planner.backlogSince < Infinity && this.resultsAreDue();
    return this.inBurst || this.loader.isBehind || hasReports;
  }

  /** When the next fire should be committed. */
  get nextCommitAt(): number {
    return this.planner.cache.nextDueAt(COMMIT_AHEAD);
  }

  report(peer: Peer, report: ExecutorReport): void {
    this.takeReport(peer, report);
    this.sender.serve(peer);
  }

  /** Resolves to whether any of them is new. The executors' answers to its claims wait until `load` has read their runs. */
  async setShards(own: ShardRow[]): Promise<boolean> {
    const storeTime = await readDatabaseTime(this.db);
    const gained = this.keepingDoubts(() => this.planner.setShards(own, storeTime));
    if (gained.length === 0) return false;
    this.adopted = await readStartedRuns(this.db, gained);
    this.loader.restartScans();
    this.planner.setPausedGroups(await readPausedGroups(this.db));
    await this.pollLimits(true);
    return true;
  }

  moveHorizon(): void {
    const { horizon, keepUntil } = this.loader.moveHorizon(this.options.clock.now());
    this.planner.moveHorizon(horizon, keepUntil);
  }

  /** Takes in the change rows, and carries out those that are requests. */
  async poll(): Promise<Polled> {
    const { db, loader, planner, options } = this;
    const polled = await loader.poll(options.lease.node);
    planner.consume(polled.consumed);
    planner.dropReplaced(polled.replaced);
    planner.noteUncached(polled.uncached);
    if (polled.pausesChanged) planner.setPausedGroups(await readPausedGroups(db));
    await this.pollLimits(polled.overridesChanged);
    loader.postpone(await carryOutRequests(polled.requests, { ...options, db }));
    return polled;
  }

  async load(doChores: boolean): Promise<void> {
    if (doChores) this.committer.recheckLocks();
    this.planner.rotateLanes(this.options.clock.now(), doChores);
    if (this.planner.cache.revived.size > 0) await this.checkRevived();
    const released = await this.committer.takeReleased(this.db);
    if (released.length > 0) this.adopted.push(...(await this.loader.reloadUnits(released)));
    else if (!this.loader.isBehind) return;
    const page = await this.loader.readPage(this.adopted.splice(0));
    this.planner.refresh(page, this.options.clock.now(), released);
  }

  /** Applies reports, starts what is due, and commits. Resolves, when no batch is under way, to whether there was any. */
  async planAndCommit(doChores: boolean): Promise<boolean> {
    const { planner, options } = this;
    const now = options.clock.now();
    this.sender.releaser.throwIfFailed();
    if (doChores) planner.trimJournal(now);
    if (this.resultsAreDue()) planner.applyReports(now);
    if (doChores) planner.enforceTimeouts(now);
    if (doChores && this.resultsAreDue()) planner.storeRoomWaits(now);
    const alone = planner.freesRoomInStore;
    const results = !alone && planner.plannedRuns >= RESULTS_APART ? planner.takeBatch() : undefined;
    const planned = [this.planFires(), results].filter((batch) => batch !== undefined);
    await this.commit(planned, this.planFurther(results, alone));
    return planned.length > 0;
  }

  /** Records what only this node knows: the results that have arrived, and the waits for room. It starts nothing. */
  async flush(): Promise<void> {
    this.planner.storeRoomWaits(this.options.clock.now(), true);
    do {
      this.planner.applyReports(this.options.clock.now());
      const batch = this.planner.takeBatch();
      if (batch) await this.commit([batch], () => undefined);
    } while (this.planner.reports.waitingSince < Infinity);
  }

  /** What was under way is in the store, for whoever owns the shards next. */
  end(): Leftovers {
    this.sender.stop();
    return this.keepingDoubts(() => this.planner.end(this.options.clock.now()));
  }

  private keepingDoubts<T>(changeShards: () => T): T {
    const { handedOver, fleet } = this.options;
    return handedOver.keepThrough(fleet.linked, this.planner.cache.shards, performance.now(), changeShards);
  }

  /** An attempt that is recorded as cancelled, and that its executor still holds, was given up by force. */
  private async checkRevived(): Promise<void> {
    const attempts = this.planner.takeUncheckedRevived();
    const rows = await readRuns(
      this.db,
      attempts.map(({ runId }) => runId),
    );
    const runs = new Map(rows.map((row) => [row.id, viewRun(row)]));
    for (const attempt of attempts) {
      const recorded = runs.get(attempt.runId)?.attempts.find(({ fence }) => fence === attempt.fence);
      if (recorded?.state === "cancelled") this.planner.giveUpAgain(attempt);
    }
  }

  private async pollLimits(withOverrides = false): Promise<void> {
    const { db, planner, options } = this;
    planner.refreshLimits(await pollLimits(db, planner.cache.turns.buckets, withOverrides, options.clock.now()));
  }

  private takeReport(peer: Peer, report: ExecutorReport): void {
    this.planner.reports.add(peer, report, this.options.clock.now());
    this.options.onReport();
  }

  private resultsAreDue(): boolean {
    const mayWait = (this.inBurst || this.sender.isBottleneck) && !this.planner.reports.areUrgent;
    return !mayWait || this.options.clock.now() - this.planner.backlogSince > LONGEST_RESULT_WAIT;
  }

  private planFires(): Batch | undefined {
    const { planner, options } = this;
    const now = options.clock.now();
    // Later fires join a batch only when one is nearly due anyway. A fire on its own is thus committed as late as possible.
    const ahead = this.nextCommitAt <= now ? aheadFor(options.nodes()) : 0;
    this.inBurst = options.mayFire() && planner.startDueWork(now, FIRES_PER_BATCH, ahead);
    return planner.takeBatch();
  }

  /**
   * Gives the function that plans a batch for each connection that comes free. More fires are planned while a batch of
   * results is being written. After that, planning stops if the store must be read, or if the reports that are due cannot be
   * applied beside other batches.
   */
  private planFurther(firstResults: Batch | undefined, alone: boolean): () => Batch | undefined {
    const { planner, options } = this;
    let results = firstResults;
    return () => {
      const mustRead = alone || this.loader.isBehind || options.isPollDue();
      const resultsAreDue = this.resultsAreDue();
      const fires = results?.status.done === false || !(mustRead || resultsAreDue) ? this.planFires() : undefined;
      if (fires || mustRead || !resultsAreDue) return fires;
      planner.applyResultsBesideOthers(options.clock.now(), RESULTS_APART);
      const more = planner.takeBatch();
      results = more ?? results;
      return more;
    };
  }

  private commit(planned: Batch[], planMore: () => Batch | undefined): Promise<void> {
    const { planner, options } = this;
    const { writers, lease, recorder, clock, services, logger } = options;
    return runPipeline(planned, {
      writers,
      planMore,
      commit: async (db, batch) => {
        const committed = await this.committer.commit(db, batch, { lease, recorder, now: clock.now() });
        planner.batchCommitted(committed.written, committed);
        planner.setAside(committed.setAside, batch, clock.now());
        for (const { job } of committed.losers) this.loader.reload(job.id);
        return committed;
      },
      deliver: async (committed) => {
        const batch = committed.written;
        announce(batch, committed, services.events, logger);
        await this.sender.send(batch, 2 * aheadFor(options.nodes()));
        options.onCommitted(batch.runs);
        planner.batchDone(batch);
      },
    });
  }
}
