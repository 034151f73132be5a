import type { RunPolicy } from "../../../model/job.js";
import type { Json } from "../../../model/json.js";
import type { JobFacts } from "../../../runs/lifecycle.js";
import type { Calendars } from "../../../store/jobs/calendars.js";
import type { NamedTrigger, StoredJob } from "../../../store/jobs/definitions.js";
import type { FiredTriggerRow } from "../../../store/jobs/firing.js";
import type { Jitter } from "../../../time/jitter.js";
import type { Schedule } from "../../../time/types.js";
import type { EntryQueue, QueueEntry } from "./entry-queue.js";
import type { CachedRun } from "./run.js";
import type { OwnedShard } from "./shard.js";

/** Shared by a batch and the jobs that it changes, so that a job can ask about it without keeping it all in memory. */
export interface BatchStatus {
  /** The batch has been committed, and executors have been told. */
  done: boolean;
}

/** What firing needs of a definition besides its triggers and data. Jobs that agree in it share one object. */
export type JobPolicy = Readonly<RunPolicy & Pick<StoredJob, "overlap" | "succeedWithin">>;

export class CachedJob implements JobFacts {
  group = "";
  name = "";
  pool = "";
  task = "";
  version = 0;
  createdAt = 0;
  /** By a pause of the job itself, not of its group. */
  paused = false;
  /** Undefined if the job is deleted or unreadable, and only its unfinished runs are left. */
  policy: JobPolicy | undefined;
  /** As JSON text, which is what is sent, and takes a fraction of the memory. */
  data: string | undefined;
  state: Json | undefined;
  /** The highest fence of an attempt that has saved a state. */
  stateFence = 0;
  dependents: readonly number[] = NO_DEPENDENTS;
  triggers: CachedTrigger[] = [];
  /** The last batch that changed one of its triggers or runs. */
  lastBatch: BatchStatus | undefined;
  /** Its runs that hold the job's place, in no order (see `runtime/bag.ts`). There is seldom more than one. */
  holders: CachedRun[] = [];
  /** Its other unfinished runs. Only the front of its lanes is here. */
  unstarted: Set<CachedRun> | undefined;
  /** Its due work that a start check holds back until the job changes. */
  held: Record<"inTurn" | "competing", EntryQueue> | undefined;

  constructor(
    readonly id: number,
    readonly shard: OwnedShard,
  ) {}

  get succeedWithin(): string | undefined {
    return this.policy?.succeedWithin;
  }

  /** A copy. */
  get runs(): CachedRun[] {
    return [...this.holders, ...(this.unstarted ?? [])];
  }
}

export const NO_DEPENDENTS: readonly number[] = [];

/** A trigger's definition, made ready for firing. */
export interface CompiledTrigger {
  spec: NamedTrigger;
  calendars: Calendars;
  schedule: Schedule;
  jitter: Jitter;
  /** Milliseconds of lateness that make a misfire. */
  threshold: number;
  /** Parts of its runs' dispatches as JSON text; see `dispatchText`. */
  fixedMembers: string;
  data: string | undefined;
}

export class CachedTrigger {
  /** Its next fire's place in the due queue, if that fire is near. */
  entry: QueueEntry | undefined;
  /** Undefined if it is broken, or has no times of its own. */
  compiled: CompiledTrigger | undefined;
  /** Instants up to this one have only waited for room; see `room-wait.ts`. It may be ahead of the row's. */
  excusedThrough = -Infinity;
  /** Two or more instants came due during one run of the job. */
  overran = false;
  /** It has fired in a batch that is not done. */
  inBatch = false;
  /** Its next fire is far off, but its stored `wake_at` does not say so yet. Until it does, the trigger must stay cached. */
  wakeIsStale = false;

  constructor(
    readonly job: CachedJob,
    public row: FiredTriggerRow,
  ) {}

  /** Takes it out of every queue. */
  retire(): void {
    this.entry = this.compiled = undefined;
    this.wakeIsStale = false;
  }
}
