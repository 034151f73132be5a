import type { Update } from "../../../link/messages.js";
import { DEFAULT_PRIORITY } from "../../../model/fields.js";
import { shardOf } from "../../../model/ids.js";
import { priorityOf, UNTIL_WOKEN } from "../../../model/lane.js";
import { holdsJobPlace } from "../../../runs/lifecycle.js";
import { putIn, takeOut } from "../../../runtime/bag.js";
import type { OpenRunRow } from "../../../store/tables.js";
import type { Peer } from "../../executors/peer.js";
import { DueQueue } from "./due-queue.js";
import { HeldWork } from "./held-work.js";
import type { CachedJob, CachedTrigger } from "./job.js";
import { Journal } from "./journal.js";
import { Lanes } from "./lanes.js";
import { Turns } from "./limits/turns.js";
import type { CachedRun } from "./run.js";
import type { OwnedShard } from "./shard.js";
import { type Unit, unitOfRun } from "./unit.js";
import { policyOf } from "./work.js";

/** An attempt that was recorded as lost, and that its executor turns out to be running still. */
export interface RevivedAttempt {
  peer: Peer;
  runId: string;
  /** The store has been asked whether the attempt was really lost, or was cancelled by force. */
  checked?: true;
  fence: number;
}

/**
 * The part of the store that a node keeps in memory: the near future of its shards. The database is the truth. The
 * cache is ahead of it only by the batches being committed, and is thrown away whole if the fate of one is unknown.
 */
export class Cache {
  readonly shards = new Map<number, OwnedShard>();
  readonly jobs = new Map<number, CachedJob>();
  /** The runs that have been loaded or queued. A fire that starts at once is found by its fence, which saves hashing its id. */
  readonly runsById = new Map<string, CachedRun>();
  /** Running runs that have a timeout. */
  readonly timed = new Set<CachedRun>();
  /** By job id. Like running runs, they keep the job's other runs from starting. */
  readonly revived = new Map<number, RevivedAttempt[]>();
  /** Triggers whose `wakeIsStale` was set, oldest first, with the time at which it was. */
  readonly staleWakes: { trigger: CachedTrigger; since: number }[] = [];
  /** Nothing of these is cached; see `planning/set-aside.ts`. */
  readonly setAside = new Set<Unit>();
  readonly queue: DueQueue;
  readonly held: HeldWork;
  readonly turns: Turns;
  readonly journal = new Journal();
  readonly lanes = new Lanes((run) => this.evict(run));
  pausedGroups: ReadonlySet<string> = new Set();
  /** Whatever needs attention by this time is cached, or about to be. Anything later may be dropped. */
  keepUntil = 0;
  /** When this node began to fire under its present lease. */
  startedAt = -Infinity;
  /** Some due work is held back by a run whose result has arrived, and has yet to be applied. */
  isResultAwaited = false;

  constructor(peers: ReadonlyMap<string, Peer>, claimant: () => string | undefined) {
    this.queue = new DueQueue(peers);
    this.held = new HeldWork(this.queue);
    this.turns = new Turns(this.queue, peers, claimant);
  }

  /** When work next comes due, if that is looked for this far ahead, or a rate next allows a start, or a lane is to open. */
  nextDueAt(ahead = 0): number {
    return Math.min(this.queue.nextDueAt(ahead), this.turns.buckets.nextWakeAt, this.lanes.rotations.nextTurnAt);
  }

  /** Files a run under its job, and again once it has taken the job's place. */
  addRun(run: CachedRun): void {
    const { job } = run;
    if (run.row.lane === null) this.lanes.remove(run);
    if (!job || run.bagIndex >= 0) return;
    if (holdsJobPlace(run)) {
      job.unstarted?.delete(run);
      // Pushing onto an empty array would reserve room for seventeen runs.
      if (job.holders.length > 0) return putIn(job.holders, run);
      job.holders = [run];
      run.bagIndex = 0;
    } else {
      (job.unstarted ??= new Set()).add(run);
    }
  }

  removeRun(run: CachedRun): void {
    this.removeAttempt(run);
    this.lanes.remove(run);
    if (this.runsById.size > 0) this.runsById.delete(run.row.id);
    run.entry = undefined;
    if (run.job && !takeOut(run.job.holders, run)) run.job.unstarted?.delete(run);
  }

