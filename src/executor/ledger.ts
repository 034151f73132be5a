/** What an executor remembers: who owns each shard, and every dispatch until its result is acknowledged. */
import type { Dispatch, Update } from "../link/messages.js";
import type { Attempt } from "./attempt.js";
import type { NodeLink } from "./node-link.js";

export interface Shard {
  epoch: number;
  /** The node that claimed the epoch. */
  nodeId: string | undefined;
  /** That node's link, while it stands. */
  link: NodeLink | undefined;
  /** By fence. */
  work: Map<number, Work>;
}

/** Queued while it has only a dispatch, running while it has an attempt too, and finished when it has a report. */
export class Work {
  attempt: Attempt | undefined;
  /** The JSON text of its result. */
  report: string | undefined;
  /** On the executor's clock. */
  endedAt = 0;
  /** The monotonic time of its arrival; then of its start; then of its last update. */
  since: number;
  updated = false;

  constructor(
    readonly shard: Shard,
    /** Dropped at the end, since its data may be large and the acknowledgement long in coming. */
    public dispatch: Dispatch | undefined,
    arrivedAt: number,
  ) {
    this.since = arrivedAt;
  }

  get queued(): boolean {
    return this.dispatch !== undefined && this.attempt === undefined;
  }

  /** Where the running attempt stands, for sending now. */
  takeUpdate(): Update {
    this.since = performance.now();
    this.updated = true;
    this.attempt!.changed = false;
    return this.attempt!.update();
  }
}

export class Ledger {
  /** Queued or running. */
  outstanding = 0;
  unacknowledged = 0;
  private readonly stores = new Map<string, Map<number, Shard>>();

  /** Each database counts its epochs from the start, so a new one must not be held to its predecessor's. */
  shardsOf(store: string): Map<number, Shard> {
    if (!this.stores.has(store)) this.stores.set(store, new Map());
    return this.stores.get(store)!;
  }

  shard(link: NodeLink, number: number): Shard {
    let shard = link.shards!.get(number);
    if (!shard) link.shards!.set(number, (shard = { epoch: -1, nodeId: undefined, link: undefined, work: new Map() }));
    return shard;
  }

  /** Unless the claim is stale, makes `link` the one that hears about the shard and answers for its work. */
  claim(link: NodeLink, shard: Shard, epoch: number): boolean {
    if (epoch < shard.epoch || (epoch === shard.epoch && link.nodeId !== shard.nodeId)) return false;
    let unfinished = 0;
    for (const work of shard.work.values()) if (work.dispatch) unfinished++;
    if (shard.link) shard.link.outstanding -= unfinished;
    link.outstanding += unfinished;
    shard.epoch = epoch;
    shard.nodeId = link.nodeId;
    shard.link = link;
    return true;
  }

  /** Remembers a dispatch and returns it as work, unless it must not run. */
  admit(link: NodeLink, dispatch: Dispatch, arrivedAt: number): Work | undefined {
    const shard = this.shard(link, dispatch.shard);
    if (dispatch.epoch !== shard.epoch || link.nodeId !== shard.nodeId) return undefined;
    const remembered = shard.work.get(dispatch.fence);
    if (remembered) return this.resend(remembered);
    const work = new Work(shard, dispatch, arrivedAt);
    shard.work.set(dispatch.fence, work);
    this.outstanding++;
    if (shard.link) shard.link.outstanding++;
    return work;
  }

  finish(work: Work, report: string, endedAt: number): void {
    work.dispatch = work.attempt = undefined;
    work.report = report;
    work.endedAt = endedAt;
    this.outstanding--;
    this.unacknowledged++;
    if (work.shard.link) work.shard.link.outstanding--;
    this.resend(work);
  }

  /** Puts the result, if there is one, in line to be sent to the shard's owner. */
  resend(work: Work): undefined {
    if (work.report !== undefined) work.shard.link?.unsent.push(work);
  }

  /** Any node may say so, a former owner too: it does only after its commit. */
  acknowledge(link: NodeLink, pairs: number[]): void {
    for (let i = 0; i < pairs.length; i += 2) {
      const work = link.shards!.get(pairs[i]!)?.work;
      if (work?.get(pairs[i + 1]!)?.report === undefined) continue;
      work.delete(pairs[i + 1]!);
      this.unacknowledged--;
    }
  }

  release(link: NodeLink): void {
    for (const shard of link.shards?.values() ?? []) if (shard.link === link) shard.link = undefined;
  }
}
