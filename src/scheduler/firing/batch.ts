import type { Note } from "../../alerts/notes.js";
import type { Result } from "../../link/messages.js";
import type { Peer } from "../executors/peer.js";
import type { BatchMark, CachedJob, CachedTrigger, OpenRun } from "./cache.js";

export interface LateResult {
  result: Result;
  endedAt: number;
}

/** All that one transaction writes, and what is said to executors once it has committed. Nothing is said before. */
export class Batch {
  /** Triggers that have fired. Each is written only if nobody has changed it meanwhile. */
  readonly fired: CachedTrigger[] = [];
  /** `delay` triggers whose run has ended, each as it stood then: it may fire again in this batch. */
  readonly rearmed: Pick<CachedTrigger, "job" | "row">[] = [];
  /** Triggers that have been found broken, or mended. */
  readonly judged: CachedTrigger[] = [];
  /** Triggers whose `wake_at` is being moved up to a far-off fire. */
  readonly parked: CachedTrigger["row"][] = [];
  /** New, changed and finished runs. */
  runs: OpenRun[] = [];
  readonly savedStates = new Set<CachedJob>();
  /** Results of attempts that are not open, which may have been recorded as lost. */
  readonly late: LateResult[] = [];
  /** The change rows that have been acted on. */
  readonly consumed: number[] = [];
  /** What its runs mean for alerts. */
  notes: Note[] = [];

  /** New attempts. Once they have been sent, only those that went. */
  started: OpenRun[] = [];
  readonly retrying: OpenRun[] = [];
  /** Dispatches to send again, since their executor does not have them. */
  readonly resent: OpenRun[] = [];
  readonly stopped: OpenRun[] = [];
  /** Acknowledgements also wait for a commit, which proves that this node still owned the shard. */
  readonly acks = new Map<Peer, number[]>();

  /** Shared with the jobs that it touches, which must not keep the whole batch alive. */
  readonly mark: BatchMark = { done: false };

  get isEmpty(): boolean {
    const lists = [
      this.fired,
      this.rearmed,
      this.judged,
      this.parked,
      this.runs,
      this.consumed,
      this.resent,
      this.stopped,
    ];
    return this.acks.size === 0 && lists.every((list) => list.length === 0);
  }

  write(run: OpenRun): void {
    if (run.dirty) return;
    run.dirty = true;
    (run.job ?? run).batch = this.mark;
    this.runs.push(run);
  }

  resend(run: OpenRun): void {
    (run.job ?? run).batch = this.mark;
    this.resent.push(run);
  }

  /** Call before changing the trigger's row. */
  fire(trigger: CachedTrigger): void {
    if (trigger.dirty) return;
    trigger.dirty = true;
    trigger.job.batch = this.mark;
    trigger.row.old_ordinal = trigger.row.ordinal;
    this.fired.push(trigger);
  }

  acknowledge(peer: Peer, { shard, fence }: Result): void {
    if (!this.acks.get(peer)?.push(shard, fence)) this.acks.set(peer, [shard, fence]);
  }
}
