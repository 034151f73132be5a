/**
 * Every change of a run's state. Nothing else assigns to a run's row, which is read-only outside this file.
 *
 *   createRun ─► pending ── startAttempt ─► running
 *                 │  ▲ ▲                     │  │
 *                 │  │ └─ retryRun ──────────┤  │
 *                 │  │    postponeRun        │  │
 *                 │  │    returnAttempt      ┘  │
 *        finishRun│  │reopenRun                 │finishRun
 *                 ▼  │                          ▼
 *       succeeded, failed, timed-out, cancelled, lost, skipped, misfired
 *                      (applyLateResult corrects `lost`)
 *
 * These functions change only the record in memory. `saveRuns` stores it, with all that follows from the change.
 */
import { isDeepStrictEqual } from "node:util";
import type { Result, TaskFailure, Update } from "../link/messages.js";
import { jobIdOfRun, shardOf } from "../model/ids.js";
import { laneOf, precedenceOf } from "../model/lane.js";
import { LIMITS } from "../model/limits.js";
import type { FinishedState } from "../model/run.js";
import { CANCELLED, WAKE_AT_ADOPTION, wakeAtFor } from "../store/runs/open.js";
import { chunksOf, HAS_CHUNKS } from "../store/runs/logs.js";
import { parseDetail, type RunDetail } from "../store/runs/record.js";
import type { FinishedRunRow, JobRow, LogChunk, OpenRunRow } from "../store/tables.js";

type Columns = OpenRunRow & Pick<FinishedRunRow, "finished_at">;

/** What saving a run needs to know of its job. */
export interface JobFacts {
  readonly id: number;
  /** The ids of the jobs that depend on it. */
  readonly dependents: readonly number[];
  readonly succeedWithin: string | undefined;
}

/** A run on its way from one state to another. */
export interface RunRecord {
  /** Has the columns of both tables. It describes the latest attempt. */
  readonly row: Readonly<Columns>;
  /** Read and change this, not `row.detail`, which is made from it at each save. Most runs have none. */
  detail: RunDetail | undefined;
  /** The lines that have arrived since it was last saved. Those that are stored are not kept in memory. */
  newLog?: LogChunk[] | undefined;
  /** Nothing but `newLog` has changed, so its row, which may hold large data, need not be written. */
  readonly onlyLogIsNew?: boolean;
  /** The table that holds its row as it was last saved. */
  storedIn: "none" | "open" | "history";
  /** When its latest attempt was due to start. */
  dueAt: number;
  /** True from the moment that a trigger makes it until it is first saved. */
  readonly isNewFire?: boolean;
  /** A new one-off that is to take the place of whichever run holds its key. */
  replaces?: true;
  /** Left out for one-off work, and by a caller that does not have the job in memory. */
  readonly job?: JobFacts | undefined;
}

export type RunSubject = Pick<OpenRunRow, "job_group" | "job_name" | "trigger_name" | "pool" | "task">;

const columnsOf = (run: RunRecord): Columns => run.row;

export const isFinished = ({ row }: RunRecord): boolean => row.state !== "pending" && row.state !== "running";

/** Whether it keeps its job's other runs from starting. That lasts from its first attempt to its end, retries included. */
export const holdsJobPlace = ({ row }: RunRecord): boolean => row.wake_at === WAKE_AT_ADOPTION && row.job_name !== null;

export function subjectOfJob(job: JobRow, trigger: string | null = null): RunSubject {
  return { job_group: job.job_group, job_name: job.name, trigger_name: trigger, pool: job.pool, task: job.task };
}

/** When its latest attempt first started. The row has only the latest call of a task that has put its run off. */
export const attemptStartedAt = ({ row, detail }: RunRecord): number | null =>
  detail?.postponed?.startedAt ?? row.started_at;

export const isRetryByHand = ({ detail }: RunRecord): boolean => detail?.reopenedAfter !== undefined;

/** Whether its job has been deleted since it was made, even if one of that name exists again. */
export const outlivedJob = ({ row }: RunRecord): boolean => row.cancelled === CANCELLED.jobDeleted;

