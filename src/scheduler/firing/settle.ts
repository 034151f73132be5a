/** What executors' reports, and their silence, mean for runs. */
import type { Result, Update } from "../../link/messages.js";
import { isRunId, jobIdOfRun } from "../../model/ids.js";
import type { RunPolicy } from "../../model/job.js";
import { LIMITS } from "../../model/limits.js";
import { backoff } from "../../runtime/backoff.js";
import { parseDuration } from "../../time/duration.js";
import { attachLate, pastAttemptOf, withLog } from "../../store/runs/record.js";
import type { Peer } from "../executors/peer.js";
import type { OpenRun, Shard } from "./cache.js";
import { finish, postpone, stop } from "./finish.js";
import { policyOf } from "./routing.js";
import type { Term } from "./term.js";

const DEFAULT_BACKOFF = 1000;
const DEFAULT_MAX_BACKOFF = 3_600_000;
/** A task that kills its executor must not go on killing them for ever. */
const MOST_RECOVERIES = 10;
/** The executor enforces a timeout first. The scheduler steps in if nothing comes of that. */
const TIMEOUT_GRACE = 1000;

/** The run whose present attempt this report is about. */
export function attemptOf(
  term: Term,
  { id, shard, fence }: Pick<Update, "id" | "shard" | "fence">,
): OpenRun | undefined {
  const run = term.cache.shards.get(shard)?.running.get(fence);
  return run?.row.id === id ? run : undefined;
}

function runsAt(peer: Peer, shards: Shard[]): OpenRun[] {
  return shards.flatMap((shard) => shard.running.values().filter((run) => run.slot === peer));
}

function absorb(run: OpenRun, update: Update, endedAt: number): void {
  const { row } = run;
  // Durations are rounded and messages take time, but nothing starts before it is sent.
  row.started_at ??= Math.min(Math.max(endedAt - update.ranFor, run.sentAt), endedAt);
  if (update.progress) run.note({ progress: update.progress });
  if (update.log?.length)
    row.log = withLog(row.log, { attempt: row.attempt, startedAt: row.started_at, lines: update.log });
}

export function applyUpdate(term: Term, update: Update, receivedAt: number): void {
  const run = attemptOf(term, update);
  if (!run) return;
  absorb(run, update, receivedAt);
  term.batch.write(run);
}

/** How long to wait before another attempt, or undefined if there is to be none. */
function pauseBeforeNext(run: OpenRun, result: Result, policy: RunPolicy): number | undefined {
  const recoveries = run.detail?.recoveries ?? 0;
  if (result.outcome === "lost") {
    if (!policy.recover || recoveries >= MOST_RECOVERIES) return undefined;
    run.note({ recoveries: recoveries + 1 });
    return 0;
  }
  const failures = run.row.attempt - recoveries;
  const { retry } = policy;
  const retriable = result.outcome === "timed-out" || (result.outcome === "failed" && !result.permanent);
  if (!retry || !retriable || failures >= retry.maxAttempts) return undefined;
  const first = retry.backoff ? parseDuration(retry.backoff) : DEFAULT_BACKOFF;
  return backoff(
    failures,
    first,
    retry.maxBackoff ? parseDuration(retry.maxBackoff) : Math.max(first, DEFAULT_MAX_BACKOFF),
  );
}

function endAttempt(term: Term, run: OpenRun, result: Result, receivedAt: number): void {
  const { row, job } = run;
  const { outcome, error } = result;
  const cancelled = run.detail?.stop === "cancelled";
  run.endAttempt();

  if (outcome === "returned") {
    // It never started, so it costs nothing.
    row.attempt--;
    postpone(term, run, run.dueAt);
    if (cancelled || (job && !job.policy)) finish(term, run, "cancelled", term.now);
    return;
  }

  const endedAt = Math.max(receivedAt - (result.endedAgo ?? 0), row.started_at ?? run.sentAt);
  absorb(run, result, endedAt);
  if (job?.policy && result.state !== undefined) {
    job.state = result.state;
    term.batch.savedStates.add(job);
  }
  const policy = policyOf(run);
  const pause = outcome === "succeeded" || cancelled || !policy ? undefined : pauseBeforeNext(run, result, policy);
  if (pause === undefined) {
    if (result.result !== undefined || error) run.note({ result: result.result, resultCut: result.resultCut, error });
    if (run.detail && outcome !== "cancelled") run.detail.reason = undefined;
    return finish(term, run, outcome, endedAt);
  }
  const earlier = [...(run.detail?.earlier ?? []), pastAttemptOf(row, outcome, endedAt, error)];
  run.note({ earlier: earlier.slice(-LIMITS.attemptsKept) });
  postpone(term, run, endedAt + pause);
  term.batch.retrying.push(run);
}

