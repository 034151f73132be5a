/**
 * The part of the store that a node keeps in memory: the near future of its shards. The database is the truth. The
 * cache runs ahead of it by at most the batch being committed, and is thrown away whole if that batch's fate is unknown.
 */
import { ByFence } from "../../link/by-fence.js";
import { shardOf } from "../../model/ids.js";
import type { RunPolicy } from "../../model/job.js";
import type { Json } from "../../model/json.js";
import type { MissCause } from "../../model/run.js";
import { type Placed, putIn, takeOut } from "../../runtime/bag.js";
import type { Calendars } from "../../store/jobs/calendars.js";
import type { NamedTrigger, StoredJob } from "../../store/jobs/definitions.js";
import type { RunDetail } from "../../store/runs/record.js";
import type { FinishedRunRow, OpenRunRow, TriggerRow } from "../../store/tables.js";
import type { Schedule } from "../../time/index.js";
import type { Peer } from "../executors/peer.js";
import { RunIndex } from "./run-index.js";
import type { TicketQueue } from "./ticket-queue.js";

const FENCES_PER_EPOCH = 2 ** 32;

export class Shard {
  /** Its attempts that have begun and whose end has not been applied. */
  readonly running = new ByFence<OpenRun>();
  private fences = 0;

  constructor(
    readonly id: number,
    readonly epoch: number,
  ) {}

  /** Rises within an epoch and from each epoch to the next, so also across owners. */
  nextFence(): number {
    if (++this.fences === FENCES_PER_EPOCH) throw new Error("a shard has used all the fences of its epoch");
    return this.epoch * FENCES_PER_EPOCH + this.fences;
  }
}

export interface BatchMark {
  /** The batch has been committed and sent. */
  done: boolean;
}

/** What firing needs of a definition besides its triggers and data. Jobs that agree in it share one. */
export type JobPolicy = Readonly<RunPolicy & Pick<StoredJob, "overlap" | "succeedWithin">>;

export class CachedJob {
  group = "";
  name = "";
  pool = "";
  task = "";
  version = 0;
  /** Undefined if the job is deleted or unreadable, and only its unfinished runs are left. */
  policy: JobPolicy | undefined;
  /** As JSON text, which is what is sent, and a fraction of the memory. */
  data: string | undefined;
  /** Until when its successes are no news for alerts. */
  quietUntil: number | undefined;
  state: Json | undefined;
  /** The jobs that depend on this one. */
  dependents: number[] | undefined;
  triggers: CachedTrigger[] = [];
  /** The last batch that wrote one of its triggers or runs. */
  batch: BatchMark | undefined;
  /** In no order. Each knows its place here. */
  runs: OpenRun[] = [];
  /** How many of `runs` hold the job's place: they have started, and are running or between attempts. */
  holders = 0;
  /** Due work that waits for the holders. */
  blocked: TicketQueue | undefined;

  constructor(
    readonly id: number,
    readonly shard: Shard,
  ) {}
}

/** A place in the due queue. It is void once its item has another, so nothing is ever removed from a heap's middle. */
export interface Ticket {
  readonly item: Due;
  readonly dueAt: number;
  readonly priority: number;
  readonly order: number;
  /** When nothing but room in its pool began to hold it up; 0 until then. */
  readyAt: number;
  /** What held it up before that. */
  cause: MissCause | undefined;
}

export interface TriggerPlan {
  spec: NamedTrigger;
  calendars: Calendars;
  schedule: Schedule;
  jitter: number;
  threshold: number;
  /** See `describeWork`. */
  work: string;
  /** The job's data with the trigger's merged over it, as JSON text. */
  data: string | undefined;
}

export class CachedTrigger {
  ticket: Ticket | undefined;
  /** Undefined if it is broken, or has no times of its own. */
  plan: TriggerPlan | undefined;
  /** Instants up to this one only waited for room, so they are not misfires however late. */
  excusedThrough = -Infinity;
  /** Two or more instants came due during one run of the job. */
  overran = false;
  /** It has fired in a batch that is not done. */
  dirty = false;
  /** Its next fire is far off, but its `wake_at` has yet to say so. Until then it must stay cached. */
  unparked = false;

  constructor(
    readonly job: CachedJob,
    public row: TriggerRow & { old_ordinal: number },
  ) {}

  /** Voids whatever still refers to it. */
  retire(): void {
    this.ticket = this.plan = undefined;
    this.unparked = false;
  }
}

