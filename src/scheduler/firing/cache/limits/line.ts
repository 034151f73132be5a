import type { LimitUse } from "../../../../runs/limits/uses.js";
import { EntryQueue } from "../entry-queue.js";
import type { CachedBucket } from "./buckets.js";

/** The due, cached runs of one limited lane. It stands in exactly one line, and starts one run for each turn. */
export class LimitQueue {
  entries = new EntryQueue();
  /** How many of its buckets' lines it has been through for its next run. */
  passed = 0;
  /** The limit in whose line it last stood. */
  waitedFor: LimitUse | undefined;
  line: Line | undefined;
  ahead: LimitQueue | undefined;
  behind: LimitQueue | undefined;

  constructor(
    readonly lane: string,
    public uses: LimitUse[],
    /** One for each use. */
    readonly buckets: CachedBucket[],
    /** Where it waits for an executor. */
    readonly roomLine: Line,
  ) {}
}

/** Queues that wait for the same thing, first come first served: a place in a bucket, or else room on some executors. */
export class Line {
  first: LimitQueue | undefined;
  length = 0;
  /** It is among the lines that are worth a look. */
  isOpen = false;
  /** How many queues in a row have been passed over for those behind them. */
  misses = 0;
  private last: LimitQueue | undefined;

  constructor(readonly bucket?: CachedBucket) {}

  /** Moves a queue here from wherever it stands. */
  add(queue: LimitQueue, end: "front" | "back"): void {
    queue.line?.remove(queue);
    queue.line = this;
    if (end === "front") queue.behind = this.first;
    else queue.ahead = this.last;
    if (queue.ahead) queue.ahead.behind = queue;
    else this.first = queue;
    if (queue.behind) queue.behind.ahead = queue;
    else this.last = queue;
    this.length++;
  }

  remove(queue: LimitQueue): void {
    const { ahead, behind } = queue;
    if (ahead) ahead.behind = behind;
    else this.first = behind;
    if (behind) behind.ahead = ahead;
    else this.last = ahead;
    queue.line = queue.ahead = queue.behind = undefined;
    this.length--;
  }
}
