import type { StopReason } from "../link/messages.js";
import { putIn, takeOut } from "../runtime/bag.js";
import type { Clock } from "../runtime/clock.js";
import { performance } from "../runtime/timers.js";
import { Attempt, type Report } from "./attempt.js";
import type { Work } from "./dispatch-table.js";
import type { AttemptRunner } from "./runner.js";
import type { Activity } from "./watchdog/activity.js";

export interface SlotsOptions {
  concurrency: number;
  runner: Pick<AttemptRunner, "run">;
  clock: Clock;
  activity: Activity;
  onEnd(work: Work, attempt: Attempt, report: Report): void;
  /** Asks for a call of `nextTurn` once the event loop has come round. */
  requestTurn(): void;
}

/** Milliseconds of starting tasks after which results, stops and timers get their turn. */
const SLICE = 5;
const SETTLED = Promise.resolve();

/** Starts queued work, first in and first out, up to the concurrency. */
export class Slots {
  readonly running: Work[] = [];
  /** From `head` on. Work that ends without starting stays here until it is reached. */
  private queue: Work[] = [];
  private head = 0;
  private filling = false;
  private sliceEnd: number | undefined;

  constructor(private readonly options: SlotsOptions) {}

  enqueue(work: Work): void {
    this.queue.push(work);
  }

  /** The queue, oldest first. */
  waiting(): Work[] {
    this.queue = this.queue.slice(this.head).filter((work) => work.queued);
    this.head = 0;
    return this.queue;
  }

  nextTurn(): void {
    this.sliceEnd = undefined;
    this.fill();
  }

  fill(): void {
    if (!this.filling && this.canStart()) void this.startAll();
  }

  /** Passes over the queue and the concurrency, for work that is running already somewhere else. */
  startNow(work: Work): void {
    this.run(work);
  }

  /** Ends a running attempt without waiting for its task. */
  abandon(work: Work, cause: StopReason | "exiting"): void {
    this.end(work, work.attempt!, work.attempt!.abandon(cause));
  }

  abandonAll(): void {
    for (const work of this.running.slice()) this.abandon(work, "exiting");
  }

  private canStart(): boolean {
    return this.head < this.queue.length && this.running.length < this.options.concurrency;
  }

  private async startAll(): Promise<void> {
    this.filling = true;
    for (let lastHasEnded = false; ;) {
      // Lets a task whose promise has already settled be recorded, before the next one can block and be charged to its time.
      if (!lastHasEnded) await SETTLED;
      if (!this.canStart()) break;
      const now = performance.now();
      if (this.sliceEnd === undefined) {
        this.sliceEnd = now + SLICE;
        this.options.requestTurn();
      } else if (now > this.sliceEnd) break;
      const work = this.queue[this.head++]!;
      if (!work.queued) continue;
      work.since = now;
      this.run(work);
      lastHasEnded = work.bagIndex < 0;
    }
    if (this.head * 2 > this.queue.length) this.waiting();
    this.filling = false;
  }

  private run(work: Work): void {
    const attempt = (work.attempt = new Attempt(work.dispatch!, this.options.clock, work.shard, work.shard.logPolicy));
    putIn(this.running, work);
    work.activityPlace = this.options.activity.started(work.shard.number, work.fence, work.since);
    this.options.runner.run(attempt, (report) => this.end(work, attempt, report));
  }

  private end(work: Work, attempt: Attempt, report: Report): void {
    if (!takeOut(this.running, work)) return;
    this.options.activity.ended(work.activityPlace);
    this.options.onEnd(work, attempt, report);
    this.fill();
  }
}
