import { SHARDS } from "../model/ids.js";
import { FINISHED_STATES, type FinishedState, isFailure } from "../model/run.js";
import { isFinished } from "../runs/lifecycle.js";
import type { Logger } from "../runtime/logger.js";
import { Loop } from "../runtime/loop.js";
import { performance } from "../runtime/timers.js";
import { readSignalIds } from "../store/changes.js";
import type { Database } from "../store/database.js";
import { forgetDeletedJobs } from "../store/jobs/deleted.js";
import { readDependents } from "../store/jobs/dependencies.js";
import {
  DELETE_BATCH,
  deleteExpiredRows,
  deleteOldRuns,
  type OldRun,
  deleteRunsByAge,
  raiseJobHorizons,
  readOldRuns,
} from "../store/retention.js";
import { deleteJournalBefore } from "../store/runs/journal.js";
import { slices } from "../store/session.js";
import { DAY, HOUR } from "../time/civil.js";
import type { CachedRun } from "./firing/cache/run.js";

/** Ages are in milliseconds. */
export interface RetentionPolicy {
  maxAge: number;
  failureMaxAge: number;
  maxRunsPerJob: number;
}

export interface RetentionOptions extends RetentionPolicy {
  db: Database;
  logger: Logger;
  now: () => number;
  /** One node is enough for the work that goes by age. */
  isCoordinator: () => boolean;
  /** Since when this node has fired without a break. */
  leasedSince: () => number;
}

const BATCHES_PER_SWEEP = 10;
const JOBS_PER_TRIM = 20;
/** Sweeps come this often, or ten times within `maxAge` if that is more often. */
const SWEEP_EVERY = 60_000;
/** Waking is most of what an idle node does, so it rests longer unless history is kept only for minutes. */
const LONG_REST = 1000;
const SHORT_REST = 250;
const REST_BETWEEN_BATCHES = 10;
/** A signal that cannot be acted on must not keep history for ever. */
const LONGEST_WAIT_FOR_SIGNALS = 60_000;
/** By then the shards of a node that has failed are adopted, and what it left in the journal has been read. */
const JOURNAL_AGE = 120_000;
const AUDIT_AGE = 400 * DAY;
const COUNTER_AGE = 31 * DAY;

/** Deletes history in small batches. It never sees an unfinished run, since those are in another table. */
export class Retention {
  private readonly jobsToTrim = new Set<number>();
  /** The runs at whose end their job is trimmed. Until then they are not history, and would not be counted. */
  private readonly trimAfter = new WeakSet<CachedRun>();
  private readonly loop: Loop;
  private readonly runsBetweenTrims: number;
  /** Deleting goes on from where it stopped, because PostgreSQL keeps the entries of deleted rows until its next vacuum. */
  private readonly deletedUntil = new Map<FinishedState, number>();
  private rewoundAt = -Infinity;
  private sweptAt = -Infinity;
  private forgotJobsAt = -Infinity;
  /** In monotonic time; 0 once the wait is over. */
  private awaitsSignalsUntil = performance.now() + LONGEST_WAIT_FOR_SIGNALS;
  private newestSignalAtStart: number | undefined;

  constructor(private readonly options: RetentionOptions) {
    this.runsBetweenTrims = Math.ceil(options.maxRunsPerJob / 2);
    this.loop = new Loop({ duty: "delete old history", logger: options.logger, pass: () => this.pass() });
  }

