/**
 * What a scheduler may do next, by itself and without the clock moving. The steps that are listed may be taken in any
 * order, so an order that the manual promises appears here as a step that is not listed until its turn.
 */

import { canGoOn, goOn, nextChoices, ownRuns } from "./backfills.js";
import { fireDependents } from "./dependents.js";
import { allows, type Use, usesOf } from "./limits.js";
import { policyDecides } from "./misfires.js";
import { callTask, cancel, endAttempt, finish, fire, outcomeOf, postpone, retryTimes, send, takeBack } from "./runs.js";
import { childrenHaveEnded, goThroughSteps, hasSteps } from "./task-steps.js";
import { type Seen, STORED_EARLY } from "./terms.js";
import { isGroupPaused, isJobPaused, isPaused, type Job, jobOf, type Run, type World } from "./world.js";

export interface Step {
  /** Time may move on without it. */
  optional?: boolean;
  /** Given a copy of the world that the step was listed for. */
  take(world: World): void;
}

/** A fire or a pending run whose time has come, or is about to. */
interface Due {
  job: Job | undefined;
  at: number;
  priority: number | undefined;
  run?: Run;
  uses: Use[];
  /** The ways to get its run. They give none if the misfire policy drops it. */
  ways(skipping: boolean): ((world: World) => Run | undefined)[];
}

function isHeldByPause(world: World, run: Run): boolean {
  const job = jobOf(world, run);
  if (run.attempt > 0 || run.holdsSince !== undefined) return false;
  return job
    ? (run.origin === "backfill" || run.backfill !== undefined || run.origin === "trigger") && isJobPaused(world, job)
    : isGroupPaused(world, run.group);
}

function dueWork(world: World): Due[] {
  const horizon = world.now + STORED_EARLY;
  const due: Due[] = [];
  world.open.forEach((run, index) => {
    if (run.state !== "pending" || run.dueAt > horizon || isHeldByPause(world, run)) return;
    const priority = run.backfill === undefined ? run.priority : -Infinity;
    const job = jobOf(world, run);
    due.push({
      job,
      at: run.dueAt,
      priority,
      run,
      uses: usesOf(world, job, run),
      ways: () => [(copy) => copy.open[index]],
    });
  });
  for (const [name, job] of Object.entries(world.jobs)) {
    job.triggers.forEach((trigger, index) => {
      if (trigger.next > horizon || isPaused(world, job, trigger)) return;
      const way = (byPolicy: boolean) => (copy: World) => {
        const run = fire(copy, copy.jobs[name]!, copy.jobs[name]!.triggers[index]!, byPolicy);
        if (!byPolicy || trigger.misfire !== "skip") return run;
        finish(copy, run, "misfired");
        return undefined;
      };
      // Where both policies drop an instant, either may be the one to record it.
      const ways = (skipping: boolean) => {
        const answers = policyDecides(trigger, world.now);
        return (skipping && answers.includes(true) ? [true, false] : answers).map(way);
      };
      due.push({ job, at: trigger.next, priority: trigger.priority, uses: usesOf(world, job, undefined), ways });
    });
  }
  return due;
}

/** On the executor, and under each of its limits. */
const hasRoom = (world: World, { uses }: Due) =>
  world.open.filter((run) => run.current).length < world.slots && uses.every((use) => allows(world, use));

/** The runs that keep this work from starting. */
function inTheWay(world: World, { job, run }: Due): Run[] {
  if (!job || job.definition.overlap === "allow" || run?.holdsSince !== undefined) return [];
  return world.open.filter((other) => other.job === job.definition.name && other.holdsSince !== undefined);
}

function overlapSteps(world: World, due: Due, holders: Run[]): Step[] {
  // A backfill's runs and live ones only wait for each other, and a retry that someone asked for waits its turn.
  if (due.at > world.now || due.run?.backfill !== undefined || due.run?.retriedByHand) return [];
  const live = holders.filter((run) => run.backfill === undefined);
  const { overlap } = due.job!.definition;
  // Work that was waiting for room when the other run started need not be looked at again until there is room.
  // Nor need work that was queued behind a run which ended at its very instant.
  const wasQueued = world.history.some(
    ({ job, finishedAt }) => job === due.job!.definition.name && finishedAt === due.at,
  );
  const isNew = (since: number) =>
    since < due.at - STORED_EARLY || (since <= due.at && hasRoom(world, due) && !wasQueued);
  if (overlap === "replace") {
    const indexes = live.filter((run) => !run.cancelled && !run.retriedByHand).map((run) => world.open.indexOf(run));
    const optional = !hasRoom(world, due) && !live.some((run) => isNew(run.sentAt!));
    return indexes.map((index) => ({ optional, take: (copy) => cancel(copy, copy.open[index]!) }));
  }
  // A fire that has a run already was not skipped at its instant, and a restart changes nothing about that.
  const hasWaited = due.run?.origin === "trigger";
  if (
    overlap !== "skip" ||
    !live.some((run) => run.holdsSince! - STORED_EARLY <= due.at || run.dueAt === due.at || (run.adopted && !hasWaited))
  )
    return [];
  // Nor need work that waits for a limit be looked at again when an edit brings in this policy.
  // And after a restart nobody knows whether the run in its way was already under way at its instant.
  const optional =
    !live.some((run) => isNew(run.sentAt!)) ||
    (hasWaited && (!hasRoom(world, due) || live.every((run) => run.adopted)));
  return due.ways(true).map((way) => ({
    optional,
    take(copy) {
      const run = way(copy);
      if (run) finish(copy, run, "skipped");
    },
  }));
}

