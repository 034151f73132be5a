import { ByFence } from "../../../link/by-fence.js";
import type { CachedRun } from "./run.js";

const FENCES_PER_EPOCH = 2 ** 32;

/** A shard at the epoch at which this node owns it. */
export class OwnedShard {
  /** Its attempts that have been started and whose end has not been applied, by fence. */
  readonly running = new ByFence<CachedRun>();
  private fences = 0;

  constructor(
    readonly id: number,
    readonly epoch: number,
  ) {}

  /** Rises within an epoch and from each epoch to the next, so also from one owner to the next. */
  nextFence(): number {
    if (++this.fences === FENCES_PER_EPOCH) throw new Error("a shard has used all the fences of its epoch");
    return this.epoch * FENCES_PER_EPOCH + this.fences;
  }
}
