import { isRetryByHand } from "../../../runs/lifecycle.js";
import type { Release } from "../../../runs/start-checks.js";
import type { DueQueue } from "./due-queue.js";
import { EntryQueue, type QueueEntry } from "./entry-queue.js";
import type { CachedJob } from "./job.js";
import { CachedRun } from "./run.js";
import { type CachedWork, isBackfill } from "./work.js";

/** Whether this work simply waits while its job is busy. Other work may be skipped, or may replace the run under way. */
export function waitsItsTurn(work: CachedWork): boolean {
  return work.job?.policy?.overlap === "wait" || isBackfill(work) || (work instanceof CachedRun && isRetryByHand(work));
}

/** Due work that is being held back. Each kind of release has its own queue, and sends its work back to be checked again. */
export class HeldWork {
  private readonly byPauses = new EntryQueue();
  private readonly byBatch: QueueEntry[] = [];

  constructor(private readonly queue: DueQueue) {}

  private readonly holdFor: Record<Release, (entry: QueueEntry) => void> = {
    "pauses-change": (entry) => this.byPauses.push(entry),
    "job-changes": (entry) => {
      const held = (entry.work.job!.held ??= { inTurn: new EntryQueue(), competing: new EntryQueue() });
      (waitsItsTurn(entry.work) ? held.inTurn : held.competing).push(entry);
    },
  };

  holdUntil(release: Release, entry: QueueEntry): void {
    this.holdFor[release](entry);
  }

  /** Two batches that are under way at once must not share a job, so its work waits for the earlier one. */
  holdUntilBatchIsDone(entry: QueueEntry): void {
    this.byBatch.push(entry);
  }

  pausesChanged(): void {
    for (let entry; (entry = this.byPauses.pop());) this.queue.recheck(entry);
  }

  batchIsDone(): void {
    for (const entry of this.byBatch.splice(0)) this.queue.recheck(entry);
  }

  /** Releases only the first of each queue, however long it is. When that work starts or ends, this is called again for the next. */
  jobChanged(job: CachedJob, isBusy: boolean): void {
    if (!job.held) return;
    const { inTurn, competing } = job.held;
    for (const entry of [isBusy ? undefined : inTurn.pop(), competing.pop()]) if (entry) this.queue.recheck(entry);
    if (!inTurn.peek() && !competing.peek()) job.held = undefined;
  }
}
