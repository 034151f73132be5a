/** How runs end: for good, or to wait for another attempt. */
import type { StopReason } from "../../link/messages.js";
import { fireOfRun, fireRunId } from "../../model/ids.js";
import type { FinishedState } from "../../model/run.js";
import { type CachedJob, type CachedTrigger, isBackfill, type OpenRun } from "./cache.js";
import type { Term } from "./term.js";

/** Whether this is the last open part of the trigger's latest fire. */
function endsLatestFire({ job, row }: CachedTrigger, run: OpenRun): boolean {
  const fire = fireOfRun(run.row.id);
  if (fire !== fireRunId(job.id, run.row.scheduled_at, row.number, row.ordinal)) return false;
  return !run.detail?.part || !job.runs.some((other) => fireOfRun(other.row.id) === fire);
}

/** Tells the job's triggers what the end of a run means for them. */
function afterRun(term: Term, job: CachedJob, run: OpenRun, held: boolean): void {
  const endedAt = run.row.finished_at;
  const startedAt = run.detail?.earlier?.[0]?.startedAt ?? run.row.started_at;
  for (const trigger of job.triggers) {
    const { row, plan } = trigger;
    if (plan?.spec.delay) {
      if (row.next_at !== null || !endsLatestFire(trigger, run)) continue;
      term.advance(trigger, plan.schedule.next(endedAt));
      if (!trigger.dirty) term.batch.rearmed.push({ job, row: { ...row } });
    } else if (plan && held && startedAt !== null && row.next_at !== null && row.next_at + plan.jitter <= endedAt) {
      // Until the run started it was waiting for room, and so were the instants behind it.
      if (isBackfill(run)) {
        // A backfill must cost no live instant, so one that came due during its run has only waited for room.
        if (row.next_at + plan.jitter >= (run.sentAt ? Math.min(run.sentAt, startedAt) : startedAt))
          trigger.excusedThrough = Math.max(trigger.excusedThrough, endedAt - plan.jitter);
      } else if (run.row.attempt === 1 && run.sentAt > 0)
        trigger.excusedThrough = Math.max(trigger.excusedThrough, startedAt - plan.jitter);
      const from = Math.max(row.next_at - 1, startedAt - plan.jitter);
      const first = plan.schedule.next(from);
      const second = first === null ? null : plan.schedule.next(first);
      if (second !== null && second + plan.jitter <= endedAt) trigger.overran = true;
    }
  }
}

export function finish(term: Term, run: OpenRun, state: FinishedState, at: number): void {
  const { job } = run;
  const held = run.holds && job?.policy?.overlap !== "allow";
  run.finished = true;
  run.row.state = state;
  run.row.finished_at = at;
  term.cache.remove(run);
  term.batch.write(run);
  if (job) afterRun(term, job, run, held);
  term.review(job);
}

/** Makes a run pending, to start at `notBefore`. A job's run keeps its place meanwhile. */
export function postpone(term: Term, run: OpenRun, notBefore: number): void {
  const { row } = run;
  row.state = "pending";
  row.executor = row.fence = row.started_at = null;
  row.wake_at = run.holds ? 0 : Math.max(1, notBefore);
  run.dueAt = notBefore;
  run.unconfirmed = false;
  run.note({
    notBefore,
    stop: undefined,
    progress: undefined,
    error: undefined,
    result: undefined,
    resultCut: undefined,
  });
  term.cache.timed.delete(run);
  term.batch.write(run);
  if (!run.holds && notBefore > term.cache.keepUntil) term.cache.remove(run);
  else term.enqueue(run);
  term.review(run.job);
}

/** A running attempt is only asked to stop. It holds its place until its executor says that it has ended. */
export function stop(term: Term, run: OpenRun, reason: StopReason, why?: string): void {
  if (run.finished || run.detail?.stop === "cancelled" || run.detail?.stop === reason) return;
  run.note({ reason: why });
  if (run.row.state === "pending") return finish(term, run, "cancelled", term.now);
  run.note({ stop: reason });
  term.batch.write(run);
  term.batch.stopped.push(run);
}
