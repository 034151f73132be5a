import sql, { empty } from "sql-template-tag";
import { isRunId, SHARDS } from "../../model/ids.js";
import type { Change, Errand } from "../../store/changes.js";
import { readPausedGroups } from "../../store/jobs/paused-groups.js";
import type { Session } from "../../store/session.js";
import type { OpenRunRow } from "../../store/tables.js";
import { load, readOpenRuns } from "./load.js";
import { Scan } from "./scan.js";
import type { Term } from "./term.js";

const CHANGES_PER_POLL = 500;
const RETRY_FAILED_AFTER = 30_000;
const PAGE = 1000;
/** How far ahead the store is read, and in what strides. */
export const LOOKAHEAD = 30_000;
const STRIDE = 2000;
/** What is cached stays a little longer than a minute, so that the commonest schedule is read only once. */
const KEEP = 90_000;

export interface Polled {
  errands: { id: number; errand: Errand }[];
  shardsMoved: boolean;
  /** There may be more change rows. */
  more: boolean;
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
 * Keeps the cache filled. Whatever wakes by the horizon reaches it in one of two ways: the scan finds it, or, if it
 * was written behind the scan, its change row names it.
 */
export class Intake {
  private readonly triggers = new Scan<number>("triggers", "job_id", `job_id % ${SHARDS}`, Number.MIN_SAFE_INTEGER);
  private readonly runs = new Scan<string>("open_runs", "id", "shard", 0);
  private readonly runsToLoad = new Set<string>();
  /** Change rows that could not be acted on, and when each is tried again. */
  private readonly failed = new Map<number, number>();
  private horizon = 0;

  constructor(
    private readonly term: Term,
    private readonly db: Session,
    private readonly lookahead: number,
  ) {}

  get isBehind(): boolean {
    if (this.term.cache.shards.size === 0) return false;
    const scanning = this.triggers.isBehind(this.horizon) || this.runs.isBehind(this.horizon);
    return scanning || this.term.jobsToLoad.size > 0 || this.runsToLoad.size > 0;
  }

  /** After gaining shards, whose rows the scans have passed over. */
  async restart(): Promise<void> {
    this.triggers.restart();
    this.runs.restart();
    await this.readPauses();
  }

  moveHorizon(now: number): void {
    if (now + this.lookahead >= this.horizon + STRIDE) this.horizon = now + this.lookahead;
    this.term.cache.keepUntil = Math.max(this.term.cache.keepUntil, this.horizon, now + KEEP);
  }

  /** Passes over these change rows for a while, so that they hold up no others. */
  setAside(ids: number[]): void {
    for (const id of ids) this.failed.set(id, this.term.now + RETRY_FAILED_AFTER);
  }

  /** Rows are consumed by deleting them, never by remembering an id: ids are not given out in order of commit. */
  async poll(node: string): Promise<Polled> {
    const { cache, batch, jobsToLoad } = this.term;
    for (const [id, retryAt] of this.failed) if (retryAt <= this.term.now) this.failed.delete(id);
    const sound =
      this.failed.size > 0 ? sql`AND NOT (id ${this.db.dialect.among("bigint", [...this.failed.keys()])})` : empty;
    const rows = await this.db.all<{
      id: number;
      shard: number;
      body: string;
    }>(sql`SELECT id, shard, body FROM {changes}
      WHERE shard IN (SELECT id FROM {shards} WHERE owner = ${node}) ${sound} ORDER BY id LIMIT ${CHANGES_PER_POLL}`);
    const polled: Polled = { errands: [], shardsMoved: false, more: rows.length === CHANGES_PER_POLL };
    const near = (wakeAt: number | null): boolean => wakeAt !== null && wakeAt <= this.horizon;
    const changedJobs: number[] = [];
    let pausesChanged = false;
    for (const { id, shard, body } of rows) {
      if (!cache.shards.has(shard)) {
        polled.shardsMoved = true;
        continue;
      }
      try {
        const change = JSON.parse(body) as Change;
        if (
          change.type === "enqueue" ||
          change.type === "put" ||
          change.type === "upstream" ||
          change.type === "backfill"
        ) {
          polled.errands.push({ id, errand: change });
          continue;
        }
        if (change.type === "jobs")
          for (const [job, at] of change.ids)
            if (Number.isSafeInteger(job) && (near(at) || cache.jobs.has(job))) changedJobs.push(job);
        if (change.type === "runs")
          for (const [run, at] of change.ids)
            if (near(at) && typeof run === "string" && isRunId(run)) this.runsToLoad.add(run);
        pausesChanged ||= change.type === "pauses";
        polled.shardsMoved ||= change.type === "shard";
      } catch {
        // What an unreadable row announced is in the tables, where the scans will find it.
        this.triggers.restart();
        this.runs.restart();
      }
      batch.consumed.push(id);
    }
    // Jobs that are due together fire in the order of loading, and in order of id they share pages in the store.
    for (const job of changedJobs.sort((a, b) => a - b)) jobsToLoad.add(job);
    if (pausesChanged) await this.readPauses();
    return polled;
  }

  /** Loads one page of what is waiting, along with runs that must not wait. */
  async loadSome(urgent: OpenRunRow[]): Promise<void> {
    const { term, db, horizon, runsToLoad } = this;
    const { cache, jobsToLoad } = term;
    const shards = [...cache.shards.keys()];
    if (jobsToLoad.size < PAGE && this.triggers.isBehind(horizon)) {
      for (const id of await this.triggers.next(db, shards, horizon, PAGE)) {
        const cached = cache.jobs.get(id);
        if (!cached) jobsToLoad.add(id);
        for (const trigger of cached?.triggers ?? []) if (!trigger.ticket && !trigger.unparked) term.arm(trigger);
      }
    }
    if (runsToLoad.size < PAGE && this.runs.isBehind(horizon)) {
      for (const id of await this.runs.next(db, shards, horizon, PAGE)) if (!cache.runs.get(id)) runsToLoad.add(id);
    }
    const rows = await readOpenRuns(db, takeSome(runsToLoad, 2 * PAGE));
    await load(term, db, takeSome(jobsToLoad, 2 * PAGE), [...urgent, ...rows]);
  }

  private async readPauses(): Promise<void> {
    const { term } = this;
    term.cache.pausedGroups = await readPausedGroups(this.db);
    for (const ticket of term.paused.splice(0)) term.queue.reconsider(ticket);
  }
}
