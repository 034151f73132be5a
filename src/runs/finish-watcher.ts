import { CarillonError } from "../model/errors.js";
import { clearTimeout, setTimeout } from "../runtime/timers.js";
import { findUnfinished } from "../store/runs/by-id.js";
import type { Session } from "../store/session.js";
import type { RunObserver, SavedRuns } from "./observer.js";

/** Milliseconds between two reads of the store. The pause doubles while nobody new begins to wait. */
const SHORTEST_PAUSE = 5;
const LONGEST_PAUSE = 1000;
/** A long list takes longer to read, so it is read less often. */
const RUNS_PER_EXTRA_MILLISECOND = 10;

/**
 * Tells those who wait for runs when these have finished. It hears at once of the runs that this process saves. For the
 * others, one query serves all who wait, and none is made while nobody does.
 */
export class FinishWatcher implements RunObserver {
  private readonly waiters = new Map<string, Set<() => void>>();
  private pause = SHORTEST_PAUSE;
  private timer: NodeJS.Timeout | undefined;
  private isReading = false;
  private stoppedBy: CarillonError | undefined;

  constructor(private readonly db: Session) {}

  /**
   * Resolves when the run has finished or is gone, when `timeout` milliseconds have passed, or when the signal aborts.
   * The caller reads the run to learn which.
   */
  async wait(id: string, timeout: number, signal?: AbortSignal): Promise<void> {
    if (!this.stoppedBy && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        const waiters = this.waiters.get(id) ?? new Set();
        const end = (): void => {
          clearTimeout(timer);
          signal?.removeEventListener("abort", end);
          waiters.delete(end);
          if (waiters.size === 0) this.waiters.delete(id);
          resolve();
        };
        const timer = setTimeout(end, timeout);
        signal?.addEventListener("abort", end);
        this.waiters.set(id, waiters.add(end));
        this.readSoon();
      });
    }
    if (this.stoppedBy) throw this.stoppedBy;
  }

  saved({ ended }: SavedRuns): void {
    if (this.waiters.size > 0) for (const { row } of ended) this.release(row.id);
  }

  /** Fails every wait, present and to come, as `unavailable`. */
  stop(message: string): void {
    this.stoppedBy = new CarillonError("unavailable", message);
    clearTimeout(this.timer);
    for (const id of this.waiters.keys()) this.release(id);
  }

  private release(id: string): void {
    for (const end of this.waiters.get(id) ?? []) end();
  }

  private readSoon(): void {
    const isDueSoon = this.timer !== undefined && this.pause === SHORTEST_PAUSE;
    this.pause = SHORTEST_PAUSE;
    if (!isDueSoon && !this.isReading) this.readAfterPause();
  }

  private readAfterPause(): void {
    clearTimeout(this.timer);
    const pause = this.pause + this.waiters.size / RUNS_PER_EXTRA_MILLISECOND;
    this.timer = setTimeout(() => void this.read(), pause).unref();
  }

  private async read(): Promise<void> {
    const ids = [...this.waiters.keys()];
    this.timer = undefined;
    this.isReading = true;
    this.pause = Math.min(2 * this.pause, LONGEST_PAUSE);
    // An outage is not reported here: each caller meets it when it reads its run.
    const unfinished = new Set(await findUnfinished(this.db, ids).catch(() => ids));
    this.isReading = false;
    for (const id of ids) if (!unfinished.has(id)) this.release(id);
    if (this.waiters.size > 0) this.readAfterPause();
  }
}
