import sql, { empty, raw, type Sql } from "sql-template-tag";
import { runIdRange, SHARDS } from "../model/ids.js";
import { FINISHED_STATES, isFailure } from "../model/run.js";
import type { Logger } from "../runtime/logger.js";
import { Loop } from "../runtime/loop.js";
import type { Database } from "../store/database.js";
import { forgetDeletedJobs } from "../store/jobs/deleted.js";
import { slices } from "../store/session.js";
import { type Table, typeOf } from "../store/table.js";
import { DAY, HOUR } from "../time/civil.js";
import type { OpenRun } from "./firing/cache.js";
import * as tables from "../store/tables.js";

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
  isSweeper: () => boolean;
}

const DELETE_BATCH = 2000;
const BATCHES_PER_SWEEP = 10;
/** Unless history is kept only for minutes. Waking is most of what an idle node does. */
const IDLE_REST = 1000;
const REWIND_EVERY = 60_000;
const AUDIT_AGE = 400 * DAY;
const COUNTER_AGE = 31 * DAY;

/** Deletes history in small batches. It never sees an unfinished run, since those are in another table. */
export class Retention {
  private readonly grown = new Set<number>();
  /** The runs at whose end their job is trimmed. Until then they are not history, and would not be counted. */
  private readonly milestones = new WeakSet<OpenRun>();
  private readonly loop: Loop;
  private readonly stride: number;
  private readonly prunedTo = new Map<string, number>();
  private rewoundAt = -Infinity;
  private sweptAt = -Infinity;
  private forgotAt = -Infinity;

  constructor(private readonly options: RetentionOptions) {
    this.stride = Math.ceil(options.maxRunsPerJob / 2);
    this.loop = new Loop({ duty: "delete old history", logger: options.logger, pass: () => this.pass() });
  }

