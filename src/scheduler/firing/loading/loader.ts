import { jobIdOfRun, shardOf } from "../../../model/ids.js";
import { type LanePosition, positionAt } from "../../../model/lane.js";
import { performance } from "../../../runtime/timers.js";
import { type Change, isRequest, type OwnerRequest, readChanges } from "../../../store/changes.js";
import type { Database } from "../../../store/database.js";
import { TriggerScan } from "../../../store/jobs/trigger-scan.js";
import { readOpenRuns, readStartedRuns } from "../../../store/runs/open.js";
import { parseDetail } from "../../../store/runs/record.js";
import type { OpenRunRow } from "../../../store/tables.js";
import type { LaneBound } from "../cache/lanes.js";
import { jobIdOfUnit, type Unit, unitOfRun } from "../cache/unit.js";
import { type LoadedJob, loadJobs } from "./jobs.js";
import { type JournalReport, loadJournal } from "./journal.js";
import { type RunCacheContents, RunLoader } from "./runs.js";

const CHANGES_PER_POLL = 500;
const PAGE = 1000;
/** How far ahead the store is read. */
export const LOOKAHEAD = 30_000;
/** The horizon moves in steps of this size, so that an idle node seldom reads. */
const HORIZON_STEP = 2000;
/** What is cached stays a little longer than a minute, so that a job which fires each minute is read only once. */
const KEEP = 90_000;

/** What the loader asks about the cache, so as not to read what is there already. */
export interface CacheContents extends RunCacheContents {
  jobs: ReadonlyMap<number, unknown>;
}

export interface PendingRequest {
  /** The id of its change row. */
  id: number;
  request: OwnerRequest;
}

export interface Polled {
  requests: PendingRequest[];
  /** The ids of the notices that have been taken in. The next batch deletes their rows. */
  consumed: number[];
  /** Lanes that have new runs which are not being read yet, from these positions on. */
  uncached: [lane: string, position: LanePosition][];
  replaced: [runId: string, times: number][];
  pausesChanged: boolean;
  overridesChanged?: boolean;
  shardsMoved: boolean;
  /** There may be more change rows. */
  more: boolean;
}

export interface LoadedPage {
  /** Includes the job of each run. */
  jobs: LoadedJob[];
  runs: OpenRunRow[];
  bounds: LaneBound[];
  /** Jobs that are cached already, and of which another trigger has come near. */
  nearJobIds: number[];
  /** What the journal says of the started runs among `runs`. */
  journal: JournalReport[];
}

function takeSome<T>(set: Set<T>, count: number): T[] {
  const taken: T[] = [];
  for (const item of set) {
    if (taken.length === count) break;
    taken.push(item);
    set.delete(item);
  }
  return taken;
}

/**
 * Reads what the cache lacks. It changes neither the cache nor the store. Whatever needs attention by the horizon is
 * found. For a trigger, either a scan comes to it or, if it was written behind the scan, its change row names it.
 */
export class Loader {
  private triggerScan = new TriggerScan();
  private readonly runs: RunLoader;
  private readonly jobsToLoad = new Set<number>();
  /** Change rows that could not be acted on, and the monotonic time at which each is tried again. */
  private readonly failed = new Map<number, number>();
  private horizon = 0;

  constructor(
    private readonly db: Database,
    private readonly cache: CacheContents,
    private readonly lookahead: number,
  ) {
    this.runs = new RunLoader(db, cache);
  }

  /** Whether `readPage` has anything to read. */
  get isBehind(): boolean {
    if (this.cache.shards.size === 0) return false;
    return this.triggerScan.isBehind(this.horizon) || this.jobsToLoad.size > 0 || this.runs.isBehind;
  }

  /** Call after gaining shards, whose rows the scans have passed over. */
  restartScans(): void {
    this.triggerScan = new TriggerScan();
    this.runs.rediscover();
  }

  /** Gives the horizon, and the time up to which the cache must keep what it has. */
  moveHorizon(now: number): { horizon: number; keepUntil: number } {
    if (now + this.lookahead >= this.horizon + HORIZON_STEP) this.horizon = now + this.lookahead;
    return { horizon: this.horizon, keepUntil: Math.max(this.horizon, now + KEEP) };
  }

  reload(jobId: number): void {
    this.jobsToLoad.add(jobId);
  }

