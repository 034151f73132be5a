/** A run as it is stored, and as users see it. A row's columns describe its latest attempt. */
import sql, { raw, type Sql } from "sql-template-tag";
import type { Progress, StopReason, TaskFailure } from "../../link/messages.js";
import { hostOfExecutor } from "../../model/ids.js";
import type { RunPolicy, TaskPolicy } from "../../model/job.js";
import type { Json } from "../../model/json.js";
import { UNTIL_WOKEN } from "../../model/lane.js";
import { checkPlacement } from "../../model/placement.js";
import { type FinishedState, isoTime, type MissCause, type Run, type RunOrigin } from "../../model/run.js";
import { limitsSchema } from "../../model/run-limit.js";
import { byKey } from "../dialects/dialect.js";
import { checkDurations } from "../jobs/definitions.js";
import type { Session } from "../session.js";
import { type FinishedRunRow, runs } from "../tables.js";
import { CANCELLED } from "./open.js";

export interface PastAttempt {
  attempt: number;
  state: FinishedState;
  executor: string;
  fence: number;
  startedAt: number | null;
  finishedAt: number;
  error?: TaskFailure | undefined;
  /** How many times its task put it off. */
  postponed?: number | undefined;
}

/** A child's place in the `call` that made it. */
export interface ParentLink {
  id: string;
  step: number;
  name: string;
  index: number;
  /** The parent has its result for good, so a retry by hand tells the parent nothing. */
  isSettled?: true;
}

/** What most runs lack, so that the usual row stays narrow. */
export interface RunDetail {
  unreadable?: true;
  origin?: RunOrigin | undefined;
  data?: Json | undefined;
  /** One-off work has no job to take this from. */
  policy?: RunPolicy | undefined;
  /** What the task said, on the executor of the latest attempt, and the job or one-off did not. */
  inherited?: TaskPolicy | undefined;
  /** The buckets of limits in which its running attempt counts. A rate's comes with its `per`, in milliseconds. */
  holds?: [bucket: string, per?: number][] | undefined;
  /** The limit that last kept it waiting, if it waited for long. */
  waitedFor?: string | undefined;
  priority?: number | undefined;
  key?: { text: string; hash: string; ttl: number } | undefined;
  /** How many times a later call with its key has rewritten it. */
  replaced?: number | undefined;
  trace?: string | undefined;
  /** The backfill that queued it, or queued the run that it depends on. It gives way to its job's live runs. */
  backfill?: string | undefined;
  upstream?: Record<string, Json> | undefined;
  /** The upstream jobs whose results could not be put in `upstream`. It must not start without them. */
  lacksResults?: [name: string, jobId: number][] | undefined;
  part?: { index: number; total: number } | undefined;
  /** The executor that a broadcast part is meant for. */
  meantFor?: string | undefined;
  /** The host that a broadcast part is bound to. Unlike one that is `meantFor` an executor, it goes nowhere else. */
  host?: string | undefined;
  missed?: number | undefined;
  missedSince?: number | undefined;
  cause?: MissCause | undefined;
  reason?: string | undefined;
  /** When it may start, if that is not its `scheduled_at`. */
  notBefore?: number | undefined;
  /** Someone asked for it to be retried after it had finished, with this many attempts. */
  reopenedAfter?: number | undefined;
  stop?: StopReason | undefined;
  /**
   * The task has put the latest attempt off this many times. `startedAt` is when that attempt first started. With `steps`,
   * it waits for the first of those to finish.
   */
  postponed?:
    | { times: number; startedAt: number | null; reason?: string | undefined; steps?: string[] | undefined }
    | undefined;
  hasSteps?: true | undefined;
  parent?: ParentLink | undefined;
  /** What a one-off's latest attempt saved. A job's state is in `job_states`. */
  state?: Json | undefined;
  /** The fence of the attempt that saved it. */
  stateFence?: number | undefined;
  earlier?: PastAttempt[] | undefined;
  /** Attempts that do not count against `maxAttempts`, because their executor died. */
  recoveries?: number | undefined;
  /** How many of those losses are known not to have been the task's doing. */
  excused?: number | undefined;
  /** The running attempt has outlasted its trial. */
  passedTrial?: true | undefined;
  progress?: Progress | undefined;
  result?: Json | undefined;
  resultCut?: true | undefined;
  error?: TaskFailure | undefined;
}

/** A row of either table. */
export type RunRow = Omit<FinishedRunRow, "finished_at" | "log"> & { finished_at?: number | null; cancelled?: number };

const isWholeOrAbsent = (value: unknown): boolean => value === undefined || Number.isSafeInteger(value);

