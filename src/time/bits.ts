/** The lowest bit set in `mask` at or above `from`, which is at most 31; -1 if there is none. */
export function nextBit(mask: number, from: number): number {
  const rest = mask & (-1 << from);
  return 31 - Math.clz32(rest & -rest);
}

function countBits(mask: number): number {
  let count = 0;
  for (let rest = mask; rest !== 0; rest &= rest - 1) count++;
  return count;
}

export function maskOf(values: readonly number[]): number {
  return values.reduce((mask, value) => mask | (1 << value), 0);
}

/** A set of hours, minutes or seconds, in two words that each stay a small integer. */
export class ClockSet {
  private readonly low: number;
  private readonly high: number;
  readonly first: number;
  readonly size: number;

  constructor(values: readonly number[]) {
    this.low = maskOf(values.filter((value) => value < 30));
    this.high = maskOf(values.filter((value) => value >= 30).map((value) => value - 30));
    this.first = this.next(0);
    this.size = this.countBelow(60);
  }

  /** The lowest member at or above `from`, which is at most 60; -1 if there is none. */
  next(from: number): number {
    const low = from < 30 ? nextBit(this.low, from) : -1;
    if (low >= 0) return low;
    const high = nextBit(this.high, from < 30 ? 0 : from - 30);
    return high < 0 ? -1 : high + 30;
  }

  has(value: number): boolean {
    return this.next(value) === value;
  }

  countBelow(limit: number): number {
    if (limit <= 30) return countBits(this.low & ~(-1 << limit));
    return countBits(this.low) + countBits(this.high & ~(-1 << (limit - 30)));
  }
}
