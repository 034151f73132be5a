import { ByFence } from "../../../link/by-fence.js";
import type { ShardRow } from "../../../store/tables.js";
import type { CachedRun } from "./run.js";

/** More fences than a shard could use in a millisecond. It keeps them to 15 digits, which are quicker to parse. */
const FENCES_PER_MILLISECOND = 256;
/** Few enough that the stored limit is only milliseconds ahead of the clock. */
const RESERVED_AT_ONCE = 16_384;

/**
 * A shard at the epoch at which this node owns it.
 *
 * Its fences only rise. They start above the limit that earlier owners stored, which holds whatever the clock does. They
 * also start above the present time, which holds when the store has been restored from a backup with an older limit.
 */
export class OwnedShard {
  /** Its attempts that have been started and whose end has not been applied, by fence. */
  readonly running = new ByFence<CachedRun>();
  readonly id: number;
  readonly epoch: number;
  /** What all its dispatches have in common, as JSON text that a fence completes. */
  readonly membersBeforeFence: string;
  /** As far as this node knows, the `fence_limit` that has been committed. */
  fenceLimit: number;
  private lastFence: number;

  constructor({ id, epoch, fence_limit: limit }: Omit<ShardRow, "owner">, storeTime: number) {
    this.id = id;
    this.epoch = epoch;
    this.membersBeforeFence = `,"shard":${id},"epoch":${epoch},"fence":`;
    this.fenceLimit = limit;
    this.lastFence = Math.max(limit, storeTime * FENCES_PER_MILLISECOND);
  }

  /** The limit to commit along with the fences given out so far; undefined if the stored one covers them. */
  get limitToStore(): number | undefined {
    return this.lastFence > this.fenceLimit ? this.lastFence + RESERVED_AT_ONCE : undefined;
  }

  nextFence(): number {
    return ++this.lastFence;
  }
}
