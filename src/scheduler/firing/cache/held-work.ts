import type { Release } from "../../../runs/start-checks.js";
import type { DueQueue } from "./due-queue.js";
import { EntryQueue, type QueueEntry } from "./entry-queue.js";
import type { CachedJob } from "./job.js";

/** Due work that is being held back. Each kind of release has its own store, and sends its work back to be checked again. */
export class HeldWork {
  private readonly byPauses: QueueEntry[] = [];
  private readonly byBatch: QueueEntry[] = [];

  constructor(private readonly queue: DueQueue) {}

  private readonly stores: Record<Release, (entry: QueueEntry) => void> = {
    "pauses-change": (entry) => this.byPauses.push(entry),
    "job-changes": (entry) => (entry.work.job!.held ??= new EntryQueue()).push(entry),
  };

  holdUntil(release: Release, entry: QueueEntry): void {
    this.stores[release](entry);
  }

  /** Two batches that are under way at once must not share a job, so its work waits for the earlier one. */
  holdUntilBatchIsDone(entry: QueueEntry): void {
    this.byBatch.push(entry);
  }

  pausesChanged(): void {
    for (const entry of this.byPauses.splice(0)) this.queue.recheck(entry);
  }

  batchIsDone(): void {
    for (const entry of this.byBatch.splice(0)) this.queue.recheck(entry);
  }

  jobChanged(job: CachedJob, isBusy: boolean): void {
    const { held } = job;
    if (!held) return;
    if (job.policy?.overlap !== "wait") while (held.peek()) this.queue.recheck(held.pop()!);
    // Under `wait` the first is enough: whatever becomes of it changes the job again.
    else if (!isBusy && held.peek()) this.queue.recheck(held.pop()!);
    if (!held.peek()) job.held = undefined;
  }
}