function dropStrays(term: Term, jobId: number, test: (stray: { peer: Peer; fence: number }) => boolean): void {
  const left = term.cache.strays.get(jobId)?.filter((stray) => !test(stray));
  if (!left) return;
  if (left.length > 0) term.cache.strays.set(jobId, left);
  else term.cache.strays.delete(jobId);
  term.review(term.cache.jobs.get(jobId));
}

export function applyResult(term: Term, peer: Peer, result: Result, receivedAt: number): void {
  // Another node's now. Unacknowledged, the result will be sent to that one.
  if (!term.cache.shards.has(result.shard)) return;
  term.batch.acknowledge(peer, result);
  const run = attemptOf(term, result);
  if (run) return endAttempt(term, run, result, receivedAt);

  // A repeat of a result that is recorded, or news of an attempt that was given up as lost.
  if (!isRunId(result.id)) return;
  dropStrays(term, jobIdOfRun(result.id), ({ fence }) => fence === result.fence);
  const endedAt = receivedAt - (result.endedAgo ?? 0);
  const later = term.cache.runs.get(result.id);
  if (!later) term.batch.late.push({ result, endedAt });
  else if (attachLate(later.row, (later.detail ??= {}), result, endedAt)) term.batch.write(later);
}

/** Compares what an executor holds in newly claimed shards with what the store says was sent to it. */
export function reconcile(term: Term, peer: Peer, shards: Shard[], holding: [number, number, string][]): void {
  const { cache, batch } = term;
  const held = new Set<OpenRun>();
  for (const [shard, fence, id] of holding) {
    const run = attemptOf(term, { id, shard, fence });
    if (run) held.add(run);
    if (run || !cache.shards.has(shard) || !peer.channel) continue;
    const jobId = jobIdOfRun(id);
    cache.strays.set(jobId, [...(cache.strays.get(jobId) ?? []), { peer, fence }]);
  }
  for (const run of runsAt(peer, shards)) {
    if (run.unconfirmed && run.detail?.stop && !held.has(run)) {
      // Sent under an earlier epoch if at all, so it can no longer arrive.
      endAttempt(
        term,
        run,
        { id: run.row.id, shard: run.row.shard, fence: run.row.fence!, outcome: "returned", ranFor: 0 },
        term.now,
      );
      continue;
    }
    if (!held.has(run)) batch.resend(run);
    if (run.detail?.stop) batch.stopped.push(run);
    if (!run.unconfirmed) continue;
    run.unconfirmed = false;
    term.review(run.job);
  }
}

/** Overlap is only promised while executors can be reached. */
export function forgetStrays(term: Term, peer: Peer): void {
  for (const jobId of term.cache.strays.keys()) dropStrays(term, jobId, (stray) => stray.peer === peer);
}

export function loseRuns(term: Term, peer: Peer): void {
  const error = {
    name: "ExecutorLost",
    message: `The executor ${peer.label || peer.id} was lost before it gave a result`,
  };
  const outcome = peer.departed ? "returned" : "lost";
  for (const run of runsAt(peer, [...term.cache.shards.values()])) {
    const { id, shard, fence } = run.row;
    const ranFor = term.now - (run.sentAt || run.dueAt);
    endAttempt(term, run, { id, shard, fence: fence!, outcome, ranFor, error }, term.now);
  }
}

export function enforceTimeouts(term: Term): void {
  for (const run of term.cache.timed) {
    const timeout = policyOf(run)?.timeout;
    // Until its executor says that it has started, it may be queued there or not have arrived.
    const since = run.row.started_at ?? Infinity;
    if (timeout && term.now > since + parseDuration(timeout) + TIMEOUT_GRACE) stop(term, run, "timed-out");
  }
}