  /** A job is trimmed once in half its allowance of runs, each at a different point, so counting is rare and even. */
  notice(runs: OpenRun[]): void {
    for (const run of runs) {
      const { job, firedBy, finished, detail } = run;
      if (!job) continue;
      if (firedBy) {
        const { ordinal } = firedBy.row;
        const mayBeFull = ordinal * job.triggers.length * (detail?.part?.total ?? 1) >= this.options.maxRunsPerJob;
        if (mayBeFull && (ordinal + Math.floor(job.id / SHARDS)) % this.stride === 0) this.milestones.add(run);
      }
      if (finished && (this.milestones.has(run) || (detail?.origin && Math.random() * this.stride < 1)))
        this.grown.add(job.id);
    }
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async pass(): Promise<number> {
    const { maxAge, now, isSweeper } = this.options;
    for (const ids of slices([...this.grown], 20)) await this.trim(ids);
    const sweepEvery = Math.min(60_000, maxAge / 10);
    const rest = sweepEvery < 60_000 ? 250 : IDLE_REST;
    if (!isSweeper() || Math.abs(now() - this.sweptAt) < sweepEvery) return rest;
    // The clock may jump during a sweep, which has then not covered the new time.
    const began = now();
    // A result that was long in coming is stored with an old time, behind where pruning stands.
    if (Math.abs(began - this.rewoundAt) >= REWIND_EVERY) {
      this.rewoundAt = began;
      this.prunedTo.clear();
    }
    if (await this.sweep(began)) return 10;
    this.sweptAt = began;
    return rest;
  }

  /** Keeps each job's latest runs, and as many failures again from before those. */
  private async trim(jobIds: number[]): Promise<void> {
    const { db, maxRunsPerJob } = this.options;
    const limit = 2 * maxRunsPerJob + DELETE_BATCH;
    const doomed: string[] = [];
    const horizons: { job_id: number; state: null; pruned_before: number }[] = [];
    const edges = await db.allAmong<{ id: number }>(
      "bigint",
      jobIds,
      (among) => sql`SELECT DISTINCT upstream_id AS id FROM {dependencies} WHERE upstream_id ${among}`,
    );
    for (const id of jobIds) {
      // A dependent job may still be waiting for a slower upstream, and will then need this one's run.
      const settled = edges.some((edge) => edge.id === id) ? sql`AND finished_at < ${this.options.now() - DAY}` : empty;
      this.grown.delete(id);
      const [low, high] = runIdRange(id);
      const old = await db.all<{ id: string; state: string; scheduled_at: number }>(sql`SELECT id, state, scheduled_at
        FROM {runs} WHERE id > ${low} AND id < ${high} ${settled} ORDER BY id DESC LIMIT ${limit} OFFSET ${maxRunsPerJob}`);
      let failures = 0;
      const spare = old.filter((row) => !isFailure(row.state) || ++failures > maxRunsPerJob);
      if (spare.length === 0) continue;
      for (const row of spare) doomed.push(row.id);
      horizons.push({ job_id: id, state: null, pruned_before: spare[0]!.scheduled_at + 1 });
      if (old.length === limit) this.grown.add(id);
    }
    // The horizon first, so that a gap in history is never taken for a fact.
    await db.insert(tables.jobStates, horizons, { greatest: ["pruned_before"] });
    for (const ids of slices(doomed, DELETE_BATCH)) await db.delete(tables.runs, ids);
  }

  /**
   * Deletes one batch as a range of the index, which costs a quarter of doing it by ids. Returns true if there is more.
   * It goes on from where it stopped: PostgreSQL keeps the entries of deleted rows until its next vacuum.
   */
  private async pruneRuns(state: string, horizon: number): Promise<boolean> {
    const { db } = this.options;
    const from = sql`state = ${state} AND finished_at >= ${this.prunedTo.get(state) ?? Number.MIN_SAFE_INTEGER}`;
    const timeAt = async (offset: number): Promise<number | undefined> =>
      (
        await db.one<{ finished_at: number }>(sql`SELECT finished_at FROM {runs}
        WHERE ${from} AND finished_at < ${horizon} ORDER BY finished_at LIMIT 1 OFFSET ${offset}`)
      )?.finished_at;
    if ((await timeAt(0)) === undefined) return false;
    const last = await timeAt(DELETE_BATCH);
    const until = last === undefined ? horizon : last + 1;
    await db.insert(tables.settings, [{ name: "pruned-before", amount: horizon, content: null }], {
      greatest: ["amount"],
    });
    await db.run(sql`DELETE FROM {runs} WHERE ${from} AND finished_at < ${until}`);
    this.prunedTo.set(state, until);
    return last !== undefined;
  }

  /** Returns true if there is more to delete. */
  private async sweep(now: number): Promise<boolean> {
    const { db, maxAge, failureMaxAge } = this.options;
    let more = false;
    const prune = async (table: Table, where: Sql): Promise<void> => {
      const rows = await db.all<{ id: string | number }>(
        sql`SELECT ${raw(table.key[0]!)} AS id FROM ${raw(`{${table.name}}`)} WHERE ${where} LIMIT ${DELETE_BATCH}`,
      );
      if (rows.length === 0) return;
      // The test is made again: a key or a row may have been put to new use since.
      const among = db.dialect.among(typeOf(table.columns[table.key[0]!]!), [...new Set(rows.map((row) => row.id))]);
      await db.run(sql`${raw(`${db.dialect.deleteFrom(table.name)} WHERE ${table.key[0]}`)} ${among} AND ${where}`);
      more ||= rows.length === DELETE_BATCH;
    };

    for (const state of FINISHED_STATES) {
      const horizon = now - (isFailure(state) ? failureMaxAge : maxAge);
      for (let i = 0; i < BATCHES_PER_SWEEP && (await this.pruneRuns(state, horizon));)
        more ||= ++i === BATCHES_PER_SWEEP;
    }
    const oldest = now - Math.max(maxAge, failureMaxAge);
    await prune(tables.runKeys, sql`expires_at <= ${now}`);
    await prune(tables.jobVersions, sql`until_at < ${oldest}`);
    await prune(tables.uptimes, sql`until_at < ${oldest}`);
    await prune(tables.backfills, sql`finished_at < ${oldest}`);
    await prune(tables.backfillPages, sql`made_at < ${now - DAY} AND backfill_id NOT IN (SELECT id FROM {backfills})`);
    await prune(tables.counters, sql`minute_at < ${now - COUNTER_AGE}`);
    await prune(tables.audit, sql`made_at < ${now - AUDIT_AGE}`);
    await prune(tables.mail, sql`recipient NOT IN (SELECT id FROM {nodes}) AND sender NOT IN (SELECT id FROM {nodes})`);
    await prune(tables.executors, sql`linked_at < ${oldest} AND linked_at < (SELECT MIN(started_at) FROM {nodes})`);
    // No index finds deleted jobs, so they are looked for seldom, and after their runs have gone.
    if (more || Math.abs(now - this.forgotAt) < HOUR) return more;
    if (await forgetDeletedJobs(db, oldest, DELETE_BATCH)) return true;
    this.forgotAt = now;
    return false;
  }
}
