/** Writes a batch: a handful of statements, however many fires and results it has. */
import sql from "sql-template-tag";
import { writeNotes } from "../../alerts/notes.js";
import { noteLateResults } from "../../alerts/witness.js";
import { CarillonError } from "../../model/errors.js";
import { isFailure } from "../../model/run.js";
import type { Signal } from "../../store/changes.js";
import { holdLease, type Lease } from "../../store/cluster/leases.js";
import type { Database } from "../../store/database.js";
import { readTriggers } from "../../store/jobs/triggers.js";
import { attachLate, parseDetail } from "../../store/runs/record.js";
import type { Session } from "../../store/session.js";
import {
  changes,
  type CounterRow,
  counters,
  type FinishedRunRow,
  jobStates,
  openRuns,
  runKeys,
  runs,
  triggers,
} from "../../store/tables.js";
import { MINUTE } from "../../time/civil.js";
import { reportEnded } from "./backfill.js";
import type { Batch, LateResult } from "./batch.js";
import type { CachedTrigger, OpenRun } from "./cache.js";
import { signalDependents, signalEnded } from "./dependents.js";

export interface Committed {
  /** Triggers that someone changed first. Their fires were not written, and did not happen. */
  losers: Set<CachedTrigger>;
  /** False if the triggers that seemed broken had only been read in the middle of an edit. */
  judged: boolean;
  /** Runs that were cancelled just before they were started, and must not be sent. */
  cancelled: string[];
}

const RUN_PROGRESS = [
  "pool",
  "task",
  "state",
  "started_at",
  "attempt",
  "executor",
  "fence",
  "detail",
  "log",
  "wake_at",
] as const;

/** The compare-and-set that makes each instant fire once. Resolves to whether every trigger was as expected. */
async function advanceTriggers(tx: Session, fired: CachedTrigger[]): Promise<boolean> {
  const rows = fired.map((trigger) => trigger.row);
  const restarted = rows.filter((row) => row.restart);
  const [moved] = await Promise.all([
    tx.update(triggers, rows, { set: ["ordinal", "next_at", "last_at", "wake_at"], expect: ["version", "ordinal"] }),
    tx.update(triggers, restarted, { set: ["restart"], expect: ["version", "ordinal"] }),
  ]);
  return moved === rows.length;
}

/** Only the owner raises an ordinal, so a trigger that has the new one was advanced by this transaction. */
async function findLosers(tx: Session, fired: CachedTrigger[]): Promise<Set<CachedTrigger>> {
  const stored = await readTriggers(tx, [...new Set(fired.map(({ row }) => row.job_id))]);
  const won = ({ row }: CachedTrigger): boolean =>
    stored.get(row.job_id)?.some((now) => now.number === row.number && now.ordinal === row.ordinal) ?? false;
  return new Set(fired.filter((trigger) => !won(trigger)));
}

function countRuns(finished: OpenRun[], node: string, now: number): CounterRow[] {
  const byPool = new Map<string, CounterRow>();
  for (const { row, detail, dueAt } of finished) {
    let sums = byPool.get(row.pool);
    if (!sums) {
      const zeros = {
        succeeded: 0,
        failed: 0,
        missed: 0,
        started: 0,
        lateness_sum: 0,
        lateness_max: 0,
        duration_sum: 0,
      };
      byPool.set(row.pool, (sums = { minute_at: now - (now % MINUTE), node, pool: row.pool, ...zeros }));
    }
    if (row.state === "succeeded") sums.succeeded++;
    else if (isFailure(row.state)) sums.failed++;
    else if (row.state !== "cancelled") sums.missed++;
    sums.missed += detail?.missed ?? 0;
    if (row.started_at === null) continue;
    const lateness = Math.max(0, row.started_at - dueAt);
    sums.started++;
    sums.lateness_sum += lateness;
    sums.lateness_max = Math.max(sums.lateness_max, lateness);
    sums.duration_sum += row.finished_at - row.started_at;
  }
  // In one order, as two batches may be adding to them at once.
  return [...byPool.values()].sort((a, b) => (a.pool < b.pool ? -1 : 1));
}

function recordFinished(tx: Session, finished: OpenRun[], node: string, now: number): Promise<unknown> {
  const stored = finished.filter((run) => run.stored).map((run) => run.row.id);
  const rows = finished.map((run) => run.row);
  const keys = finished
    .filter((run) => run.detail?.key)
    .map(({ row, detail }) => ({
      hash: detail!.key!.hash,
      run_id: row.id,
      expires_at: row.finished_at + detail!.key!.ttl,
    }));
  const signals = finished
    .filter((run) => run.job?.dependents)
    .flatMap(({ job, row }) => job!.dependents!.map((id): Signal => [id, row.scheduled_at]));
  return Promise.all([
    tx.delete(openRuns, stored),
    tx.insert(runs, rows),
    tx.insert(counters, countRuns(finished, node, now), {
      add: ["succeeded", "failed", "missed", "started", "lateness_sum", "duration_sum"],
      greatest: ["lateness_max"],
    }),
    tx.update(runKeys, keys, { set: ["expires_at"], expect: ["run_id"] }),
    signalDependents(tx, signals),
    reportEnded(tx, finished),
  ]);
}

