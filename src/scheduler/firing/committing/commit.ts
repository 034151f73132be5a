/** Writes a batch: a handful of statements, however many fires and results it has. It changes nothing in the cache. */
import { CarillonError } from "../../../model/errors.js";
import { uniqueRunId } from "../../../model/ids.js";
import { applyLateResult, createRun, finishRun, recordOf, type RunRecord } from "../../../runs/lifecycle.js";
import { type RunRecorder, saveRuns } from "../../../runs/save.js";
import { deleteChanges } from "../../../store/changes.js";
import { holdLease, type Lease, reserveFences } from "../../../store/cluster/leases.js";
import type { Database } from "../../../store/database.js";
import {
  advanceTriggers,
  moveTriggerWakes,
  readJobsToFire,
  rearmTriggers,
  saveExcuses,
  setTriggerErrors,
} from "../../../store/jobs/firing.js";
import { saveJobStates } from "../../../store/jobs/states.js";
import { readTriggers } from "../../../store/jobs/triggers.js";
import { lockCorrectableRuns } from "../../../store/runs/history.js";
import { appendToJournal, deleteFromJournal } from "../../../store/runs/journal.js";
import { readOpenRuns } from "../../../store/runs/open.js";
import type { Session } from "../../../store/session.js";
import type { CachedTrigger } from "../cache/job.js";
import type { CachedRun } from "../cache/run.js";
import { type Batch, type LateResult, type LateState, lateStateCounts } from "../planning/batch.js";
import type { CommitOutcome } from "../planning/planner.js";
import { writeLimits } from "./limits.js";
import { requireUpToDate } from "./outdated.js";

export interface CommitOptions {
  lease: Lease;
  recorder: RunRecorder;
  now: number;
}

/** Only the owner raises an ordinal, so a trigger that has the new one was advanced by this transaction. */
async function findLosers(tx: Session, fired: CachedTrigger[]): Promise<Set<CachedTrigger>> {
  const stored = await readTriggers(tx, [...new Set(fired.map(({ row }) => row.job_id))]);
  const won = ({ row }: CachedTrigger): boolean =>
    stored.get(row.job_id)?.some((now) => now.number === row.number && now.ordinal === row.ordinal) ?? false;
  return new Set(fired.filter((trigger) => !won(trigger)));
}

async function saveLateResults(tx: Session, late: LateResult[], { recorder, now }: CommitOptions): Promise<void> {
  const ids = late.map(({ result }) => result.id);
  // History first, so that a run which a retry by hand is moving out of it is found among the open ones.
  const rows = [...(await lockCorrectableRuns(tx, ids)), ...(await readOpenRuns(tx, ids))];
  const byId = new Map(rows.map((row) => [row.id, recordOf(row)]));
  const corrected = new Set<RunRecord>();
  for (const { result, endedAt } of late) {
    const run = byId.get(result.id);
    if (run && applyLateResult(run, result, endedAt)) corrected.add(run);
  }
  await saveRuns(tx, [...corrected], recorder, now);
}

async function saveLateStates(tx: Session, states: LateState[]): Promise<void> {
  const latest = new Map(states.toSorted((a, b) => a.fence - b.fence).map((each) => [each.jobId, each]));
  const jobs = await readJobsToFire(tx, [...latest.keys()]);
  const outdated = jobs.filter(
    ({ id, definition, state_fence: fence, created_at: createdAt }) =>
      definition && lateStateCounts(latest.get(id)!, { stateFence: fence ?? 0, createdAt }),
  );
  await saveJobStates(
    tx,
    outdated.map((job) => latest.get(job.id)!),
  );
}

/** Locks the lease and writes the fires. Resolves to whether every trigger was as expected. */
async function writeFires(tx: Session, batch: Batch, lease: Lease): Promise<boolean> {
  const [, , allAdvanced] = await Promise.all([
    holdLease(tx, lease),
    rearmTriggers(
      tx,
      batch.rearmed.map(({ row }) => row),
    ),
    advanceTriggers(
      tx,
      batch.fired.map(({ row }) => row),
    ),
  ]);
  return allAdvanced;
}