/** Takes in the flag that someone else has set on its stored row. */
export function noteCancelFlag(run: RunRecord, cancelled: number): void {
  columnsOf(run).cancelled = cancelled;
}

export function addDetail(run: RunRecord, facts: RunDetail): void {
  run.detail = Object.assign(run.detail ?? {}, facts);
}

/** The row to store. */
export function rowToSave(run: RunRecord): Readonly<Columns> {
  const row = columnsOf(run);
  if (run.detail) row.size = (row.detail = JSON.stringify(run.detail)).length;
  return row;
}

/** Frees the text of a saved run's detail, which the next save makes again. */
export function dropDetailText(run: RunRecord): void {
  if (run.detail) columnsOf(run).detail = null;
}

/** Like `createRun`, for a run that is started or finished before it is first saved, and so never waits in a lane. */
export function createFire(
  id: string,
  shard: number,
  subject: RunSubject,
  scheduledAt: number,
  detail?: RunDetail,
): RunRecord {
  const dueAt = detail?.notBefore ?? scheduledAt;
  const row: Columns = {
    id,
    job_group: subject.job_group,
    job_name: subject.job_name,
    trigger_name: subject.trigger_name,
    pool: subject.pool,
    task: subject.task,
    state: "pending",
    scheduled_at: scheduledAt,
    started_at: null,
    finished_at: NaN,
    attempt: 0,
    executor: null,
    fence: null,
    detail: null,
    log: null,
    shard,
    wake_at: wakeAtFor(dueAt),
    cancelled: 0,
    lane: null,
    precedence: precedenceOf(detail),
    size: 0,
  };
  return { row, detail, storedIn: "none", dueAt };
}

/** A new, pending run. It may start at `detail.notBefore`, or else at its instant. */
export function createRun(id: string, subject: RunSubject, scheduledAt: number, detail?: RunDetail): RunRecord {
  const run = createFire(id, shardOf(jobIdOfRun(id)), subject, scheduledAt, detail);
  columnsOf(run).lane = laneOf(run.row, detail);
  return run;
}

/** The record of a row that was read from either table. */
export function recordOf(stored: OpenRunRow | FinishedRunRow): RunRecord {
  const detail = stored.detail === null ? undefined : parseDetail(stored.detail);
  const run = createFire(stored.id, shardOf(jobIdOfRun(stored.id)), stored, stored.scheduled_at, detail);
  Object.assign(run.row, stored);
  run.storedIn = isFinished(run) ? "history" : "open";
  return run;
}

function leaveLane(row: Columns): void {
  row.wake_at = WAKE_AT_ADOPTION;
  row.lane = null;
}

/** Makes a pending run hold its job's place before it starts, as the parts of a broadcast do. */
export function takeJobPlace(run: RunRecord): void {
  if (run.row.job_name !== null) leaveLane(columnsOf(run));
}

/** Whether a later call with its key may still rewrite this one-off run. A broadcast has begun once it has parts. */
export const isReplaceable = ({ row, detail }: RunRecord): boolean =>
  row.state === "pending" && row.attempt === 0 && !row.cancelled && detail?.key !== undefined && !detail.part;

/** pending → pending. It keeps its id, and takes all that the later call has given. */
export function replaceRun(run: RunRecord, later: RunRecord): void {
  const { pool, scheduled_at, wake_at, lane, precedence } = later.row;
  Object.assign(run.row, { pool, scheduled_at, wake_at, lane, precedence });
  run.dueAt = later.dueAt;
  addDetail(run, { ...later.detail, notBefore: undefined, replaced: (run.detail!.replaced ?? 0) + 1 });
}

/** For a pending run that holds no job's place. The lane lasts until it starts. */
export function moveToLane(run: RunRecord, lane: string): void {
  columnsOf(run).lane = lane;
}

/** running → pending, for an attempt that a limit kept from being stored. `before` is the row that the store still has. */
export function withdrawAttempt(run: RunRecord, before: RunRecord["row"]): void {
  Object.assign(run.row, before);
  addDetail(run, { holds: undefined });
}

