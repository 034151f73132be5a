/** Evenly spaced instants from `first` to `last`. `step` means nothing if those are equal. */
export interface Progression {
  first: number;
  last: number;
  step: number;
}

/**
 * A set of instants, held as progressions whose spans do not overlap. A regular schedule needs only a few of them,
 * however often it fires. It gives right answers about an instant from just the last progression to start by then.
 */
export class InstantSet {
  /** The progressions that `add` has made or altered. The `first` of one never changes. */
  readonly changed = new Set<Progression>();

  /** `progressions` are in order. */
  constructor(private readonly progressions: Progression[] = []) {}

  /** The latest member that is not after `time`. */
  latestBy(time: number): number | undefined {
    const found = this.progressions[this.countStartedBy(time) - 1];
    if (!found) return undefined;
    return time >= found.last ? found.last : time - ((time - found.first) % found.step);
  }

  has(instant: number): boolean {
    return this.latestBy(instant) === instant;
  }

  add(instant: number): void {
    const previous = this.latestBy(instant);
    if (previous === instant) return;
    const index = this.countStartedBy(instant);
    const before = this.progressions[index - 1];
    const fresh = [{ first: instant, last: instant, step: 0 }];
    if (before && instant < before.last) {
      fresh.push({ ...before, first: previous! + before.step });
      before.last = previous!;
      this.changed.add(before);
    } else if (before && (before.first === before.last || instant === before.last + before.step)) {
      before.step = instant - before.last;
      before.last = instant;
      this.changed.add(before);
      return;
    }
    this.progressions.splice(index, 0, ...fresh);
    for (const each of fresh) this.changed.add(each);
  }

  private countStartedBy(time: number): number {
    let low = 0;
    for (let high = this.progressions.length; low < high;) {
      const middle = (low + high) >>> 1;
      if (this.progressions[middle]!.first <= time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