  /** For a pending run that is to wait in the store alone. */
  evict(run: CachedRun): void {
    this.removeRun(run);
    this.jobChanged(run.job);
  }

  /** For a run that is running on this executor. */
  addAttempt(run: CachedRun, peer: Peer): void {
    run.peer = peer;
    peer.outstanding++;
    run.shard.running.add(run.row.fence!, run);
    if (policyOf(run)?.timeout) this.timed.add(run);
  }

  /** Call while the run's row still has the attempt's fence. */
  removeAttempt(run: CachedRun): void {
    run.returnCredit();
    run.unconfirmed = false;
    if (run.row.fence !== null) run.shard.running.delete(run.row.fence);
    if (this.timed.size > 0) this.timed.delete(run);
  }

  /** The run whose present attempt a report is about. */
  findAttempt({ id, shard, fence }: Pick<Update, "id" | "shard" | "fence">): CachedRun | undefined {
    const run = this.shards.get(shard)?.running.get(fence);
    return run?.row.id === id ? run : undefined;
  }

  /** The run that a stored row belongs to. */
  findRun({ id, shard, fence }: OpenRunRow): CachedRun | undefined {
    return this.runsById.get(id) ?? (fence === null ? undefined : this.findAttempt({ id, shard, fence }));
  }

  /** The number of unfinished runs. */
  countRuns(): number {
    const running = [...this.shards.values()].flatMap((shard) => shard.running.values());
    return this.runsById.size + running.filter((run) => !this.runsById.has(run.row.id)).length;
  }

  isSetAside(runId: string): boolean {
    return this.setAside.size > 0 && this.setAside.has(unitOfRun(runId));
  }

  isBusy(job: CachedJob): boolean {
    return job.holders.length > 0 || (this.revived.size > 0 && this.revived.has(job.id));
  }

  /** Queues a trigger's next fire, if that is near. */
  queueTrigger(trigger: CachedTrigger): void {
    const { row, compiled } = trigger;
    trigger.entry = undefined;
    if (!compiled || row.paused || row.next_at === null || (row.wake_at ?? row.next_at) > this.keepUntil) return;
    this.queue.schedule(trigger, compiled.jitter.startOf(row.next_at), compiled.spec.priority ?? DEFAULT_PRIORITY);
  }

  queueRun(run: CachedRun): void {
    this.runsById.set(run.row.id, run);
    if (run.row.lane !== null && !run.lane) this.lanes.add(run, run.row.lane);
    // An entry leaves the queue only when its time comes, which this one's never would.
    if (run.dueAt === UNTIL_WOKEN) return;
    this.queue.schedule(run, run.dueAt, priorityOf(run.detail, run.trigger?.compiled?.spec.priority));
  }

  /** Releases the work that waited for the job to change, and drops the job if nothing of it is near any more. */
  jobChanged(job: CachedJob | undefined): void {
    if (!job) return;
    this.held.jobChanged(job, this.isBusy(job));
    const hasRuns = job.holders.length > 0 || job.unstarted?.size;
    if (!hasRuns && !job.triggers.some((trigger) => trigger.entry ?? trigger.wakeIsStale)) this.jobs.delete(job.id);
  }

  /** Forgets the jobs and runs of each shard for which `keep` returns false. */
  keepShards(keep: (shard: OwnedShard) => boolean): void {
    const gone = new Set([...this.shards.values()].filter((shard) => !keep(shard)));
    if (gone.size === 0) return;
    this.turns.forgetOwnAttempts();
    for (const shard of gone) {
      this.shards.delete(shard.id);
      for (const run of shard.running.values()) this.removeRun(run);
    }
    for (const run of this.runsById.values()) if (gone.has(run.shard)) this.removeRun(run);
    for (const id of this.revived.keys()) if (!this.shards.has(shardOf(id))) this.revived.delete(id);
    for (const job of this.jobs.values()) {
      if (!gone.has(job.shard)) continue;
      for (const trigger of job.triggers) trigger.retire();
      this.jobs.delete(job.id);
    }
  }
}