  /** Picks the jobs to trim. Each is picked once in half its allowance of runs, and at a point of its own, to spread the work. */
  notice(runs: CachedRun[]): void {
    const { runsBetweenTrims: period } = this;
    for (const run of runs) {
      const { job, firedBy, detail } = run;
      if (!job) continue;
      if (firedBy) {
        const { ordinal } = firedBy.row;
        const mayBeFull = ordinal * job.triggers.length * (detail?.part?.total ?? 1) >= this.options.maxRunsPerJob;
        if (mayBeFull && (ordinal + Math.floor(job.id / SHARDS)) % period === 0) this.trimAfter.add(run);
      }
      // A run that no trigger fired has no ordinal, so chance picks it as often.
      if (isFinished(run) && (this.trimAfter.has(run) || (detail?.origin && Math.random() * period < 1)))
        this.jobsToTrim.add(job.id);
    }
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async pass(): Promise<number> {
    const { maxAge, now, isCoordinator } = this.options;
    for (const ids of slices([...this.jobsToTrim], JOBS_PER_TRIM)) await this.trim(ids);
    const sweepEvery = Math.min(SWEEP_EVERY, maxAge / 10);
    const rest = sweepEvery < SWEEP_EVERY ? SHORT_REST : LONG_REST;
    if (!isCoordinator() || Math.abs(now() - this.sweptAt) < sweepEvery) return rest;
    if (await this.awaitsSignals()) return SHORT_REST;
    // The clock may jump during a sweep, which has then not covered the new time.
    const began = now();
    // A result that was long in coming is stored with an old time, behind where deleting stands.
    if (Math.abs(began - this.rewoundAt) >= SWEEP_EVERY) {
      this.rewoundAt = began;
      this.deletedUntil.clear();
    }
    if (await this.sweep(began)) return REST_BETWEEN_BATCHES;
    this.sweptAt = began;
    return rest;
  }

  /** After a downtime of more than `maxAge`, a dependent may have yet to hear of a run that is now old enough to delete. */
  private async awaitsSignals(): Promise<boolean> {
    if (performance.now() > this.awaitsSignalsUntil) return false;
    const { oldest, newest } = await readSignalIds(this.options.db);
    this.newestSignalAtStart ??= newest ?? 0;
    if (oldest === null || oldest > this.newestSignalAtStart) this.awaitsSignalsUntil = 0;
    return this.awaitsSignalsUntil > 0;
  }

  /** Keeps each job's latest runs, and as many failures again from before those. */
  private async trim(jobIds: number[]): Promise<void> {
    const { db, maxRunsPerJob, now } = this.options;
    const limit = 2 * maxRunsPerJob + DELETE_BATCH;
    const unwanted: OldRun[] = [];
    const horizons: [number, number][] = [];
    const dependents = await readDependents(db, jobIds);
    for (const id of jobIds) {
      this.jobsToTrim.delete(id);
      // The owner of a dependent job may be behind, and has yet to read how this one's runs ended.
      const finishedBefore = dependents.has(id) ? now() - DAY : undefined;
      const old = await readOldRuns(db, id, { skip: maxRunsPerJob, limit, finishedBefore });
      let failures = 0;
      const spare = old.filter((row) => !isFailure(row.state) || ++failures > maxRunsPerJob);
      if (spare.length === 0) continue;
      for (const row of spare) unwanted.push(row);
      horizons.push([id, spare[0]!.scheduled_at + 1]);
      if (old.length === limit) this.jobsToTrim.add(id);
    }
    // The horizon first, so that a gap in history is never taken for a fact.
    await raiseJobHorizons(db, horizons);
    await deleteOldRuns(db, unwanted);
  }

  /** Returns true if there is more to delete. */
  private async sweepRuns(state: FinishedState, horizon: number): Promise<boolean> {
    for (let batches = 0; batches < BATCHES_PER_SWEEP; batches++) {
      const from = this.deletedUntil.get(state) ?? Number.MIN_SAFE_INTEGER;
      const until = await deleteRunsByAge(this.options.db, state, from, horizon);
      if (until === undefined) return false;
      this.deletedUntil.set(state, until);
      if (until === horizon) return false;
    }
    return true;
  }

  /** Returns true if there is more to delete. */
  private async sweep(now: number): Promise<boolean> {
    const { db, maxAge, failureMaxAge } = this.options;
    let more = false;
    for (const state of FINISHED_STATES) {
      if (await this.sweepRuns(state, now - (isFailure(state) ? failureMaxAge : maxAge))) more = true;
    }
    if (now - this.options.leasedSince() > JOURNAL_AGE) await deleteJournalBefore(db, now - JOURNAL_AGE);
    const history = now - Math.max(maxAge, failureMaxAge);
    const cutoffs = { now, history, counters: now - COUNTER_AGE, audit: now - AUDIT_AGE, orphanPages: now - DAY };
    if (await deleteExpiredRows(db, cutoffs)) more = true;
    // No index finds deleted jobs, so they are looked for seldom, and after their runs have gone.
    if (more || Math.abs(now - this.forgotJobsAt) < HOUR) return more;
    if (await forgetDeletedJobs(db, history, DELETE_BATCH)) return true;
    this.forgotJobsAt = now;
    return false;
  }
}
