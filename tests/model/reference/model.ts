/**
 * The reference model: every state that a scheduler which keeps the manual's promises could now be in.
 *
 * At each moment it takes the steps that are allowed in every order, and keeps the worlds in which the same tasks were
 * called and the same runs ended as in the real scheduler. History, when it is read, narrows them further. If none is left, a promise is broken.
 */
import { outcomesOf } from "./calls.js";
import { fireDependents } from "./dependents.js";
import { afterDowntime, afterRestart } from "./misfires.js";
import { abort, interrupt, timeoutOf } from "./runs.js";
import { type Step, stepsFrom } from "./steps.js";
import { type Call, historyLine, isExpired, type Retention, seconds, type Seen } from "./terms.js";
import { copyOf, emptyWorld, fingerprint, isPaused, jobOf, type World } from "./world.js";

/** When very much happens at one moment, the search for further orders that fit ends after this many worlds. */
const ENOUGH_WORLDS = 2000;
/** And the search for the first one after this many. */
const MOST_WORLDS = 8000;

type Goal = (world: World, isAtRest: boolean) => boolean;

export class Mismatch extends Error {}

/** What is in `lines` and not in `others`, counting repeats. */
function without(lines: readonly string[], others: readonly string[]): string[] {
  const left = [...lines];
  for (const line of others) if (left.includes(line)) left.splice(left.indexOf(line), 1);
  return left;
}

/** Shows the real lines beside the nearest of those that are allowed. */
function mismatch(title: string, real: readonly string[], allowed: (readonly string[])[]): Mismatch {
  const differences = allowed.map((lines) => [
    ...without(real, lines).map((line) => `  only in the scheduler: ${line}`),
    ...without(lines, real).map((line) => `  only in the model:     ${line}`),
  ]);
  return new Mismatch([title, ...(differences.sort((a, b) => a.length - b.length)[0] ?? [])].join("\n"));
}

function after(world: World, step: Step): World {
  const copy = copyOf(world);
  step.take(copy);
  return copy;
}

function nextEventOf(world: World): number {
  const times = [
    ...Object.values(world.jobs).flatMap((job) => job.triggers.map((trigger) => trigger.next)),
    ...world.open.flatMap((run) => [run.current?.endsAt ?? run.dueAt, timeoutOf(run)]),
    ...world.starts.map(({ countsUntil }) => countsUntil),
  ];
  return Math.min(...times.filter((time) => time > world.now));
}

const liveTriggers = (world: World) =>
  Object.values(world.jobs).flatMap((job) => job.triggers.filter((trigger) => !isPaused(world, job, trigger)));

export class Model {
  /** A search has been ended early. The world that is the true one may have been missed, so nothing later can be judged. */
  isIncomplete = false;
  private worlds: World[];
  private comparedAt = -Infinity;

  constructor(private readonly slots: number) {
    this.worlds = [emptyWorld(slots)];
  }

  /** For what all the worlds agree on, such as the time and the definitions. */
  get world(): World {
    return this.worlds[0]!;
  }

  get isCertain(): boolean {
    return this.worlds.length === 1;
  }

  /** Calls that take effect together, or not at all. */
  call(calls: { call: Call; answer: string }[], { rollBack = false } = {}) {
    let { worlds } = this;
    for (const { call, answer } of calls) {
      const outcomes = worlds.flatMap((world) => outcomesOf(world, call));
      worlds = outcomes.filter((outcome) => outcome.answer === answer).map(({ world }) => world);
      const allowed = outcomes.map((outcome) => [outcome.answer]);
      if (worlds.length === 0) throw mismatch(`The answer to ${call.call} differs.`, [answer], allowed);
    }
    if (!rollBack) this.worlds = worlds;
  }

  /** The scheduler does any part of what is due. */
  mayWork(seen: Seen) {
    this.worlds = this.worldsAfter(seen, () => true);
  }

  advanceTo(end: number, seen: Seen) {
    if (this.eventsSoFar(seen).length > 0) this.settle(seen);
    while (this.world.now < end) {
      const times = seen.events.map(({ at }) => at);
      this.setClock(Math.min(end, ...times, ...this.worlds.map(nextEventOf)));
      this.settle(seen);
    }
  }

  jumpTo(time: number, seen: Seen) {
    this.setClock(time);
    for (const world of this.worlds) {
      const backfilling = world.open.filter((run) => run.backfill !== undefined && run.holdsSince !== undefined);
      const behind = backfilling.flatMap((run) => jobOf(world, run)?.triggers ?? []);
      for (const trigger of liveTriggers(world)) afterDowntime(trigger, time, behind.includes(trigger));
    }
    this.settle(seen);
  }