/** pending → running. `target` is where the job's present definition sends it. */
export function startAttempt(
  run: RunRecord,
  executor: string,
  fence: number,
  target: Pick<RunSubject, "pool" | "task">,
): void {
  const row = columnsOf(run);
  row.state = "running";
  if (!run.detail?.postponed) row.attempt++;
  row.executor = executor;
  row.fence = fence;
  row.pool = target.pool;
  row.task = target.task;
  leaveLane(row);
}

/** `postponed` is how many times the attempt had been put off when its task wrote the lines. */
function addLines(
  run: RunRecord,
  attempt: number,
  postponed: number | undefined,
  startedAt: number,
  report: Update,
): void {
  if (!report.log?.length) return;
  columnsOf(run).log ??= HAS_CHUNKS;
  (run.newLog ??= []).push(...chunksOf({ run_id: run.row.id, attempt, started_at: startedAt }, report, postponed));
}

/**
 * Takes in an executor's report on the running attempt, which had started at `startedAt` unless that is known already.
 * Returns whether the run's row has changed.
 */
export function applyReport(run: RunRecord, report: Update, startedAt: number): boolean {
  const row = columnsOf(run);
  const { started_at: knownStart, log } = row;
  const { progress } = report;
  const hasProgressed = progress !== undefined && !isDeepStrictEqual(progress, run.detail?.progress);
  row.started_at ??= startedAt;
  if (hasProgressed) addDetail(run, { progress });
  addLines(run, row.attempt, run.detail?.postponed?.times, row.started_at, report);
  return hasProgressed || knownStart === null || row.log !== log;
}

/** A report can show that the running attempt started earlier than was thought, because an earlier report was held up. */
export function correctStart(run: RunRecord, startedAt: number): void {
  const row = columnsOf(run);
  if (row.started_at !== null && startedAt < row.started_at) row.started_at = startedAt;
}

function becomePending(run: RunRecord, notBefore: number): void {
  const row = columnsOf(run);
  if (!holdsJobPlace(run) || isFinished(run)) {
    row.wake_at = wakeAtFor(notBefore);
    row.lane = laneOf(row, run.detail);
  }
  row.state = "pending";
  row.executor = row.fence = row.started_at = null;
  run.dueAt = notBefore;
  const ofLastAttempt = {
    stop: undefined,
    passedTrial: undefined,
    progress: undefined,
    error: undefined,
    result: undefined,
    resultCut: undefined,
  };
  addDetail(run, { notBefore, ...ofLastAttempt });
}

function archiveAttempt(run: RunRecord, state: FinishedState, finishedAt: number, error?: TaskFailure): void {
  const { attempt, executor, fence } = run.row;
  const [startedAt, postponed] = [attemptStartedAt(run), run.detail?.postponed?.times];
  const ended = { attempt, state, executor: executor!, fence: fence!, startedAt, finishedAt, error, postponed };
  const earlier = [...(run.detail?.earlier ?? []), ended].slice(-LIMITS.attemptsKept);
  addDetail(run, { earlier, postponed: undefined });
}

/** running → pending, for an attempt that provably never started. It is not counted. */
export function returnAttempt(run: RunRecord, notBefore = run.dueAt): void {
  if (!run.detail?.postponed) columnsOf(run).attempt--;
  // Without their `per`, its places under a rate are given back unused.
  if (run.detail?.holds) run.detail.holds = run.detail.holds.map(([bucket]) => [bucket]);
  becomePending(run, notBefore);
}

/** running → pending, at the task's own word. The same attempt goes on at `notBefore`, under a new fence. */
export function postponeRun(run: RunRecord, notBefore: number, reason?: string, steps?: string[]): void {
  const times = (run.detail?.postponed?.times ?? 0) + 1;
  addDetail(run, { postponed: { times, startedAt: attemptStartedAt(run), reason, steps } });
  becomePending(run, notBefore);
}

/** Lets a pending run start sooner. Returns false, and changes nothing, if it may already start by then. */
export function bringForward(run: RunRecord, notBefore: number): boolean {
  if (notBefore >= run.dueAt) return false;
  if (!holdsJobPlace(run)) columnsOf(run).wake_at = wakeAtFor(notBefore);
  run.dueAt = notBefore;
  addDetail(run, { notBefore });
  return true;
}

