import { createHash } from "node:crypto";

/** The same seed gives the same choices. */
export class Random {
  private drawn = 0;

  constructor(private readonly seed: string) {}

  /** A whole number from `low` to `high`. */
  between(low: number, high: number): number {
    return (
      low +
      (createHash("sha256")
        .update(`${this.seed} ${this.drawn++}`)
        .digest()
        .readUInt32BE() %
        (high - low + 1))
    );
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)]!;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]!);
  }
}