  /** The scheduler stops, aborting its tasks. Retention may run before another starts at `time`. */
  restartAt(time: number, retention: Retention | undefined, seen: Seen) {
    for (const world of this.worlds) {
      world.slots = 0;
      for (const run of world.open.filter(({ current }) => current)) interrupt(world, run);
    }
    this.worlds = this.worldsAfter(seen, (world) => !world.open.some(({ current }) => current));
    for (const world of this.worlds) {
      world.slots = this.slots;
      for (const run of world.open) if (run.holdsSince !== undefined) run.adopted = true;
      for (const trigger of liveTriggers(world)) afterRestart(trigger, time);

      const expired = retention ? world.history.filter((run) => isExpired(run, retention, time)) : [];
      if (expired.length === 0) continue;
      // Dependents hear of a run before retention deletes it.
      const { notices } = world;
      [world.now, world.notices] = [time, []];
      for (const { job, instant } of notices) fireDependents(world, job, instant);
      world.history = world.history.filter((run) => !expired.includes(run));
      world.prunedBefore = Math.max(world.prunedBefore, time - retention!.maxAge);
    }
    this.jumpTo(time, seen);
  }

  compareHistory(lines: string[]) {
    const real = lines.toSorted();
    const allowed = this.worlds.map((world) => [...world.open, ...world.history].map(historyLine).sort());
    this.worlds = this.worlds.filter((_, i) => allowed[i]!.join() === real.join());
    if (this.worlds.length === 0) throw mismatch("History differs.", real, allowed);
    this.comparedAt = this.world.now;
  }

  private eventsSoFar(seen: Seen): string[] {
    return seen.events.filter(({ at }) => at <= this.world.now).map(({ line }) => line);
  }

  private setClock(time: number) {
    for (const world of this.worlds) {
      world.now = time;
      for (const run of world.open) if (timeoutOf(run) <= time) abort(world, run, "timed-out", timeoutOf(run));
    }
  }

  /** The scheduler does all that is due. */
  settle(seen: Seen) {
    const { now } = this.world;
    this.worlds = this.worldsAfter(seen, (_, isAtRest) => isAtRest, "all events");
    for (const world of this.worlds) {
      world.events = [];
      for (const trigger of liveTriggers(world)) trigger.seenAt = now;
    }
    seen.events = seen.events.filter(({ at }) => at > now);
  }

  /** The wanted worlds that fit the events seen so far. Throws if there is none. */
  private worldsAfter(seen: Seen, isWanted: Goal, accountsFor: "all events" | "some events" = "some events"): World[] {
    const real = this.eventsSoFar(seen);
    const isComplete = ({ events }: World) => accountsFor === "some events" || events.length === real.length;
    const worlds = this.explore(seen, real, (world, isAtRest) => isWanted(world, isAtRest) && isComplete(world));
    if (worlds.length > 0) return worlds;
    if (this.isIncomplete) throw new Mismatch("Too much happens at once to follow.");
    const allowed = this.explore(seen, undefined, isWanted).map(({ events }) => events);
    throw mismatch(
      `The tasks that are called and the runs that end at ${seconds(this.world.now)} differ.`,
      real,
      allowed,
    );
  }

  /** The wanted worlds among those that steps lead to, with no events but the `real` ones. */
  private explore(seen: Seen, real: string[] | undefined, isWanted: Goal): World[] {
    const found: World[] = [];
    const visited = new Set<string>();
    const waiting = [...this.worlds];
    while (waiting.length > 0 && visited.size < (found.length > 0 ? ENOUGH_WORLDS : MOST_WORLDS)) {
      const world = waiting.pop()!;
      if (real && without(world.events, real).length > 0) continue;
      // A world that has had no rival can have no twin.
      if (waiting.length + found.length + visited.size > 0) {
        const print = fingerprint(world, this.comparedAt);
        if (visited.has(print)) continue;
        visited.add(print);
      }
      const steps = stepsFrom(world, seen);
      if (
        isWanted(
          world,
          steps.every((step) => step.optional),
        )
      )
        found.push(world);
      const next = steps.map((step) => after(world, step));
      // The scheduler's own order is tried first, so that a crowded moment is soon explained.
      const order = real ?? [];
      const rank = ({ events }: World) => [...order, events[world.events.length]].indexOf(events[world.events.length]);
      waiting.push(...next.sort((a, b) => rank(a) - rank(b)).reverse());
    }
    if (real && waiting.length > 0) this.isIncomplete = true;
    return found;
  }
}
