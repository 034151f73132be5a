import TinyQueue from "tinyqueue";
import type { MissCause } from "../../../model/run.js";
import type { CachedWork } from "./work.js";

/** Work's place in a queue. It is void once the work has another entry, or none, so nothing is removed from a heap's middle. */
export interface QueueEntry {
  readonly work: CachedWork;
  readonly dueAt: number;
  readonly priority: number;
  /** Breaks ties in order of arrival. */
  readonly order: number;
  /** Since when nothing but a lack of room in its pool has held it up; 0 while something else does. */
  readyAt: number;
  /** What first held it up, other than a lack of room. It is recorded as the cause if the instant misfires. */
  cause: MissCause | undefined;
}

/** Earliest first, then by priority, then in order of arrival. */
export function compareEntries(a: QueueEntry, b: QueueEntry): number {
  return a.dueAt - b.dueAt || b.priority - a.priority || a.order - b.order;
}

const isValid = (entry: QueueEntry | undefined): entry is QueueEntry =>
  entry !== undefined && entry.work.entry === entry;

/** The sorted list is cut down once this many of its places are empty, and they are half of it. */
const COMPACT_AFTER = 1024;
/** A queue is swept of void entries when it has doubled since the last sweep, and grown by this many. */
const SWEEP_SLACK = 32;

/**
 * A priority queue that throws away void entries as it meets them. A burst arrives already in order, so entries go on a
 * plain list while they do, and only the others pay for the heap. That starts a burst about a tenth sooner.
 */
export class EntryQueue {
  /** The places before `head` are emptied at once, since an entry keeps all of its run's data in memory. */
  private sorted: (QueueEntry | undefined)[] = [];
  private head = 0;
  private sweepAt = SWEEP_SLACK;
  private heap = new TinyQueue<QueueEntry>([], compareEntries);

  push(entry: QueueEntry): void {
    if (this.sorted.length - this.head + this.heap.length >= this.sweepAt) this.sweep();
    if (this.head === this.sorted.length || compareEntries(this.sorted.at(-1)!, entry) < 0) this.sorted.push(entry);
    else this.heap.push(entry);
  }

  peek(): QueueEntry | undefined {
    for (;;) {
      const listed = this.head < this.sorted.length ? this.sorted[this.head] : undefined;
      const heaped = this.heap.length > 0 ? this.heap.peek() : undefined;
      const first = listed && heaped && compareEntries(heaped, listed) < 0 ? heaped : (listed ?? heaped);
      if (!first || first.work.entry === first) return first;
      this.drop(first);
    }
  }

  pop(): QueueEntry | undefined {
    const first = this.peek();
    if (first) this.drop(first);
    return first;
  }

  /** In no particular order. */
  all(): QueueEntry[] {
    return [...this.sorted.slice(this.head), ...this.heap.data].filter(isValid);
  }

  /** Void entries deep in a queue that does not move would keep their work in memory for ever. */
  private sweep(): void {
    this.sorted = this.sorted.slice(this.head).filter(isValid);
    this.head = 0;
    this.heap = new TinyQueue(this.heap.data.filter(isValid), compareEntries);
    this.sweepAt = 2 * (this.sorted.length + this.heap.length) + SWEEP_SLACK;
  }

  private drop(first: QueueEntry): void {
    if (this.heap.length > 0 && this.heap.peek() === first) {
      this.heap.pop();
      return;
    }
    this.sorted[this.head++] = undefined;
    if (this.head >= COMPACT_AFTER && this.head * 2 >= this.sorted.length) {
      this.sorted = this.sorted.slice(this.head);
      this.head = 0;
    }
  }
}
