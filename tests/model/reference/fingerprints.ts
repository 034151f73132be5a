/** Tells worlds that are the same from those that are not, so that a search visits each once. */
import { historyLine } from "./terms.js";
import type { Run, World } from "./world.js";

const unordered = (numbers: number[]) => numbers.sort((a, b) => a - b).join();

/** For one search. What worlds share is never changed, so it is written out once and goes by a number from then on. */
export class Fingerprints {
  private readonly numbers = new Map<string, number>();
  private readonly shared = new WeakMap<object, number>();
  private readonly fieldPlaces = new Map<string, number>();

  /** The worlds' histories must be the same before `since`, in all that the scheduler's history shows. */
  constructor(private readonly since: number) {}

  of(world: World): string {
    const triggers = Object.values(world.jobs).flatMap((job) => job.triggers);
    const marks = triggers.map((each) => [
      each.id,
      each.next,
      each.last,
      each.missedThrough,
      each.doubtfulThrough,
      each.behindOwnRunAt,
    ]);
    return [
      this.numberOf(marks.join()),
      unordered(world.open.map((run) => this.numberOf(this.textOf(run)))),
      this.once(world.history, (history) => {
        const recent = history.filter((run) => run.finishedAt! >= this.since);
        // History does not show whether a cancelled run had begun its sleep, yet a retry by hand goes on from there.
        const sleeps = history.filter((run) => run.sleepsUntil !== undefined);
        return unordered([
          ...recent.map((run) => this.once(run, () => this.textOf(run))),
          ...sleeps.map((run) => this.numberOf(`${historyLine(run)} ${run.sleepsUntil}`)),
        ]);
      }),
      this.once(world.notices, (notices) => JSON.stringify(notices.toSorted((a, b) => a.job.localeCompare(b.job)))),
      world.backfills.map(({ running, left, nextAt }) => [running, left.length, nextAt]),
      this.once(world.keys, JSON.stringify),
      this.once(world.starts, (starts) => unordered(starts.map((start) => this.once(start, JSON.stringify)))),
      this.once(world.calls, (calls) =>
        unordered(Object.entries(calls).map((call) => this.numberOf(JSON.stringify(call)))),
      ),
      this.once(world.keptRuns, (kept) => String(Object.values(kept).flat().length)),
      unordered(world.events.map((line) => this.numberOf(line))),
    ].join("|");
  }

  /** The order in which its fields were set makes no difference. */
  private textOf(run: Run): string {
    const values: unknown[] = [];
    for (const field in run) {
      const value = run[field as keyof Run];
      if (value === undefined) continue;
      values[placeIn(this.fieldPlaces, field)] = typeof value === "object" ? this.once(value, JSON.stringify) : value;
    }
    return values.join("|");
  }

  private once<T extends object>(value: T, write: (value: T) => string): number {
    let number = this.shared.get(value);
    if (number === undefined) this.shared.set(value, (number = this.numberOf(write(value))));
    return number;
  }

  private numberOf(text: string): number {
    return placeIn(this.numbers, text);
  }
}

/** Texts are numbered as they are first met. */
function placeIn(places: Map<string, number>, text: string): number {
  let place = places.get(text);
  if (place === undefined) places.set(text, (place = places.size));
  return place;
}
