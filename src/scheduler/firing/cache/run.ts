import type { Result } from "../../../link/messages.js";
import { fireOfRun } from "../../../model/ids.js";
import type { RunRecord } from "../../../runs/lifecycle.js";
import type { EndedRun } from "../../../runs/observer.js";
import type { BagItem } from "../../../runtime/bag.js";
import type { RunDetail } from "../../../store/runs/record.js";
import type { Peer } from "../../executors/peer.js";
import type { QueueEntry } from "./entry-queue.js";
import type { BatchStatus, CachedJob, CachedTrigger, JobPolicy } from "./job.js";
import type { Lane } from "./lanes.js";
import type { OwnedShard } from "./shard.js";

/** An unfinished run, with what only its shard's owner knows about it. */
export class CachedRun implements EndedRun, BagItem {
  readonly row: RunRecord["row"];
  detail: RunDetail | undefined;
  storedIn: RunRecord["storedIn"];
  dueAt: number;
  newLog: RunRecord["newLog"];
  onlyLogIsNew = false;
  /** Its place in the due queue, while it is pending. */
  entry: QueueEntry | undefined;
  /** Its lane, while it is pending and holds no place. */
  lane: Lane | undefined;
  /** Its index in the list `job.holders`, or -1. For `runtime/bag.ts` only: this is not "the job's place". */
  bagIndex = -1;
  /** It has changed in a batch that is not done. */
  inBatch = false;
  /** For one-off work, which has no job to keep this. */
  lastBatch: BatchStatus | undefined;
  /** The trigger that fired it, until that fire is committed. */
  firedBy: CachedTrigger | undefined;
  /** The executor whose credit it uses, from the start of an attempt until its result arrives. */
  peer: Peer | undefined;
  /** Its attempt is stored as running, and may not be sent until the journal releases it. */
  isQueued = false;
  /** Its attempt counts toward its executor's limit. Once its result has arrived, that result counts in its place. */
  inDoubt = false;
  /** Its dispatch has left this node, or may have left an earlier owner, and has had no result. */
  hasLeft = false;
  /** Its dispatch as JSON text, from when it joins a `SendQueue` until it is sent. */
  unsent: string | undefined;
  /** The part of its dispatch that comes from its job's definition, from the start of an attempt until that is sent. */
  definedMembers: string | undefined;
  /** Its job's policy when this node started the running attempt. */
  startedUnder: JobPolicy | undefined;
  /** It was adopted as running, and its executor has yet to say that it is. */
  unconfirmed = false;
  /** When its latest attempt was sent; 0 if an earlier owner sent it. */
  sentAt = 0;

  constructor(
    record: RunRecord,
    readonly shard: OwnedShard,
    readonly job: CachedJob | undefined,
  ) {
    this.row = record.row;
    this.detail = record.detail;
    this.storedIn = record.storedIn;
    this.dueAt = record.dueAt;
    this.newLog = record.newLog;
  }

  get isNewFire(): boolean {
    return this.firedBy !== undefined;
  }

  get hasUnfinishedSiblings(): boolean {
    if (!this.detail?.part || !this.job) return false;
    const fire = fireOfRun(this.row.id);
    return this.job.holders.some((other) => other !== this && fireOfRun(other.row.id) === fire);
  }

  /** Its attempt's result has arrived, and has yet to be applied. */
  get hasReported(): boolean {
    return this.row.state === "running" && !this.peer;
  }

  /** The trigger that it came from, if the job still has one of that name. */
  get trigger(): CachedTrigger | undefined {
    return this.firedBy ?? this.job?.triggers.find((each) => each.row.name === this.row.trigger_name);
  }

  /** The result that stands for an attempt which provably never left this node. */
  asReturned(): Result {
    const { id, shard, fence } = this.row;
    return { id, shard, fence: fence!, outcome: "returned", ranFor: 0 };
  }

  markQueued(): void {
    this.isQueued = true;
    this.peer!.queued++;
  }

  putInDoubt(): void {
    if (this.isQueued) this.peer!.queued--;
    this.isQueued = false;
    this.inDoubt = true;
    this.peer!.inDoubt++;
  }

  markSent(): void {
    this.unsent = this.definedMembers = undefined;
    this.hasLeft = true;
  }

  returnCredit(): void {
    const { peer } = this;
    if (peer) {
      peer.outstanding--;
      if (this.isQueued) peer.queued--;
      if (this.inDoubt) peer.inDoubt--;
    }
    this.isQueued = this.inDoubt = this.hasLeft = false;
    this.peer = this.unsent = this.definedMembers = this.startedUnder = undefined;
  }
}
