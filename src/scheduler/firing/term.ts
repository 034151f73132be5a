import { Witness } from "../../alerts/witness.js";
import { DEFAULT_PRIORITY } from "../../model/fields.js";
import type { Fleet } from "../executors/fleet.js";
import { Batch } from "./batch.js";
import { Cache, type CachedJob, type CachedTrigger, isBackfill, type OpenRun, type Ticket } from "./cache.js";
import { DueQueue } from "./due-queue.js";

/** Below any priority that users can give. */
const BEHIND_LIVE_WORK = -2_000_000;
/** More fires than this in one batch. */
const HERD = 100;

/** What a node holds in memory during one term of its lease. The functions that plan a batch work on this alone. */
export class Term {
  readonly cache = new Cache();
  readonly queue: DueQueue;
  readonly witness = new Witness();
  batch = new Batch();
  /** The time at which the present batch is planned. */
  now = 0;
  /** Jobs to read, or read again. */
  readonly jobsToLoad = new Set<number>();
  /** One-off work that is due in a paused group. */
  paused: Ticket[] = [];
  /** Work whose job is in a batch that is not done. */
  readonly setAside: Ticket[] = [];
  /** When the first of `unparked` fired. */
  unparkedSince = Infinity;
  private readonly unparked: CachedTrigger[] = [];

  constructor(
    readonly fleet: Fleet,
    readonly began: number,
  ) {
    this.queue = new DueQueue(fleet.peers);
  }

  /** Ends the planning of one batch, and begins the next. */
  closeBatch(): Batch {
    const { batch } = this;
    this.batch = new Batch();
    batch.notes = this.witness.observe(batch.runs, this.now);
    return batch;
  }

  /** Queues a trigger's next fire, if that is near. */
  arm(trigger: CachedTrigger): void {
    const { row, plan } = trigger;
    trigger.ticket = undefined;
    if (!plan || row.paused || row.next_at === null || (row.wake_at ?? row.next_at) > this.cache.keepUntil) return;
    this.queue.schedule(trigger, row.next_at + plan.jitter, plan.spec.priority ?? DEFAULT_PRIORITY);
  }

  /**
   * The stored `wake_at` stays behind while the trigger is cached, so that most fires touch no index. Moving it, when
   * the next fire is far off, doubles the cost of the write, so in a herd that is left for afterwards.
   */
  advance(trigger: CachedTrigger, next: number | null): void {
    const { row } = trigger;
    const far = next !== null && next > this.cache.keepUntil;
    row.next_at = next;
    if (far && row.wake_at !== null && this.batch.fired.length > HERD) {
      trigger.ticket = undefined;
      trigger.unparked = true;
      this.unparked.push(trigger);
      this.unparkedSince = Math.min(this.unparkedSince, this.now);
      return;
    }
    if (far || next === null || row.wake_at === null) row.wake_at = next;
    this.arm(trigger);
  }

  parkSome(limit: number): void {
    for (const trigger of this.unparked.splice(0, limit).filter((each) => each.unparked)) {
      trigger.unparked = false;
      trigger.row.wake_at = trigger.row.next_at;
      this.batch.parked.push({ ...trigger.row });
      this.arm(trigger);
      this.review(trigger.job);
    }
    if (this.unparked.length === 0) this.unparkedSince = Infinity;
  }

  enqueue(run: OpenRun): void {
    const priority = run.detail?.priority ?? triggerOf(run)?.plan?.spec.priority ?? DEFAULT_PRIORITY;
    this.queue.schedule(run, run.dueAt, isBackfill(run) ? BEHIND_LIVE_WORK : priority);
  }

  /** Must follow anything that may free a job's place or leave the job idle. */
  review(job: CachedJob | undefined): void {
    if (!job) return;
    if (job.blocked) {
      // Under `wait` the first in line is enough: whatever becomes of it, this is called again.
      if (job.policy?.overlap !== "wait") this.queue.unblock(job, "all");
      else if (!this.cache.isBusy(job)) this.queue.unblock(job, "first");
    }
    if (job.runs.length === 0 && !job.triggers.some((trigger) => trigger.ticket ?? trigger.unparked))
      this.cache.jobs.delete(job.id);
  }
}

export function triggerOf({ job, row, firedBy }: OpenRun): CachedTrigger | undefined {
  return (
    firedBy ??
    (row.trigger_name === null ? undefined : job?.triggers.find((each) => each.row.name === row.trigger_name))
  );
}