/** Checks by hand, as every one-off run passes here, and only what a batch computes with. */
function isSound(detail: RunDetail): boolean {
  const { policy, notBefore, priority, missed, missedSince, key, parent, earlier = [] } = detail;
  if (policy) checkDurations(policy);
  if (policy) checkPlacement(policy);
  if (policy?.limits !== undefined) limitsSchema.parse(policy.limits);
  if (detail.holds?.some(([bucket]) => typeof bucket !== "string")) return false;
  if (detail.inherited) checkDurations(detail.inherited);
  return (
    detail.constructor === Object &&
    [notBefore, priority, missed, missedSince].every(isWholeOrAbsent) &&
    (!key || (typeof key.hash === "string" && Number.isSafeInteger(key.ttl))) &&
    (!parent || (typeof parent.id === "string" && [parent.step, parent.index].every(Number.isSafeInteger))) &&
    earlier.every((each) => Number.isFinite(each.finishedAt))
  );
}

/** Damage to one row's detail must not hide the run, or stop the others. */
export function parseDetail(text: string | null): RunDetail {
  try {
    if (text === null) return {};
    const detail = JSON.parse(text) as RunDetail;
    if (isSound(detail)) return detail;
  } catch {
    // It is as unreadable as one of the wrong shape.
  }
  return { unreadable: true, error: { name: "Error", message: "The stored details of this run are unreadable" } };
}

function withoutBlanks<T extends object>(value: T): T {
  for (const key in value) if (value[key] === undefined) delete value[key];
  return value;
}

export function viewRun(row: RunRow, detail = parseDetail(row.detail)): Run {
  // Once its flag is set a pending run can never start, though its owner has yet to file it.
  const state = row.cancelled && row.state === "pending" ? "cancelled" : row.state;
  const { attempt, executor, fence, finished_at: finishedAt } = row;
  const { error, postponed } = detail;
  const startedAt = postponed?.startedAt ?? row.started_at;
  const latest = executor
    ? [{ attempt, state, executor, fence: fence!, startedAt, finishedAt, error, postponed: postponed?.times }]
    : [];
  const attempts = [...(detail.earlier ?? []), ...latest].map((each) =>
    withoutBlanks({
      ...each,
      host: hostOfExecutor(each.executor),
      startedAt: isoTime(each.startedAt),
      finishedAt: isoTime(each.finishedAt),
    }),
  );
  return withoutBlanks({
    id: row.id,
    group: row.job_group,
    job: row.job_name,
    trigger: row.trigger_name,
    origin: detail.origin ?? "trigger",
    pool: row.pool,
    task: row.task,
    state,
    scheduledAt: isoTime(row.scheduled_at),
    missed: detail.missed ?? 0,
    missedSince: isoTime(detail.missedSince) ?? undefined,
    cause: detail.cause,
    reason: detail.reason,
    notBefore:
      state === "pending" && detail.notBefore !== UNTIL_WOKEN
        ? isoTime(detail.notBefore ?? row.scheduled_at)
        : undefined,
    stopping:
      state === "running"
        ? row.cancelled && row.cancelled !== CANCELLED.jobDeleted
          ? "cancelled"
          : detail.stop
        : undefined,
    postponed:
      state === "pending" && postponed
        ? withoutBlanks({ times: postponed.times, reason: postponed.reason, steps: postponed.steps })
        : undefined,
    startedAt: attempts.length > 0 ? attempts[0]!.startedAt : isoTime(startedAt),
    finishedAt: isoTime(finishedAt),
    attempt,
    executor: attempts.at(-1)?.executor ?? null,
    host: detail.host ?? attempts.at(-1)?.host,
    attempts,
    waitedFor: detail.waitedFor,
    part: detail.part,
    parent: detail.parent && { id: detail.parent.id, step: detail.parent.name, index: detail.parent.index },
    hasSteps: detail.hasSteps,
    key: detail.key?.text,
    data: detail.data,
    progress: detail.progress,
    result: detail.result,
    resultCut: detail.resultCut,
    error: state === "pending" ? attempts.at(-1)?.error : error,
  });
}

const COMMON = Object.keys(runs.columns).filter((name) => name !== "log" && name !== "finished_at");

/** Select lists that give both tables one shape, without the log. The zero keeps PostgreSQL's NULL a number. */
export const OPEN_COLUMNS = raw(`${COMMON.join(", ")}, NULL + 0 AS finished_at, cancelled`);
export const FINISHED_COLUMNS = raw(`${COMMON.join(", ")}, finished_at, 0 AS cancelled`);

/** One statement reads both tables, so a run that moves between them is seen exactly once. */
export function selectRuns(where: Sql): Sql {
  return sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} WHERE ${where} UNION ALL SELECT ${FINISHED_COLUMNS} FROM {runs} WHERE ${where}`;
}

export function findRun(session: Session, id: string): Promise<RunRow | undefined> {
  return session.one<RunRow>(byKey(selectRuns(sql`id = ${id}`)));
}
