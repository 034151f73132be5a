import { setImmediate as nextTurn } from "node:timers/promises";

const SLICE = 4;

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
}

export async function mapPaced<T, U>(items: readonly T[], map: (item: T, index: number) => U): Promise<U[]> {
  const pacer = new Pacer();
  const mapped: U[] = [];
  for (const item of items) {
    mapped.push(map(item, mapped.length));
    if (pacer.isDue) await pacer.rest();
  }
  return mapped;
}
