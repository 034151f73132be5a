/** Gaps are closed once there are this many more of them than of items. */
const SLACK = 32;

/**
 * One shard's dispatches, as both ends of a link keep them. Fences rise, so this is a sorted list that grows at its
 * end. A Map would box and hash each fence, at several times the cost.
 */
export class ByFence<T extends object> {
  private fences: number[] = [];
  private items: (T | undefined)[] = [];
  private gaps = 0;

  get(fence: number): T | undefined {
    const index = this.indexFor(fence);
    return index < this.fences.length && this.fences[index] === fence ? this.items[index] : undefined;
  }

  /** The fence must not be in use. */
  add(fence: number, item: T): void {
    const index = this.indexFor(fence);
    if (index === this.fences.length) {
      this.fences.push(fence);
      this.items.push(item);
    } else {
      // Ahead of any gap that had the same fence, so this is the one that is found.
      this.fences.splice(index, 0, fence);
      this.items.splice(index, 0, item);
    }
  }

  delete(fence: number): void {
    const index = this.indexFor(fence);
    if (this.fences[index] !== fence || !this.items[index]) return;
    this.items[index] = undefined;
    if (2 * ++this.gaps < this.items.length + SLACK) return;
    this.fences = this.fences.filter((_, i) => this.items[i]);
    this.items = this.values();
    this.gaps = 0;
  }

  /** A copy, in order of fence. */
  values(): T[] {
    return this.items.filter((item) => item !== undefined);
  }

  /** The first place whose fence is not below this one. */
  private indexFor(fence: number): number {
    const { fences } = this;
    let high = fences.length;
    if (high === 0 || fences[high - 1]! < fence) return high;
    for (let low = 0; low < high;) {
      const middle = (low + high) >>> 1;
      if (fences[middle]! < fence) low = middle + 1;
      else high = middle;
    }
    return high;
  }
}
