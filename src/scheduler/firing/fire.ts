/** Turns a trigger's due instant into a run, or into a record of why there is none. */
import { messageOf } from "../../model/errors.js";
import { fireRunId } from "../../model/ids.js";
import type { MissCause } from "../../model/run.js";
import { contextOf } from "../../store/jobs/triggers.js";
import type { RunDetail } from "../../store/runs/record.js";
import { compileSchedule, decideMisfire } from "../../time/index.js";
import { type CachedTrigger, OpenRun, type RunRecord, type Ticket } from "./cache.js";
import { finish } from "./finish.js";
import type { Term } from "./term.js";

/** Why the misfire policy must decide about this instant, or undefined if it simply runs, late or not. */
function missCause(
  trigger: CachedTrigger,
  ticket: Ticket,
  following: number | null,
  now: number,
): MissCause | undefined {
  const { row, plan } = trigger;
  const due = row.next_at!;
  if (row.resumed_at !== null && ticket.dueAt <= row.resumed_at) return "pause";
  if (trigger.overran) return "long-run";
  if (due > trigger.excusedThrough && ticket.readyAt - ticket.dueAt > plan!.threshold) {
    // A past `at` is late only from the moment that it was put.
    if (ticket.readyAt - row.anchor > plan!.threshold || !plan!.spec.at) return ticket.cause ?? "downtime";
  }
  const backlog = following !== null && following <= now;
  return backlog && skipsBacklog(trigger) ? (ticket.cause ?? "backlog") : undefined;
}

function skipsBacklog({ plan }: CachedTrigger): boolean {
  const { misfire = "once", delay } = plan!.spec;
  return !delay && (misfire === "skip" || misfire === "DO_NOTHING" || misfire.startsWith("RESCHEDULE_NEXT"));
}

function createRun(trigger: CachedTrigger, scheduledAt: number, detail: RunDetail | undefined): OpenRun {
  const { job, row } = trigger;
  const record: RunRecord = {
    id: fireRunId(job.id, scheduledAt, row.number, row.ordinal),
    job_group: job.group,
    job_name: job.name,
    trigger_name: row.name,
    pool: job.pool,
    task: job.task,
    state: "pending",
    scheduled_at: scheduledAt,
    started_at: null,
    finished_at: NaN,
    attempt: 0,
    executor: null,
    fence: null,
    detail: null,
    log: null,
    shard: job.shard.id,
    wake_at: 0,
    cancelled: 0,
  };
  const run = new OpenRun(record, detail, job.shard, job);
  run.firedBy = trigger;
  run.dueAt = scheduledAt + trigger.plan!.jitter;
  return run;
}

/** Advances the trigger, and returns its new run unless the misfire policy dropped it. */
export function fire(term: Term, trigger: CachedTrigger, ticket: Ticket): OpenRun | undefined {
  const { row } = trigger;
  const plan = trigger.plan!;
  const due = row.next_at!;
  // Jitter shifts the trigger's whole timeline.
  const now = term.now - plan.jitter;
  let next: number | null;
  let cause: MissCause | undefined;
  let missed: Exclude<ReturnType<typeof decideMisfire>, { action: "all" }> | undefined;
  try {
    next = plan.schedule.next(due);
    cause = missCause(trigger, ticket, next, now);
    const decision =
      cause && decideMisfire(plan.spec, contextOf(row, plan.calendars), plan.spec.misfire ?? "once", due, now);
    missed = decision && decision.action !== "all" ? decision : undefined;
    if (missed) next = missed.next;
    if (next !== null && !Number.isSafeInteger(next)) throw new Error("its stored schedule is unreadable");
  } catch (error) {
    // Some damage shows only in use.
    trigger.retire();
    row.error = JSON.stringify(messageOf(error));
    term.batch.judged.push(trigger);
    term.review(trigger.job);
    return undefined;
  }

  term.batch.fire(trigger);
  row.ordinal++;
  row.last_at = missed?.last ?? due;
  if (missed?.restart) {
    row.restart = JSON.stringify(missed.restart);
    plan.schedule = compileSchedule(plan.spec, contextOf(row, plan.calendars));
  }
  trigger.overran = false;
  trigger.excusedThrough = now;

  const run = createRun(trigger, row.last_at, missed && { cause, missed: missed.count - 1, missedSince: due });
  term.cache.add(run);
  // A `delay` trigger has no next time until its run ends.
  term.advance(trigger, plan.spec.delay ? null : next);
  if (missed?.action !== "skip") return run;
  finish(term, run, "misfired", term.now);
  return undefined;
}