async function recordLate(tx: Session, late: LateResult[]): Promise<void> {
  const { byPrimaryKey, forUpdate } = tx.dialect;
  const rows = await tx.allAmong<FinishedRunRow>(
    "id",
    late.map(({ result }) => result.id),
    (among) => sql`SELECT * FROM {runs} t ${byPrimaryKey} WHERE id ${among} AND detail IS NOT NULL ${forUpdate}`,
  );
  const byId = new Map(rows.map((row) => [row.id, row]));
  const mended = new Set<FinishedRunRow>();
  for (const { result, endedAt } of late) {
    const row = byId.get(result.id);
    const detail = parseDetail(row?.detail ?? null);
    if (!row || !attachLate(row, detail, result, endedAt)) continue;
    row.detail = JSON.stringify(detail);
    mended.add(row);
  }
  await tx.update(runs, [...mended], { set: ["state", "started_at", "finished_at", "detail", "log"] });
  await noteLateResults(tx, [...mended]);
  await signalEnded(tx, [...mended]);
}

interface SortedRuns {
  created: OpenRun["row"][];
  changed: OpenRun["row"][];
  finished: OpenRun[];
  /** The ids of those whose trigger lost. */
  undone: Set<string | null>;
}

function sortRuns(all: OpenRun[], losers: Committed["losers"]): SortedRuns {
  const sorted: SortedRuns = { created: [], changed: [], finished: [], undone: new Set() };
  for (const run of all) {
    if (losers.size > 0 && losers.has(run.firedBy!)) {
      sorted.undone.add(run.row.id);
      continue;
    }
    if (run.detail) run.row.detail = JSON.stringify(run.detail);
    if (run.finished) sorted.finished.push(run);
    else (run.stored ? sorted.changed : sorted.created).push(run.row);
  }
  return sorted;
}

/** All of a batch but its triggers' fires, leaving out the runs of those that lost. */
async function writeRuns(
  tx: Session,
  batch: Batch,
  losers: Committed["losers"],
  node: string,
  now: number,
): Promise<Committed> {
  const { created, changed, finished, undone } = sortRuns(batch.runs, losers);
  const notes = batch.notes.filter((note) => note.type !== "trouble" || !undone.has(note.runId));
  const wasPending = batch.started.filter((run) => run.stored).map((run) => run.row.id);
  const judgements = batch.judged.map(({ row }) => row);
  const states = [...batch.savedStates].map((job) => ({
    job_id: job.id,
    state: JSON.stringify(job.state),
    pruned_before: null,
  }));

  const [judged, , , flagged] = await Promise.all([
    tx.update(triggers, judgements, { set: ["error"], expect: ["version"] }),
    tx.insert(openRuns, created),
    // An upsert always goes by the key. An update's plan would rest on this table's ever-stale statistics.
    tx.insert(openRuns, changed, { replace: RUN_PROGRESS }),
    tx.allAmong<{ id: string }>(
      "id",
      wasPending,
      (among) => sql`SELECT id FROM {open_runs} WHERE id ${among} AND cancelled = 1`,
    ),
    recordFinished(tx, finished, node, now),
    tx.insert(jobStates, states, { replace: ["state"] }),
    tx.delete(changes, batch.consumed),
    writeNotes(tx, notes),
    tx.update(triggers, batch.parked, { set: ["wake_at"], expect: ["version", "ordinal"] }),
  ]);
  if (batch.late.length > 0) await recordLate(tx, batch.late);
  return { losers, judged: judged > 0, cancelled: flagged.map((row) => row.id) };
}

const OUTRACED = new CarillonError("conflict", "a trigger was changed under its fire");

/**
 * The first try sends every statement without waiting, as if no trigger had been changed meanwhile. If one has, it is
 * rolled back, and the second finds out which before it writes the runs. Neither changes anything in memory that matters.
 */
export async function commitBatch(db: Database, batch: Batch, lease: Lease, now: number): Promise<Committed> {
  const rearmed = batch.rearmed.map(({ row }) => row);
  const advance = async (tx: Session): Promise<boolean> => {
    const [, , allAdvanced] = await Promise.all([
      holdLease(tx, lease),
      // Whatever else has changed meanwhile, a `delay` trigger must get its next time.
      tx.update(triggers, rearmed, { set: ["next_at", "wake_at"], expect: ["ordinal"] }),
      advanceTriggers(tx, batch.fired),
    ]);
    return allAdvanced;
  };
  const hopefully = async (tx: Session): Promise<Committed> => {
    // Checked as soon as it is known: a loser's run may go on to collide with the record that its edit wrote.
    const check = advance(tx).then((allAdvanced) => allAdvanced || Promise.reject(OUTRACED));
    const writing = writeRuns(tx, batch, new Set(), lease.node, now);
    writing.catch(() => {});
    await check;
    return writing;
  };
  try {
    return await db.transaction(hopefully, { ready: true });
  } catch (error) {
    if (error !== OUTRACED) throw error;
    return db.transaction(async (tx) => {
      await advance(tx);
      return writeRuns(tx, batch, await findLosers(tx, batch.fired), lease.node, now);
    });
  }
}
