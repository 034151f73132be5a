import { jobIdOfRun, shardOf } from "../../../model/ids.js";
import type { LanePosition } from "../../../model/lane.js";
import { dropDetailText, isFinished } from "../../../runs/lifecycle.js";
import type { ShardRow } from "../../../store/tables.js";
import type { Fleet } from "../../executors/fleet.js";
import type { Peer } from "../../executors/peer.js";
import { Cache, type RevivedAttempt } from "../cache/cache.js";
import type { CachedTrigger } from "../cache/job.js";
import { OwnedShard } from "../cache/shard.js";
import { jobIdOfUnit, type Unit } from "../cache/unit.js";
import type { PolledLimits } from "../loading/limits.js";
import type { LoadedPage } from "../loading/loader.js";
import { Batch, type Planning } from "./batch.js";
import { Claims } from "./claims.js";
import { queueOverLimits } from "./doubt.js";
import { dispatch } from "./dispatch.js";
import { collectLeftovers, type Leftovers, validReports } from "./leftovers.js";
import type { LimitsOutcome } from "./limit-changes.js";
import { applyLimitsOutcome, refreshLimits } from "./limits.js";
import { moveStaleWakes } from "./next-fire.js";
import { refreshCache } from "./refresh.js";
import { PendingReports } from "./reports.js";
import { enforceTimeouts, forgetRevived } from "./results.js";
import { storeRoomWaits } from "./room-wait.js";
import { rotateLanes } from "./rotation.js";
import { setAside } from "./set-aside.js";
import { SetAsideResults } from "./set-aside-results.js";

const RESULTS_PER_BATCH = 4000;
/** Milliseconds. A job stays in the cache until its stale `wake_at` has been moved. */
const LONGEST_STALE_WAKE = 5000;

/** What the store said to a batch. */
export interface CommitOutcome {
  /** Triggers that someone changed first. Their fires were not written, and did not happen. */
  losers: ReadonlySet<CachedTrigger>;
  /** False if the triggers that seemed broken had only been read in the middle of an edit. */
  errorsSaved: boolean;
  limits?: LimitsOutcome | undefined;
}

/**
 * Decides what happens next, and gathers it into batches. It is the only thing that changes the cache, and it does no
 * I/O but to send claims: rows, reports and the time are given to it.
 *
 * `refresh`, `rotateLanes`, `applyReports` and `enforceTimeouts` may be called only while no batch is under way, since they may change
 * any run. `startDueWork` and `applyResultsBesideOthers` may be called at any time, because they pass over the jobs of
 * batches that are not done.
 */
export class Planner {
  readonly cache: Cache;
  readonly reports: PendingReports;
  private readonly claims: Claims;
  private readonly setAsideResults: SetAsideResults;
  private batch = new Batch();
  /** From the cycle before, until this one has its shards. */
  leftovers: Leftovers | undefined;

  /** `claimant` gives this node's id, or undefined while the node is alone. */
  constructor(
    private readonly fleet: Pick<Fleet, "peers" | "peer" | "shun">,
    claimant = (): string | undefined => undefined,
  ) {
    this.cache = new Cache(fleet.peers, claimant);
    this.claims = new Claims(fleet);
    this.setAsideResults = new SetAsideResults(this.cache);
    this.reports = new PendingReports(this.cache, this.claims, this.setAsideResults);
  }

  /** Since when reports or stale wake times have been waiting for `applyReports`; Infinity if none are. */
  get backlogSince(): number {
    return Math.min(this.reports.waitingSince, this.cache.staleWakes[0]?.since ?? Infinity);
  }

  /** The number of runs in the batch that is being planned. */
  get plannedRuns(): number {
    return this.batch.runs.length;
  }

  /** Whether the planned results free places under limits, which may be used only in their own transaction, or after it. */
  get freesRoomInStore(): boolean {
    return this.batch.limits !== undefined;
  }