/** Must be stored before the run's first step is, so that retention and a cancellation look for its steps. */
export function noteSteps(run: RunRecord): void {
  columnsOf(run).log ??= HAS_CHUNKS;
  addDetail(run, { hasSteps: true });
}

export interface AttemptEnd extends Pick<Result, "error" | "result" | "resultCut"> {
  state: FinishedState;
  at: number;
  /** It was lost, but its task is known not to have caused that. */
  excused?: boolean | undefined;
}

/** running → pending, for an attempt that ended badly and is followed by another at `notBefore`. */
export function retryRun(run: RunRecord, { state, at, error, excused }: AttemptEnd, notBefore: number): void {
  archiveAttempt(run, state, at, error);
  if (state === "lost") addDetail(run, { recoveries: (run.detail?.recoveries ?? 0) + 1 });
  if (excused) addDetail(run, { excused: (run.detail?.excused ?? 0) + 1 });
  becomePending(run, notBefore);
}

/** pending or running → finished. Every run ends here, whether it started or not. */
export function finishRun(run: RunRecord, { state, at, error, result, resultCut }: AttemptEnd): void {
  const row = columnsOf(run);
  // An attempt that was told to stop may have ended by itself, and then the reason for stopping it does not apply.
  if (run.detail && row.state === "running" && state !== "cancelled") run.detail.reason = undefined;
  if (result !== undefined || error) addDetail(run, { result, resultCut, error });
  row.state = state;
  row.finished_at = at;
}

/** Drops all that a task has reported but its log. A success becomes a failure, since what it produced is not kept. */
export function dropRefusedOutput(run: RunRecord, error: TaskFailure): void {
  const earlier = run.detail?.earlier?.map((each) => (each.error ? { ...each, error } : each));
  addDetail(run, { progress: undefined, result: undefined, resultCut: undefined, state: undefined, earlier });
  if (!isFinished(run)) return;
  addDetail(run, { error });
  if (run.row.state === "succeeded") columnsOf(run).state = "failed";
}

/** finished → pending, when someone asks for another attempt. */
export function reopenRun(run: RunRecord, now: number): void {
  const row = columnsOf(run);
  if (row.executor) archiveAttempt(run, row.state as FinishedState, row.finished_at, run.detail?.error);
  becomePending(run, now);
  addDetail(run, { reason: undefined, postponed: undefined, reopenedAfter: row.attempt });
  row.finished_at = NaN;
}

/** For a one-off. What a later attempt has saved stays. */
export function saveOwnState(run: RunRecord, { state, fence }: Pick<Result, "state" | "fence">): void {
  if (state !== undefined && fence >= (run.detail?.stateFence ?? 0)) addDetail(run, { state, stateFence: fence });
}

/**
 * lost → what really happened, when the result of an attempt that was given up arrives after all. It never touches a
 * newer attempt. Returns false if the run has no such attempt.
 */
export function applyLateResult(run: RunRecord, result: Result, endedAt: number): boolean {
  const { outcome, error, fence } = result;
  if (outcome === "returned" || outcome === "lost" || outcome === "postponed") return false;
  const row = columnsOf(run);
  const startedAt = endedAt - result.ranFor;
  const earlier = run.detail?.earlier?.find((each) => each.fence === fence && each.state === "lost");
  if (earlier) {
    Object.assign(earlier, { state: outcome, startedAt, finishedAt: endedAt, error });
  } else if (row.fence === fence && row.state === "lost") {
    row.state = outcome;
    row.started_at = startedAt;
    row.finished_at = endedAt;
    addDetail(run, { result: result.result, resultCut: result.resultCut, error });
  } else {
    return false;
  }
  if (row.job_name === null) saveOwnState(run, result);
  if (earlier) addLines(run, earlier.attempt, earlier.postponed, startedAt, result);
  else addLines(run, row.attempt, run.detail?.postponed?.times, startedAt, result);
  return true;
}
