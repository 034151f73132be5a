/** Enough to fill the nodes' batches, so no more is granted than this or than may be in doubt. Only very quick tasks reach it. */
const AMPLE_CREDIT = 10_000;
/** A task that takes longer gains little from having its successor at hand, and earns no queue. */
const QUICK = 200;

/**
 * How much work nodes may assign to an executor: its concurrency, and a queue of as much as it finished in the last tick
 * or two. Most of that queue waits at the nodes; see `divideLimits`.
 * Within a burst every result lengthens the queue by one, so the credit doubles each time that a node refills it.
 */
export class Capacity {
  private thisTick = 0;
  private lastTick = 0;

  constructor(private readonly concurrency: number) {}

  finished(ranFor: number): void {
    if (ranFor < QUICK) this.thisTick++;
  }

  tick(): void {
    this.lastTick = this.thisTick;
    this.thisTick = 0;
  }

  /** A node may use what the others leave, and can always count on an even share. */
  window(nodes: number, others: number): number {
    const total = Math.min(
      this.concurrency + this.thisTick + this.lastTick,
      Math.max(AMPLE_CREDIT, 2 * this.concurrency),
    );
    return Math.max(1, Math.floor(total / nodes), total - others);
  }
}