  /** Keeps only these shards, claims the new ones, and returns their ids. A shard whose epoch has changed counts as new. */
  setShards(own: Omit<ShardRow, "owner">[], storeTime: number): number[] {
    const { cache } = this;
    const had = cache.shards.size;
    cache.keepShards((shard) => own.some((row) => row.id === shard.id && row.epoch === shard.epoch));
    if (cache.shards.size < had) {
      cache.journal.keepForAdoption(storeTime);
      cache.journal.discountResultsOutside(cache.shards);
    }
    const gained = own.filter((row) => !cache.shards.has(row.id)).map((row) => new OwnedShard(row, storeTime));
    for (const shard of gained) cache.shards.set(shard.id, shard);
    // These must be applied before the answers to the claims, after which runs are sent again.
    if (this.leftovers)
      for (const each of validReports(this.leftovers, cache)) this.reports.add(each.peer, each.report, each.at);
    this.leftovers = undefined;
    this.claimEverywhere(gained);
    return gained.map((shard) => shard.id);
  }

  /** Drops the cache, which gives back the executors' credit. */
  end(now: number): Leftovers {
    const unstored = this.reports.close();
    const leftovers = this.leftovers ?? collectLeftovers(this.cache, unstored, now);
    this.cache.keepShards(() => false);
    return leftovers;
  }

  executorLinked(peer: Peer): void {
    this.claims.send(peer, [...this.cache.shards.values()]);
  }

  poolChanged(pool: string): void {
    this.cache.queue.reroute(pool);
    this.cache.turns.poolChanged(pool);
    this.cache.lanes.rotations.limitsChanged();
  }

  /** The store is read up to `horizon`, and what is cached is kept up to `keepUntil`. */
  moveHorizon(horizon: number, keepUntil: number): void {
    this.cache.keepUntil = Math.max(this.cache.keepUntil, keepUntil);
    this.cache.lanes.moveHorizon(horizon);
  }

  rotateLanes(now: number, isThorough: boolean): void {
    rotateLanes(this.cache, now, isThorough);
  }

  /** Takes in that the store has runs in these lanes, from these positions on, that are not cached. */
  noteUncached(bounds: [lane: string, position: LanePosition][]): void {
    for (const [lane, position] of bounds) this.cache.lanes.noteUncached(lane, position);
  }

  /** Forgets the runs that have been rewritten since they were read. News of their new rows follows. */
  dropReplaced(replaced: [runId: string, times: number][]): void {
    for (const [id, times] of replaced) {
      const run = this.cache.runsById.get(id);
      if (run && (run.detail?.replaced ?? 0) < times) this.cache.evict(run);
    }
  }

  setPausedGroups(groups: ReadonlySet<string>): void {
    this.cache.pausedGroups = groups;
    this.cache.held.pausesChanged();
  }

  refreshLimits(polled: PolledLimits): void {
    refreshLimits(this.cache, polled);
  }

  consume(changeIds: number[]): void {
    this.batch.consumed.push(...changeIds);
  }

  /**
   * Caches a page that was read. Call it at most once for each batch: it may change runs, which a second reading of the
   * store would not show yet. The page must have the started runs of the `released` units, which were set aside.
   */
  refresh(page: LoadedPage, now: number, released: Unit[] = []): void {
    const { cache } = this;
    for (const unit of released) cache.setAside.delete(unit);
    refreshCache(this.at(now), page, this.fleet);
    for (const { executor, message, at = now } of page.journal) {
      this.reports.add(this.fleet.peer(executor), message, at);
      cache.isResultAwaited = true;
    }
    if (released.length === 0) return;
    for (const { peer, report, at } of this.setAsideResults.takeAdopted()) this.reports.add(peer, report, at);
    const shards = new Set(released.flatMap((unit) => cache.shards.get(shardOf(jobIdOfUnit(unit))) ?? []));
    this.claimEverywhere([...shards]);
  }

  /** `batch` is the one in which they could not be written, as it was planned. */
  setAside(units: Unit[], batch: Batch, now: number): void {
    if (units.length === 0) return;
    this.setAsideResults.expect(units, batch, now);
    setAside(this.cache, units);
    this.cache.journal.keepForAdoption(now);
  }

