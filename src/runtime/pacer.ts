import { setImmediate as nextTurn } from "node:timers/promises";
import { performance } from "./timers.js";

/** Milliseconds of work between two rests. A fire takes a dozen turns of the event loop, and waits this long in each. */
const SLICE = 1;

/** Lets a long computation share the event loop with firing and heartbeats: `if (pacer.isDue) await pacer.rest()`. */
export class Pacer {
  private restAt = performance.now() + SLICE;

  get isDue(): boolean {
    return performance.now() >= this.restAt;
  }

  async rest(): Promise<void> {
    await nextTurn();
    this.restAt = performance.now() + SLICE;
  }

  async each<T>(items: Iterable<T>, visit: (item: T) => unknown): Promise<void> {
    for (const item of items) {
      visit(item);
      if (this.isDue) await this.rest();
    }
  }
}

export async function mapPaced<T, U>(items: Iterable<T>, map: (item: T, index: number) => U): Promise<U[]> {
  const mapped: U[] = [];
  await new Pacer().each(items, (item) => mapped.push(map(item, mapped.length)));
  return mapped;
}