export type RunRecord = OpenRunRow & Pick<FinishedRunRow, "finished_at">;

export class OpenRun implements Placed {
  ticket: Ticket | undefined;
  /** Whether `open_runs` has its row, and whether the batch being planned must write it. */
  stored = false;
  dirty = false;
  /** Stands in for its job's, for one-off work. */
  batch: BatchMark | undefined;
  finished = false;
  /** The trigger that fired it, until that fire is committed. */
  firedBy: CachedTrigger | undefined;
  holds = false;
  /** Its index in its job's `runs`, while it is there. */
  place = -1;
  /** See `RunIndex`. */
  listedAt = -1;
  /** The executor whose credit it uses, from its dispatch until its result arrives. */
  slot: Peer | undefined;
  /** It was found running, and its executor has yet to say so. */
  unconfirmed = false;
  /** When it came due, and when it was sent. */
  dueAt: number;
  sentAt = 0;

  constructor(
    readonly row: RunRecord,
    /** Stands in for `row.detail` until the row is written. Most runs have none. */
    public detail: RunDetail | undefined,
    readonly shard: Shard,
    readonly job: CachedJob | undefined,
  ) {
    this.dueAt = detail?.notBefore ?? row.scheduled_at;
  }

  /** Its attempt's result has arrived, and has yet to be applied. */
  get hasReported(): boolean {
    return this.row.state === "running" && !this.slot;
  }

  note(facts: RunDetail): void {
    this.detail = Object.assign(this.detail ?? {}, facts);
  }

  /** Call once its row has the attempt's fence. */
  beginAttempt(peer: Peer): void {
    this.slot = peer;
    peer.outstanding++;
    this.shard.running.add(this.row.fence!, this);
  }

  freeSlot(): void {
    if (this.slot) this.slot.outstanding--;
    this.slot = undefined;
  }

  endAttempt(): void {
    this.freeSlot();
    if (this.row.state === "running") this.shard.running.delete(this.row.fence!);
  }
}

export type Due = CachedTrigger | OpenRun;

export const isBackfill = (item: Due): boolean => item instanceof OpenRun && item.detail?.backfill !== undefined;

export class Cache {
  readonly shards = new Map<number, Shard>();
  readonly jobs = new Map<number, CachedJob>();
  readonly runs = new RunIndex();
  /** Running runs that have a timeout. */
  readonly timed = new Set<OpenRun>();
  /** By job, attempts that were given up as lost and turned out to be running still. They hold its place too. */
  readonly strays = new Map<number, { peer: Peer; fence: number }[]>();
  pausedGroups = new Set<string>();
  /** Whatever needs attention by this time is cached, or about to be. Anything later may be dropped. */
  keepUntil = 0;

  add(run: OpenRun): void {
    this.runs.add(run);
    if (!run.job) return;
    if (run.job.runs.length > 0) return putIn(run.job.runs, run);
    // Pushing onto an empty array would reserve room for seventeen.
    run.job.runs = [run];
    run.place = 0;
  }

  hold(run: OpenRun): void {
    if (run.holds || !run.job) return;
    run.holds = true;
    run.job.holders++;
  }

  remove(run: OpenRun): void {
    this.runs.delete(run);
    if (this.timed.size > 0) this.timed.delete(run);
    run.ticket = undefined;
    run.endAttempt();
    if (run.job) takeOut(run.job.runs, run);
    if (run.holds) run.job!.holders--;
    run.holds = false;
  }

  isBusy(job: CachedJob): boolean {
    return job.holders > 0 || (this.strays.size > 0 && this.strays.has(job.id));
  }

  /** Forgets all about the shards that `keep` refuses. */
  keepShards(keep: (shard: Shard) => boolean): void {
    const gone = new Set([...this.shards.values()].filter((shard) => !keep(shard)));
    if (gone.size === 0) return;
    for (const shard of gone) this.shards.delete(shard.id);
    for (const run of this.runs.values()) if (gone.has(run.shard)) this.remove(run);
    for (const id of this.strays.keys()) if (!this.shards.has(shardOf(id))) this.strays.delete(id);
    for (const job of this.jobs.values()) {
      if (!gone.has(job.shard)) continue;
      for (const trigger of job.triggers) trigger.retire();
      this.jobs.delete(job.id);
    }
  }
}