  /** Has a later batch delete the rows of the journal that have served. */
  trimJournal(now: number): void {
    for (const [peer, spentThrough] of this.cache.journal.spentRows())
      this.reports.add(peer, { type: "journal", spentThrough }, now);
  }

  applyReports(now: number): void {
    this.reports.apply(this.at(now), RESULTS_PER_BATCH);
    this.setAsideResults.addToJournal(this.at(now));
    // Nobody waits for these, so they give way to results.
    const isOverdue = now - (this.cache.staleWakes[0]?.since ?? now) > LONGEST_STALE_WAKE;
    if (isOverdue || this.reports.waitingSince === Infinity) moveStaleWakes(this.at(now), RESULTS_PER_BATCH);
  }

  /** Applies the oldest results, if at least this many concern no job of a batch that is under way. */
  applyResultsBesideOthers(now: number, least: number): void {
    this.reports.applyBesideOthers(this.at(now), RESULTS_PER_BATCH, least);
  }

  enforceTimeouts(now: number): void {
    enforceTimeouts(this.at(now));
  }

  /** Makes the waits for room known to later owners: those that have lasted, or with `isLastChance` all of them. */
  storeRoomWaits(now: number, isLastChance = false): void {
    storeRoomWaits(this.at(now), isLastChance);
  }

  /** Returns the revived attempts that it has not returned before. */
  takeUncheckedRevived(): RevivedAttempt[] {
    const unchecked = [...this.cache.revived.values()].flat().filter(({ checked }) => !checked);
    for (const attempt of unchecked) attempt.checked = true;
    return unchecked;
  }

  /** For an attempt that was given up by force, whose executor has not heard or not heeded that. It holds no job's place. */
  giveUpAgain(attempt: RevivedAttempt): void {
    const jobId = jobIdOfRun(attempt.runId);
    forgetRevived(this.cache, jobId, (each) => each === attempt);
    this.batch.givenUp.push({ ...attempt, shard: shardOf(jobId) });
  }

  /** Starts up to `limit` runs that are due within `ahead` milliseconds. Returns true if there may be more to do at once. */
  startDueWork(now: number, limit: number, ahead: number): boolean {
    const planning = this.at(now);
    const hasMore = dispatch(planning, limit, ahead);
    queueOverLimits(planning);
    return hasMore;
  }

  /** Ends the planning of one batch and begins the next. Undefined if there is nothing to commit. */
  takeBatch(): Batch | undefined {
    const { batch } = this;
    if (batch.isEmpty) return undefined;
    if (batch.limits) this.cache.turns.lastBatch = batch.status;
    this.batch = new Batch();
    return batch;
  }

  /** Takes in what the store said. The fires that lost are forgotten, and their jobs must be read again. */
  batchCommitted(batch: Batch, { losers, limits }: CommitOutcome): void {
    this.reports.batchCommitted(batch);
    if (limits) applyLimitsOutcome(this.cache, batch, limits);
    if (losers.size > 0) {
      for (const run of batch.runs) if (losers.has(run.firedBy!)) this.cache.removeRun(run);
      batch.runs = batch.runs.filter((run) => !losers.has(run.firedBy!));
      for (const trigger of losers) trigger.retire();
    }
    for (const run of batch.runs) {
      run.storedIn = isFinished(run) ? "history" : "open";
      run.newLog = undefined;
      dropDetailText(run);
    }
    for (const [shard, limit] of batch.fenceLimits) shard.fenceLimit = Math.max(shard.fenceLimit, limit);
  }

  /** Call once executors and listeners have been told. Its jobs may then be planned again. */
  batchDone(batch: Batch): void {
    for (const run of batch.runs) {
      run.inBatch = false;
      run.firedBy = undefined;
    }
    for (const trigger of batch.fired) trigger.inBatch = false;
    batch.status.done = true;
    this.cache.held.batchIsDone();
  }

  private claimEverywhere(shards: OwnedShard[]): void {
    for (const peer of this.fleet.peers.values()) if (peer.channel) this.claims.send(peer, shards);
  }

  private at(now: number): Planning {
    return { cache: this.cache, batch: this.batch, now };
  }
}