/** Work with no limits is one queue. Other work is ordered only within its key, and the turns among those are left open. */
const queueOf = ({ uses, run }: Due) =>
  uses.length > 0 &&
  JSON.stringify([uses, run!.work?.limits, run!.job, run!.group, run!.task, run!.origin, run!.backfill]);

/** A fire that joins its key's queue at this very moment may come too late to pass a run that is there already. */
const goesBefore = (world: World, a: Due, b: Due) =>
  (a.at < b.at || (a.at === b.at && a.priority! > b.priority!)) &&
  queueOf(a) === queueOf(b) &&
  (a.run?.joinedAt !== world.now || b.run?.joinedAt === world.now);

/** An instant with limits gets its run at once, and waits as that. */
const fireSteps = (world: World, due: Due): Step[] =>
  world.slots === 0
    ? []
    : due.ways(false).map((way) => ({
        optional: due.at > world.now,
        take(copy) {
          const run = way(copy);
          if (run) run.joinedAt = copy.now;
        },
      }));

function startSteps(world: World): Step[] {
  const steps: Step[] = [];
  const ready: Due[] = [];
  for (const due of dueWork(world)) {
    const holders = inTheWay(world, due);
    if (holders.length > 0) steps.push(...overlapSteps(world, due, holders));
    else if (due.uses.length > 0 && !due.run) steps.push(...fireSteps(world, due));
    else if (hasRoom(world, due)) ready.push(due);
  }
  for (const due of ready.filter((each) => !ready.some((other) => goesBefore(world, other, each)))) {
    for (const way of due.ways(false)) {
      const take = (copy: World) => {
        const run = way(copy);
        if (run) send(copy, run);
      };
      steps.push({ optional: due.at > world.now, take });
    }
  }
  return steps;
}

function attemptSteps(world: World, run: Run, index: number, seen: Seen): Step[] {
  const { current } = run;
  if (!current) return [];
  if ((current.endsAt ?? run.sentAt!) > world.now) {
    // A run that was stored ahead of its time, and then cancelled, need not wait for that time to end.
    const isUnsent = current.endsAt === undefined && current.stopped;
    return isUnsent ? [{ optional: true, take: (copy) => takeBack(copy, copy.open[index]!) }] : [];
  }
  if (current.endsAt === undefined) {
    const call: Step = { take: (copy) => callTask(copy, copy.open[index]!) };
    return current.stopped ? [call, { take: (copy) => takeBack(copy, copy.open[index]!) }] : [call];
  }
  const outcome = outcomeOf(run);
  const ends = (retryTimes(world, run, outcome, seen) ?? [undefined]).map(
    (retryAt) => (copy: World) => endAttempt(copy, copy.open[index]!, outcome, retryAt),
  );
  if (current.stopped || !hasSteps(run)) return ends.map((take) => ({ take }));

  const ways = [{}, ...(world.calls[run.source]?.changedAt === world.now ? [{ isUnaware: true }] : [])];
  const whole = ways.flatMap((way) =>
    ends.map((end) => (copy: World) => {
      const own = copy.open[index]!;
      const left = goThroughSteps(copy, own, way);
      if (left === "passed") end(copy);
      else if (left === "child-failed") finish(copy, own, "failed");
      else postpone(copy, own, typeof left === "number" ? left : Infinity);
    }),
  );
  // Steps take no time on the clock, yet a cancellation at this moment may come between any two of them.
  const cutShort = (run.cancelled ? [0, 1, 2, 3] : []).map((most) => (copy: World) => {
    goThroughSteps(copy, copy.open[index]!, { most });
    finish(copy, copy.open[index]!, "cancelled");
  });
  return [...whole, ...cutShort].map((take) => ({ take }));
}

/** What parents and children learn of each other. */
function familySteps(world: World, run: Run, index: number): Step[] {
  if (run.isToBeCancelled && !run.cancelled) return [{ take: (copy) => cancel(copy, copy.open[index]!) }];
  return childrenHaveEnded(world, run) ? [{ take: (copy) => void (copy.open[index]!.dueAt = copy.now) }] : [];
}

/** Each dependent hears of endings in the order in which they happened. */
export function noticeSteps(world: World): Step[] {
  const oldest = world.notices.filter((notice) => notice === world.notices.find(({ job }) => job === notice.job));
  return oldest.map((notice) => ({
    take(copy: World) {
      copy.notices = copy.notices.filter((each) => each !== notice);
      fireDependents(copy, notice.job, notice.instant);
    },
  }));
}

export function stepsFrom(world: World, seen: Seen): Step[] {
  const backfills = world.backfills.flatMap((backfill, index) =>
    canGoOn(world, backfill, index)
      ? nextChoices(backfill).map((choice) => ({
          optional: ownRuns(world, index).length > 0,
          take: (copy: World) => goOn(copy, index, choice),
        }))
      : [],
  );
  const attempts = world.open.flatMap((run, index) => attemptSteps(world, run, index, seen));
  const families = world.open.flatMap((run, index) => familySteps(world, run, index));
  return [...attempts, ...families, ...noticeSteps(world), ...backfills, ...startSteps(world)];
}
