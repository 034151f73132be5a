/** A run's life, from its fire to its place in history: docs/guides/runs.md and docs/reference/guarantees.md. */
import { instantAfter, overdue } from "./instants.js";
import { noteStart, usesOf } from "./limits.js";
import { afterOwnRun } from "./misfires.js";
import { afterEnding } from "./task-steps.js";
import { BACKOFF, type Ending, historyLine, KEY_TTL, runLine, type Seen, startLine, STOPS_IN } from "./terms.js";
import { addRun, type Job, jobOf, type Run, type Trigger, workOf, type World } from "./world.js";

/** Makes a run of the trigger's oldest instant, or one that stands for all that are overdue. */
export function fire(world: World, job: Job, trigger: Trigger, all: boolean): Run {
  const instants = all ? overdue(trigger, world.now) : [trigger.next];
  const scheduledAt = instants.at(-1)!;
  trigger.last = scheduledAt;
  trigger.next = instantAfter(trigger, scheduledAt);
  return addRun(world, {
    job: job.definition.name,
    source: trigger.name,
    trigger: trigger.id,
    origin: "trigger",
    scheduledAt,
    missed: instants.length - 1,
    dueAt: scheduledAt,
  });
}

/** The run is given a slot. It counts as started, though its task is not called before it is due. */
export function send(world: World, run: Run) {
  const sentAt = Math.max(world.now, run.dueAt);
  run.state = "running";
  if (!run.postponed) run.attempt++;
  run.sentAt = sentAt;
  if (run.job) run.holdsSince ??= sentAt;
  run.current = { work: workOf(world, run)!, uses: usesOf(world, jobOf(world, run), run) };
  // Otherwise calling it is a step of its own, which a cancellation can come before.
  if (sentAt === world.now && jobOf(world, run)?.definition.overlap !== "replace") callTask(world, run);
}

export function callTask(world: World, run: Run) {
  const { work, uses, stopped } = run.current!;
  run.sentAt = world.now;
  run.startedAt ??= world.now;
  run.current = { work, uses, stopped, endsAt: world.now + (stopped ? STOPS_IN : work.takes) };
  noteStart(world, uses);
  world.events = [...world.events, startLine(run, work, run.upstream ?? [])];
}

export function timeoutOf({ current, sentAt }: Run): number {
  return current?.endsAt === undefined || current.stopped ? Infinity : sentAt! + (current.work.timeout ?? Infinity);
}

/** Aborts the attempt's signal. The first cause stands, and a task that ended before `at` is past stopping. */
export function abort(world: World, run: Run, cause: "cancelled" | "timed-out", at = world.now) {
  const current = run.current!;
  if (current.stopped) return;
  const { endsAt } = current;
  if (endsAt !== undefined && endsAt > at) run.current = { ...current, stopped: cause, endsAt: world.now + STOPS_IN };
  else if (endsAt === undefined || cause === "timed-out") run.current = { ...current, stopped: cause };
}

/** Its executor is exiting, and the task ends at once. */
export function interrupt(world: World, run: Run) {
  const current = run.current!;
  if (current.endsAt === undefined) takeBack(world, run);
  else run.current = { ...current, stopped: current.stopped ?? "lost", endsAt: world.now };
}

export function cancel(world: World, run: Run) {
  run.cancelled = true;
  if (run.current) abort(world, run, "cancelled");
  else finish(world, run, "cancelled");
}

export function outcomeOf({ current, attempt }: Run): Ending {
  return current!.stopped ?? (attempt <= current!.work.fails ? "failed" : "succeeded");
}

/** When the next attempt may be due, if there is to be one: the wait doubles, less up to a fifth. */
export function retryTimes(world: World, run: Run, outcome: Ending, seen: Seen): number[] | undefined {
  const work = workOf(world, run);
  if (!work || run.cancelled || run.orphaned) return undefined;
  const failures = run.attempt - (run.recoveries ?? 0);
  if (outcome === "lost") return (work.recover ?? work.maxAttempts > 1) ? [world.now] : undefined;
  if ((outcome !== "failed" && outcome !== "timed-out") || failures >= work.maxAttempts) return undefined;
  const wait = BACKOFF * 2 ** (failures - 1);
  const chosen = seen.retries
    .filter(({ run: line, at }) => line === runLine(run) && at >= world.now + wait * 0.8 && at <= world.now + wait)
    .map(({ at }) => at);
  return chosen.length > 0 ? chosen : [world.now + wait];
}

export function endAttempt(world: World, run: Run, outcome: Ending, retryAt: number | undefined) {
  if (retryAt === undefined) return finish(world, run, outcome);
  if (outcome === "lost") run.recoveries = (run.recoveries ?? 0) + 1;
  run.postponed = undefined;
  putBack(run, retryAt);
}

/** It waits for a step, which spends no attempt. */
export function postpone(world: World, run: Run, until: number) {
  if (run.cancelled || run.orphaned) return finish(world, run, "cancelled");
  run.postponed = true;
  putBack(run, until);
}

/** An attempt whose task was never called costs nothing. */
export function takeBack(world: World, run: Run) {
  if (!run.postponed) run.attempt--;
  putBack(run, run.dueAt);
  if (run.cancelled || run.orphaned) finish(world, run, "cancelled");
}

export function putBack(run: Run, dueAt: number) {
  run.state = "pending";
  run.current = run.priority = undefined;
  run.dueAt = dueAt;
}

/** Every run ends here, so every ending reaches the job's triggers, its dependents and its key. */
export function finish(world: World, run: Run, state: Ending) {
  const { now } = world;
  world.open = world.open.filter((each) => each !== run);
  world.history = [
    ...world.history,
    {
      ...run,
      state,
      finishedAt: now,
      current: undefined,
      holdsSince: undefined,
      startedAt: undefined,
      adopted: undefined,
      joinedAt: undefined,
      postponed: undefined,
      isToBeCancelled: undefined,
    },
  ];

  world.events = [...world.events, historyLine(world.history.at(-1)!)];

  const job = jobOf(world, run);
  const keptWaiting = run.holdsSince !== undefined && run.backfill === undefined && job?.definition.overlap !== "allow";
  for (const trigger of job?.triggers ?? []) {
    const { schedule } = trigger;
    if (keptWaiting) afterOwnRun(trigger, run, now);
    const isLatest = run.trigger === trigger.id && run.scheduledAt === trigger.last && trigger.next === Infinity;
    if (schedule.kind === "delay" && isLatest) trigger.next = now + schedule.period;
  }
  for (const [name, { triggers }] of Object.entries(world.jobs)) {
    if (triggers.some(({ schedule }) => schedule.kind === "dependsOn" && schedule.jobs.includes(run.job!)))
      world.notices = [...world.notices, { job: name, instant: run.scheduledAt }];
  }
  setKeyExpiry(world, run, now + KEY_TTL);
  afterEnding(world, run, state);
}

export function setKeyExpiry(world: World, run: Run, expiresAt: number) {
  const held = Object.entries(world.keys).find(([, key]) => key.label === run.source);
  if (held) world.keys = { ...world.keys, [held[0]]: { ...held[1], expiresAt } };
}
