/**
 * The reference model: every state that a scheduler which keeps the manual's promises could now be in.
 *
 * At each moment it takes the steps that are allowed in every order, and keeps the worlds in which the same tasks were
 * called as the real scheduler called. History, when it is read, narrows them further. If none is left, a promise is broken.
 */
import { outcomesOf } from "./calls.js";
import { afterDowntime } from "./misfires.js";
import { abort, endAttempt, retryTimes, takeBack, timeoutOf } from "./runs.js";
import { stepsFrom } from "./steps.js";
import { type Call, historyLine, isExpired, type Retention, seconds, type Seen } from "./terms.js";
import { copyOf, emptyWorld, fingerprint, isPaused, type World } from "./world.js";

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
  return new Mismatch([title, ...differences.sort((a, b) => a.length - b.length)[0]!].join("\n"));
}

function nextEventOf(world: World): number {
  const times = [
    ...Object.values(world.jobs).flatMap((job) => job.triggers.map((trigger) => trigger.next)),
    ...world.open.flatMap((run) => [run.current?.endsAt ?? run.dueAt, timeoutOf(run)]),
  ];
  return Math.min(...times.filter((time) => time > world.now));
}

const liveTriggers = (world: World) =>
  Object.values(world.jobs).flatMap((job) => job.triggers.filter((trigger) => !isPaused(world, job, trigger)));

export class Model {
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

  /** The scheduler works between one call and the next, but need not. Calls in one group are all or nothing. */
  call(groups: { call: Call; answer: string }[][], seen: Seen) {
    groups.forEach((group, i) => {
      if (i > 0) this.worlds = this.explore(seen, this.startsNow(seen), "anywhere");
      for (const { call, answer } of group) {
        const outcomes = this.worlds.flatMap((world) => outcomesOf(world, call));
        this.worlds = outcomes.filter((outcome) => outcome.answer === answer).map(({ world }) => world);
        const allowed = outcomes.map((outcome) => [outcome.answer]);
        if (this.worlds.length === 0) throw mismatch(`The answer to ${call.call} differs.`, [answer], allowed);
      }
    });
    this.settle(seen);
  }

  advanceTo(end: number, seen: Seen) {
    if (this.startsNow(seen).length > 0) this.settle(seen);
    while (this.world.now < end) {
      const starts = seen.starts.map(({ at }) => at).filter((at) => at > this.world.now);
      this.setClock(Math.min(end, ...starts, ...this.worlds.map(nextEventOf)));
      this.settle(seen);
    }
  }

  jumpTo(time: number, seen: Seen) {
    this.setClock(time);
    for (const world of this.worlds) for (const trigger of liveTriggers(world)) afterDowntime(trigger, time);
    this.settle(seen);
  }

  /** The scheduler stops, aborting its tasks. Retention may run before another starts at `time`. */
  restartAt(time: number, retention: Retention | undefined, seen: Seen) {
    for (const world of this.worlds) {
      world.slots = 0;
      for (const run of world.open.filter(({ current }) => current)) {
        if (run.current!.endsAt === undefined) {
          takeBack(world, run);
          continue;
        }
        const outcome = run.current!.stopped ?? "lost";
        endAttempt(world, run, outcome, retryTimes(world, run, outcome, seen)?.[0]);
      }
    }
    this.worlds = this.explore(seen, [], "anywhere");
    for (const world of this.worlds) {
      world.slots = this.slots;
      for (const trigger of liveTriggers(world)) if (trigger.next <= world.now) trigger.doubtfulThrough = time; // FAULT room
      const expired = retention ? world.history.filter((run) => isExpired(run, retention, time)) : [];
      if (expired.length === 0) continue;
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

  private startsNow(seen: Seen): string[] {
    return seen.starts.filter(({ at }) => at === this.world.now).map(({ line }) => line);
  }

  private setClock(time: number) {
    for (const world of this.worlds) {
      world.now = time;
      for (const run of world.open) if (timeoutOf(run) <= time) abort(world, run, "timed-out", timeoutOf(run));
    }
  }

  private settle(seen: Seen) {
    const real = this.startsNow(seen);
    const worlds = this.explore(seen, real, "at rest").filter(({ starts }) => starts.length === real.length);
    if (worlds.length === 0) {
      const allowed = this.explore(seen, undefined, "at rest").map(({ starts }) => starts);
      throw mismatch(`The tasks called at ${seconds(this.world.now)} differ.`, real, allowed);
    }
    for (const world of worlds) {
      world.starts = [];
      for (const trigger of liveTriggers(world)) trigger.seenAt = world.now;
    }
    this.worlds = worlds;
  }

  /** The worlds that steps lead to, calling no tasks but those of `starts`. */
  private explore(seen: Seen, starts: string[] | undefined, stop: "at rest" | "anywhere"): World[] {
    const found: World[] = [];
    const visited = new Set<string>();
    const waiting = [...this.worlds];
    for (let world; (world = waiting.pop());) {
      if (starts && without(world.starts, starts).length > 0) continue;
      if (waiting.length + found.length + visited.size > 0) {
        const print = fingerprint(world, this.comparedAt);
        if (visited.has(print)) continue;
        visited.add(print);
      }
      const steps = stepsFrom(world, seen);
      if (stop === "anywhere" || steps.every((step) => step.optional)) found.push(world);
      for (const step of steps) {
        const copy = copyOf(world);
        step.take(copy);
        waiting.push(copy);
      }
    }
    return found;
  }
}
