/**
 * What this node believes of the buckets that its work needs. A belief only saves tries: one that is too hopeful is
 * corrected by the commit, and one that is too gloomy by a timer, by the end of an attempt here, or by a poll.
 */
import TinyQueue from "tinyqueue";
import { type Limit, type LimitOverrides, withOverride } from "../../../../model/run-limit.js";
import { type Bucket, claimIsOutdated, emptyBucket, freeFrom, mayTake } from "../../../../runs/limits/bucket.js";
import { Line } from "./line.js";

export class CachedBucket {
  /** Taken to be empty until the store has said otherwise. */
  state: Bucket = emptyBucket();
  isKnown = false;
  /** Another node has taken a place that this one was about to. */
  hasLostRace = false;
  /** Of the attempts in `state.taken`, at least this many end in this node's batches. */
  own = 0;
  /** The number of queues that need it. */
  users = 0;
  /** The amounts that its queues have given. With more than one, a queue may be free to go while one ahead of it is not. */
  amounts: string[] = [];
  wakeAt = Infinity;
  readonly line: Line = new Line(this);

  constructor(readonly id: string) {}
}

type Timer = [at: number, bucket: CachedBucket];

const byTime = (a: Timer, b: Timer): number => a[0] - b[0];

/** The timers of dropped buckets are swept out once there are twice as many timers as buckets, and this many more. */
const SPARE_TIMERS = 1000;

export class Buckets {
  overrides: LimitOverrides = new Map();
  private readonly byId = new Map<string, CachedBucket>();
  /** Those that another node may change, and that this one waits for or has a claim on. */
  private readonly watched = new Set<CachedBucket>();
  private timers = new TinyQueue<Timer>([], byTime);

  /** `claimant` gives this node's id, or undefined while the node is alone. */
  constructor(readonly claimant: () => string | undefined) {}

  get nextWakeAt(): number {
    return this.timers.length > 0 ? this.timers.peek()![0] : Infinity;
  }

  all(): Iterable<CachedBucket> {
    return this.byId.values();
  }

  find(id: string): CachedBucket | undefined {
    return this.byId.get(id);
  }

  get(id: string): CachedBucket {
    let bucket = this.byId.get(id);
    if (!bucket) this.byId.set(id, (bucket = new CachedBucket(id)));
    return bucket;
  }

  dropIfUnused(bucket: CachedBucket): void {
    if (bucket.users > 0 || bucket.own > 0) return;
    this.byId.delete(bucket.id);
    bucket.wakeAt = Infinity;
    if (this.timers.length < 2 * this.byId.size + SPARE_TIMERS) return;
    const live = this.timers.data.filter(([at, { wakeAt }]) => at === wakeAt);
    this.timers = new TinyQueue(live, byTime);
  }

  allows({ state }: CachedBucket, limit: Limit, now: number): boolean {
    return mayTake(state, withOverride(limit, this.overrides), this.claimant(), now);
  }

  /** Arranges to hear when a bucket that allows nothing now may do so again. */
  awaitPlace(bucket: CachedBucket, limit: Limit, now: number): void {
    const time = freeFrom(bucket.state, withOverride(limit, this.overrides));
    if (time > now && time < bucket.wakeAt) this.timers.push([(bucket.wakeAt = time), bucket]);
    if (this.isAwaitedElsewhere(bucket)) this.watched.add(bucket);
  }

  /** A bucket whose timer has run out. */
  popWoken(now: number): CachedBucket | undefined {
    while (this.nextWakeAt <= now) {
      const [time, bucket] = this.timers.pop()!;
      if (bucket.wakeAt !== time) continue;
      bucket.wakeAt = Infinity;
      return bucket;
    }
    return undefined;
  }

  /** Whether this node's work waits for it, while other nodes use it too. */
  isAwaitedElsewhere({ line, state, own, hasLostRace }: CachedBucket): boolean {
    return line.length > 0 && (state.taken > own || hasLostRace || state.claims.length > 0);
  }

  /** Up to `count` of the buckets that must be read from the store, taking them in turn. */
  takeToPoll(count: number, now: number): CachedBucket[] {
    const node = this.claimant();
    const taken: CachedBucket[] = [];
    for (const bucket of this.watched) {
      if (taken.length === count) break;
      this.watched.delete(bucket);
      if (this.isAwaitedElsewhere(bucket) || (node && claimIsOutdated(bucket.state, node, false, now)))
        taken.push(bucket);
    }
    for (const bucket of taken) this.watched.add(bucket);
    return taken;
  }
}