  /**
   * For units that were set aside, and whose rows have been passed over meanwhile. Resolves to their started runs, and to
   * those that are a whole unit. Others are found by going through every lane, which takes long where there are many.
   */
  async reloadUnits(units: Unit[]): Promise<OpenRunRow[]> {
    const oneOffs = await readOpenRuns(
      this.db,
      units.filter((unit) => typeof unit === "string"),
    );
    const whole = oneOffs.filter((row) => !parseDetail(row.detail).part);
    const others = new Set(units);
    for (const { id } of whole) others.delete(id);
    if (others.size === 0) return whole;

    for (const unit of others) if (typeof unit === "number") this.reload(unit);
    this.runs.rediscover();
    const started = await readStartedRuns(this.db, [...new Set([...others].map((unit) => shardOf(jobIdOfUnit(unit))))]);
    return [...whole, ...started.filter((row) => others.has(unitOfRun(row.id)))];
  }

  /** Passes over these change rows for a while, so that they hold up no others. */
  postpone(changes: [id: number, milliseconds: number][]): void {
    for (const [id, delay] of changes) this.failed.set(id, performance.now() + delay);
  }

  async poll(node: string): Promise<Polled> {
    for (const [id, retryAt] of this.failed) if (retryAt <= performance.now()) this.failed.delete(id);
    const rows = await readChanges(this.db, node, [...this.failed.keys()], CHANGES_PER_POLL);
    const more = rows.length === CHANGES_PER_POLL;
    const polled: Polled = {
      requests: [],
      consumed: [],
      uncached: [],
      replaced: [],
      pausesChanged: false,
      shardsMoved: false,
      more,
    };
    const changedJobs: number[] = [];
    for (const { id, shard, body } of rows) {
      if (!this.cache.shards.has(shard)) {
        polled.shardsMoved = true;
        continue;
      }
      try {
        const change = JSON.parse(body) as Change;
        if (isRequest(change)) {
          polled.requests.push({ id, request: change });
          continue;
        }
        if (change.type === "jobs") changedJobs.push(...this.jobsWorthLoading(change.ids));
        for (const notice of change.type === "runs" ? change.ids : []) {
          const bound = this.runs.note(notice, this.horizon);
          if (bound) polled.uncached.push(bound);
        }
        for (const [lane, wakeAt] of change.type === "lanes" ? change.lanes : [])
          polled.uncached.push([lane, positionAt(wakeAt)]);
        for (const [runId, times] of change.type === "replaced" ? change.ids : []) polled.replaced.push([runId, times]);
        polled.pausesChanged ||= change.type === "pauses";
        polled.overridesChanged ||= change.type === "overrides";
        polled.shardsMoved ||= change.type === "shard";
      } catch {
        // What an unreadable row announced is in the tables, where the scans will find it.
        this.restartScans();
      }
      polled.consumed.push(id);
    }
    // Jobs that are due together fire in the order of loading, and in order of id they share pages in the store.
    for (const id of changedJobs.sort((a, b) => a - b)) this.jobsToLoad.add(id);
    return polled;
  }

  /** Reads one page of what is waiting, along with the jobs of `adopted`, which must not wait. */
  async readPage(adopted: OpenRunRow[]): Promise<LoadedPage> {
    const { db, cache, horizon, jobsToLoad } = this;
    const shards = [...cache.shards.keys()];
    const nearJobIds: number[] = [];
    if (jobsToLoad.size < PAGE && this.triggerScan.isBehind(horizon)) {
      for (const id of await this.triggerScan.next(db, shards, horizon, PAGE)) {
        if (cache.jobs.has(id)) nearJobIds.push(id);
        else jobsToLoad.add(id);
      }
    }
    const { rows, bounds } = await this.runs.readPage(horizon);
    // Each once: a run that ends as it is taken in would otherwise be adopted again.
    const adoptedIds = new Set(adopted.map((row) => row.id));
    const runs = [...adopted, ...rows.filter((row) => !adoptedIds.has(row.id))].filter((row) =>
      cache.shards.has(row.shard),
    );
    const parents = runs.filter((row) => row.job_name !== null).map((row) => jobIdOfRun(row.id));
    const ids = [...new Set([...takeSome(jobsToLoad, PAGE), ...parents])];
    const jobs = await loadJobs(
      db,
      ids.filter((id) => cache.shards.has(shardOf(id))),
    );
    return { jobs, runs, bounds, nearJobIds, journal: await loadJournal(db, adopted) };
  }

  private isNear(wakeAt: number | null): boolean {
    return wakeAt !== null && wakeAt <= this.horizon;
  }

  private jobsWorthLoading(changed: [id: number, wakeAt: number | null][]): number[] {
    return changed
      .filter(([id, wakeAt]) => Number.isSafeInteger(id) && (this.isNear(wakeAt) || this.cache.jobs.has(id)))
      .map(([id]) => id);
  }
}
