/** Turns a trigger's due instant into a run, or into a record of why there is none. */
import { messageOf } from "../../../model/errors.js";
import { fireRunId } from "../../../model/ids.js";
import type { MissCause } from "../../../model/run.js";
import { createFire } from "../../../runs/lifecycle.js";
import type { NamedTrigger } from "../../../store/jobs/definitions.js";
import { contextOf } from "../../../store/jobs/triggers.js";
import type { RunDetail } from "../../../store/runs/record.js";
import { compileSchedule } from "../../../time/compile.js";
import { decideMisfire } from "../../../time/misfire.js";
import type { QueueEntry } from "../cache/entry-queue.js";
import { CachedTrigger } from "../cache/job.js";
import { CachedRun } from "../cache/run.js";
import type { Planning } from "./batch.js";
import { finish } from "./finish.js";
import { setNextFire } from "./next-fire.js";
import { endRoomWait, lateFrom, passedInPause, storeExcuse } from "./room-wait.js";

type Misfire = Exclude<ReturnType<typeof decideMisfire>, { action: "all" }> & { cause: MissCause };

/** Whether its misfire policy drops an instant as soon as a later one is due. */
function skipsBacklog({ misfire = "once", delay }: NamedTrigger): boolean {
  return !delay && (misfire === "skip" || misfire === "DO_NOTHING" || misfire.startsWith("RESCHEDULE_NEXT"));
}

/** Why the misfire policy must decide about this instant, or undefined if it simply runs, late or not. */
function missCause(
  trigger: CachedTrigger,
  entry: QueueEntry,
  follower: number | null,
  now: number,
): MissCause | undefined {
  const { row } = trigger;
  const { spec, threshold, jitter } = trigger.compiled!;
  const isExcused = row.next_at! <= trigger.excusedThrough;
  if (!isExcused && passedInPause(trigger, entry.dueAt)) return "pause";
  if (trigger.overran) return "long-run";
  if (isExcused) return undefined;
  if (entry.readyAt - lateFrom(trigger, trigger.compiled!, row.next_at!) > threshold) return entry.cause ?? "downtime";
  // The next instant does not count as a backlog if it came due while this one waited for room.
  const wasBacklog = follower !== null && follower <= (entry.readyAt ? jitter.instantAt(entry.readyAt) : now);
  return wasBacklog && skipsBacklog(spec) ? (entry.cause ?? "backlog") : undefined;
}

/** `now` is on the trigger's own timeline, which jitter shifts. Throws if the stored schedule is damaged. */
function decide(trigger: CachedTrigger, entry: QueueEntry, now: number): { next: number | null; misfire?: Misfire } {
  const { row } = trigger;
  const { spec, schedule, calendars } = trigger.compiled!;
  const follower = schedule.next(row.next_at!);
  const cause = missCause(trigger, entry, follower, now);
  const decision = cause && decideMisfire(spec, contextOf(row, calendars), spec.misfire ?? "once", row.next_at!, now);
  const misfire = decision && decision.action !== "all" ? { cause, ...decision } : undefined;
  const next = misfire ? misfire.next : follower;
  if (next !== null && !Number.isSafeInteger(next)) throw new Error("its stored schedule is unreadable");
  return { next, misfire };
}

function markBroken({ cache, batch }: Planning, trigger: CachedTrigger, error: unknown): void {
  trigger.retire();
  trigger.row.error = JSON.stringify(messageOf(error));
  batch.errorsChanged.push(trigger);
  cache.jobChanged(trigger.job);
}

function createFiredRun(trigger: CachedTrigger, scheduledAt: number, detail: RunDetail | undefined): CachedRun {
  const { job, row } = trigger;
  const id = fireRunId(job.id, scheduledAt, row.number, row.ordinal);
  const subject = { job_group: job.group, job_name: job.name, trigger_name: row.name, pool: job.pool, task: job.task };
  const run = new CachedRun(createFire(id, job.shard.id, subject, scheduledAt, detail), job.shard, job);
  run.firedBy = trigger;
  run.dueAt = trigger.compiled!.jitter.startOf(scheduledAt);
  return run;
}

/** Advances the trigger. Returns its new run, which the caller must start or finish, unless the misfire policy dropped it. */
function fire(planning: Planning, trigger: CachedTrigger, entry: QueueEntry): CachedRun | undefined {
  const { row } = trigger;
  const compiled = trigger.compiled!;
  const due = row.next_at!;
  const now = compiled.jitter.instantAt(planning.now);
  let decided: ReturnType<typeof decide>;
  try {
    decided = decide(trigger, entry, now);
  } catch (error) {
    markBroken(planning, trigger, error);
    return undefined;
  }
  const { next, misfire } = decided;

  endRoomWait(entry, planning.now);
  planning.batch.fire(trigger);
  row.last_at = misfire?.last ?? due;
  if (misfire?.restart) {
    row.restart = JSON.stringify(misfire.restart);
    compiled.schedule = compileSchedule(compiled.spec, contextOf(row, compiled.calendars));
  }
  trigger.overran = false;
  setNextFire(planning, trigger, compiled.spec.delay ? null : next);
  storeExcuse(planning, trigger);

  const detail = misfire && { cause: misfire.cause, missed: misfire.count - 1, missedSince: due };
  const run = createFiredRun(trigger, row.last_at, detail);
  if (misfire?.action !== "skip") return run;
  finish(planning, run, { state: "misfired", at: planning.now });
  return undefined;
}

/** Takes work out of the queue as a run, firing its trigger if it is one. */
export function takeAsRun(planning: Planning, entry: QueueEntry): CachedRun | undefined {
  const { work } = entry;
  work.entry = undefined;
  return work instanceof CachedTrigger ? fire(planning, work, entry) : work;
}