/** Writes the rest of a batch, leaving out the runs of the triggers that lost, and the starts that a limit refuses. */
async function writeRest(
  tx: Session,
  batch: Batch,
  losers: Set<CachedTrigger>,
  options: CommitOptions,
): Promise<CommitOutcome> {
  // Before the runs, so that all of this node's transactions lock buckets before its counters.
  const limits = batch.limits && (await writeLimits(tx, batch.limits, options.now));
  const isWritten = (run: CachedRun): boolean => !losers.has(run.firedBy!) && !limits?.refused.has(run);
  const runs = losers.size > 0 || limits ? batch.runs.filter(isWritten) : batch.runs;
  // Triggers, then saved states, then runs: an edit locks a job's rows in that order too, so the two cannot deadlock.
  const [errorsSaved] = await Promise.all([
    setTriggerErrors(
      tx,
      batch.errorsChanged.map(({ row }) => row),
    ),
    saveExcuses(
      tx,
      [...batch.excused].map(({ row }) => row),
    ),
    moveTriggerWakes(tx, batch.wakesMoved),
    saveJobStates(
      tx,
      [...batch.savedStates].map(({ id, state, stateFence }) => ({ jobId: id, state, fence: stateFence })),
    ),
    saveRuns(tx, runs, options.recorder, options.now),
    requireUpToDate(tx, runs, batch.started.filter(isWritten)),
    reserveFences(
      tx,
      [...batch.fenceLimits].map(([{ id, epoch }, limit]) => ({ id, epoch, fence_limit: limit })),
    ),
    appendToJournal(tx, batch.journalRows),
    deleteFromJournal(tx, batch.spentJournalRows),
    deleteChanges(tx, batch.consumed),
  ]);
  if (batch.late.length > 0) await saveLateResults(tx, batch.late, options);
  if (batch.lateStates.length > 0) await saveLateStates(tx, batch.lateStates);
  return { losers, errorsSaved: errorsSaved > 0, limits };
}

async function writeStepByStep(tx: Session, batch: Batch, options: CommitOptions): Promise<CommitOutcome> {
  await writeFires(tx, batch, options.lease);
  return writeRest(tx, batch, await findLosers(tx, batch.fired), options);
}

const TRIGGER_CHANGED = new CarillonError("conflict", "a trigger was changed under its fire");

/**
 * The first try sends every statement without waiting, as if no trigger had been changed meanwhile. If one has, it is
 * rolled back, and the second try finds out which before it writes the runs.
 */
export async function commitBatch(db: Database, batch: Batch, options: CommitOptions): Promise<CommitOutcome> {
  const { lease } = options;
  const writeAllAtOnce = async (tx: Session): Promise<CommitOutcome> => {
    const fires = writeFires(tx, batch, lease);
    const rest = writeRest(tx, batch, new Set(), options);
    // The fires are checked first: the run of a trigger that lost may collide with the record that the edit wrote.
    rest.catch(() => {});
    if (!(await fires)) throw TRIGGER_CHANGED;
    return rest;
  };
  try {
    return await db.transaction(writeAllAtOnce, { ready: true, patient: false });
  } catch (error) {
    if (error !== TRIGGER_CHANGED) throw error;
    return db.transaction((tx) => writeStepByStep(tx, batch, options), { patient: false });
  }
}

/** Rejects if the database would refuse the batch. Nothing is kept. */
export function rehearseBatch(db: Database, batch: Batch, options: CommitOptions): Promise<void> {
  return db.rehearse((tx) => writeStepByStep(tx, batch, options));
}

/**
 * Rejects if the fault is the lease's or the store's as a whole, and so no job's. It writes what `batch` has for no job in
 * particular, a trigger that does not exist, and two runs with nothing unusual in them. Nothing is kept.
 */
export function rehearsePlainBatch(db: Database, batch: Batch, options: CommitOptions): Promise<void> {
  const { recorder, now } = options;
  const subject = { job_group: "default", job_name: null, trigger_name: null, pool: "default", task: "rehearsal" };
  const [open, ended] = [0, 1].map(() => createRun(uniqueRunId(0, now), subject, now));
  finishRun(ended!, { state: "succeeded", at: now });
  const triggers = batch.fired.slice(0, 1).map(({ row }) => ({ ...row, job_id: -1 }));
  const common = batch.part(() => false);
  return db.rehearse(async (tx) => {
    await writeStepByStep(tx, common, options);
    await advanceTriggers(tx, triggers);
    await saveRuns(tx, [open!, ended!], recorder, now);
  });
}
