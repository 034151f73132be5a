/**
 * The reference model: every state that a scheduler which keeps the manual's promises could now be in.
 *
 * At each moment it takes the steps that are allowed in every order, and keeps the worlds in which the same tasks were
 * called and the same runs ended as in the real scheduler. History, when it is read, narrows them further. If none is left, a promise is broken.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import { outcomesOf } from "./calls.js";
import { Fingerprints } from "./fingerprints.js";
import { afterDowntime, afterRestart } from "./misfires.js";
import { abort, interrupt, timeoutOf } from "./runs.js";
import { noticeSteps, type Step, stepsFrom } from "./steps.js";
import { type Call, historyLine, isExpired, type Retention, seconds, type Seen } from "./terms.js";
import { copyOf, emptyWorld, isPaused, jobOf, type World } from "./world.js";

/** When very much happens at one moment, the search for further orders that fit ends after this many worlds. */
export interface Effort {
  whileComplete: number;
  /** Once one search has been cut short. */
  afterwards: number;
}

/** The search for the first order that fits may go on for this many times as long. */
const PATIENCE = 4;
/** Schedulers share the event loop with a search, and their connections time out unless they are given turns. */
const WORLDS_PER_TURN = 100;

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

/** Dependents hear of a run before retention deletes it, and any of them may be the first to hear. */
function afterRetention(world: World, retention: Retention, time: number): World[] {
  const expired = world.history.filter((run) => isExpired(run, retention, time));
  if (expired.length === 0) return [world];
  const fingerprints = new Fingerprints(time);
  let worlds = [{ ...world, now: time, prunedBefore: Math.max(world.prunedBefore, time - retention.maxAge) }];
  for (let left = world.notices.length; left > 0; left--) {
    const next = worlds.flatMap((each) => noticeSteps(each).map((step) => after(each, step)));
    worlds = [...new Map(next.map((each) => [fingerprints.of(each), each])).values()];
  }
  return worlds.map((each) => ({ ...each, history: each.history.filter((run) => !expired.includes(run)) }));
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
  /** A search has been cut short. The true world may have been missed, so a later `Mismatch` proves nothing. */
  isIncomplete = false;
  private worlds: World[];
  private hasCutSinceComparing = false;
  private comparedAt = -Infinity;

  constructor(
    private readonly slots: number,
    private readonly effort: Effort,
  ) {
    this.worlds = [emptyWorld(slots)];
  }

  /** For what all the worlds agree on, such as the time and the definitions. */
  get world(): World {
    return this.worlds[0]!;
  }

  get isCertain(): boolean {
    return this.worlds.length === 1 && !this.hasCutSinceComparing;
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
  async mayWork(seen: Seen) {
    this.worlds = await this.worldsAfter(seen, () => true);
  }

  async advanceTo(end: number, seen: Seen) {
    if (this.eventsSoFar(seen).length > 0) await this.settle(seen);
    while (this.world.now < end) {
      const times = seen.events.map(({ at }) => at);
      this.setClock(Math.min(end, ...times, ...this.worlds.map(nextEventOf)));
      await this.settle(seen);
    }
  }

  async jumpTo(time: number, seen: Seen) {
    this.setClock(time);
    for (const world of this.worlds) {
      const backfilling = world.open.filter((run) => run.backfill !== undefined && run.holdsSince !== undefined);
      const behind = backfilling.flatMap((run) => jobOf(world, run)?.triggers ?? []);
      for (const trigger of liveTriggers(world)) afterDowntime(trigger, time, behind.includes(trigger));
    }
    await this.settle(seen);
  }

  /** The scheduler stops, aborting its tasks. Retention may run before another starts at `time`. */
  async restartAt(time: number, retention: Retention | undefined, seen: Seen) {
    for (const world of this.worlds) {
      world.slots = 0;
      for (const run of world.open.filter(({ current }) => current)) interrupt(world, run);
    }
    this.worlds = await this.worldsAfter(seen, (world) => !world.open.some(({ current }) => current));
    for (const world of this.worlds) {
      world.slots = this.slots;
      for (const run of world.open) if (run.holdsSince !== undefined) run.adopted = true;
      for (const trigger of liveTriggers(world)) afterRestart(trigger, time);
    }
    if (retention) this.worlds = this.worlds.flatMap((world) => afterRetention(world, retention, time));
    await this.jumpTo(time, seen);
  }

  compareHistory(lines: string[]) {
    const real = lines.toSorted();
    const text = real.join();
    const allowed = this.worlds.map((world) => [...world.open, ...world.history].map(historyLine).sort());
    this.worlds = this.worlds.filter((_, i) => allowed[i]!.join() === text);
    if (this.worlds.length === 0) throw mismatch("History differs.", real, allowed);
    this.comparedAt = this.world.now;
    this.hasCutSinceComparing = false;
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
  async settle(seen: Seen) {
    const { now } = this.world;
    this.worlds = await this.worldsAfter(seen, (_, isAtRest) => isAtRest, "all events");
    for (const world of this.worlds) {
      world.events = [];
      for (const trigger of liveTriggers(world)) trigger.seenAt = now;
    }
    seen.events = seen.events.filter(({ at }) => at > now);
  }

  /** The wanted worlds that fit the events seen so far. Throws if there is none. */
  private async worldsAfter(
    seen: Seen,
    isWanted: Goal,
    accountsFor: "all events" | "some events" = "some events",
  ): Promise<World[]> {
    const real = this.eventsSoFar(seen);
    const isComplete = ({ events }: World) => accountsFor === "some events" || events.length === real.length;
    const worlds = await this.explore(seen, real, (world, isAtRest) => isWanted(world, isAtRest) && isComplete(world));
    if (worlds.length > 0) return worlds;
    if (this.isIncomplete)
      throw new Mismatch(`No order that was tried fits what happened at ${seconds(this.world.now)}.`);
    const allowed = (await this.explore(seen, undefined, isWanted)).map(({ events }) => events);
    throw mismatch(
      `The tasks that are called and the runs that end at ${seconds(this.world.now)} differ.`,
      real,
      allowed,
    );
  }

  /** The wanted worlds among those that steps lead to, with no events but the `real` ones. */
  private async explore(seen: Seen, real: string[] | undefined, isWanted: Goal): Promise<World[]> {
    const enough = this.isIncomplete ? this.effort.afterwards : this.effort.whileComplete;
    const fits = ({ events }: World) => !real || without(events, real).length === 0;
    const fingerprints = new Fingerprints(this.comparedAt);
    const found: World[] = [];
    const visited = new Set<string>();
    const waiting = this.worlds.filter(fits);
    for (let taken = 1; waiting.length > 0; taken++) {
      if (taken % WORLDS_PER_TURN === 0) await nextTurn();
      const world = waiting.pop()!;
      // A world that has had no rival can have no twin.
      if (waiting.length + found.length + visited.size > 0) {
        const print = fingerprints.of(world);
        if (visited.has(print)) continue;
        if (visited.size >= (found.length > 0 ? enough : enough * PATIENCE)) {
          if (real) this.isIncomplete = this.hasCutSinceComparing = true;
          break;
        }
        visited.add(print);
      }
      const steps = stepsFrom(world, seen);
      const isAtRest = steps.every((step) => step.optional);
      if (isWanted(world, isAtRest)) found.push(world);
      const next = steps.map((step) => after(world, step)).filter((each) => each.events === world.events || fits(each));
      // The scheduler's own order is tried first, so that a crowded moment is soon explained.
      const order = real ?? [];
      const rank = ({ events }: World) =>
        events === world.events || !real ? order.length : order.indexOf(events[world.events.length]!);
      waiting.push(...next.sort((a, b) => rank(a) - rank(b)).reverse());
    }
    return found;
  }
}
