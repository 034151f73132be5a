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
  /** What first held it up before that. */
  cause: MissCause | undefined;
}

/** Earliest first, then by priority, then in order of arrival. */
export function compareEntries(a: QueueEntry, b: QueueEntry): number {
  return a.dueAt - b.dueAt || b.priority - a.priority || a.order - b.order;
}

const isValid = (entry: QueueEntry): boolean => entry.work.entry === entry;

/** A priority queue that throws away void entries as it meets them. */
export class EntryQueue {
  private readonly heap = new TinyQueue<QueueEntry>([], compareEntries);

  push(entry: QueueEntry): void {
    this.heap.push(entry);
  }

  peek(): QueueEntry | undefined {
    while (this.heap.length > 0 && !isValid(this.heap.peek()!)) this.heap.pop();
    return this.heap.peek();
  }

  pop(): QueueEntry | undefined {
    return this.peek() && this.heap.pop();
  }

  /** In no particular order. */
  all(): QueueEntry[] {
    return this.heap.data.filter(isValid);
  }
}
