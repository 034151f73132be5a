/** What an executor remembers: who owns each shard, and every dispatch until its result is acknowledged. */
import { ByFence } from "../link/by-fence.js";
import type { Dispatch, Result, Update } from "../link/messages.js";
import type { Answer } from "../link/questions.js";
import type { BagItem } from "../runtime/bag.js";
import { performance } from "../runtime/timers.js";
import type { Attempt, Report } from "./attempt.js";
import type { LogPolicy } from "./attempt-log.js";
import type { NodeLink } from "./node-link.js";

export interface ClaimedShard {
  number: number;
  epoch: number;
  /** The node that claimed the epoch. */
  nodeId: string | undefined;
  /** That of its latest claim. */
  serial: number;
  /** That node's link, while it is open. */
  link: NodeLink | undefined;
  /** What that node asks of logs. */
  logPolicy?: LogPolicy;
  work: ByFence<Work>;
}

/** Queued while it has only a dispatch, running while it has an attempt too, and finished when it has neither. */
export class Work implements BagItem {
  readonly id: string;
  readonly fence: number;
  attempt: Attempt | undefined;
  bagIndex = -1;
  /** Where it is in the `Activity`, while it runs. */
  activityPlace = 0;
  report: Report;
  /** It arrived after its shard's last claim, so the node can match a result that gives only its shard and fence. */
  knownByFence = true;
  ranFor = 0;
  /** On the executor's clock. */
  endedAt = 0;
  /** The monotonic time of its arrival; then of its start; then of its last update. */
  since: number;
  updated = false;

  constructor(
    readonly shard: ClaimedShard,
    /** Dropped at the end, since its data may be large and the acknowledgement long in coming. */
    public dispatch: Dispatch | undefined,
    arrivedAt: number,
  ) {
    this.id = dispatch!.id;
    this.fence = dispatch!.fence;
    this.since = arrivedAt;
  }

  get queued(): boolean {
    return this.dispatch !== undefined && this.attempt === undefined;
  }

  /** The JSON text of a `Result` that has nothing but its outcome to tell. */
  plainReport(outcome: Result["outcome"]): string {
    const { id, shard, fence, ranFor } = this;
    return JSON.stringify({ id, shard: shard.number, fence, ranFor, outcome } satisfies Result);
  }

  /** Where the running attempt stands, for sending now. */
  takeUpdate(): Update {
    this.since = performance.now();
    this.updated = true;
    this.attempt!.changed = false;
    return this.attempt!.update();
  }
}

export class DispatchTable {
  /** Queued or running. */
  outstanding = 0;
  unacknowledged = 0;
  private readonly stores = new Map<string, Map<number, ClaimedShard>>();

  /** Epochs are kept for each store, because a new database counts them from the start again. */
  shardsOf(store: string): Map<number, ClaimedShard> {
    if (!this.stores.has(store)) this.stores.set(store, new Map());
    return this.stores.get(store)!;
  }

  shard(link: NodeLink, number: number): ClaimedShard {
    let shard = link.shards!.get(number);
    if (!shard)
      link.shards!.set(
        number,
        (shard = { number, epoch: -1, nodeId: undefined, serial: -1, link: undefined, work: new ByFence() }),
      );
    return shard;
  }

  /**
   * Unless the claim is stale, sends the shard's reports to `link` from now on, and counts its work there. A link that its
   * node has given up may deliver late, with dispatches that have since been run and forgotten. Its claim's serial shows that.
   */
  claim(link: NodeLink, shard: ClaimedShard, epoch: number, serial: number): boolean {
    const isStale = epoch === shard.epoch ? link.nodeId !== shard.nodeId || serial < shard.serial : epoch < shard.epoch;
    if (isStale) return false;
    let unfinished = 0;
    for (const work of shard.work.values()) if (work.dispatch) unfinished++;
    if (shard.link) {
      shard.link.outstanding -= unfinished;
      shard.link.claimedShards--;
    }
    link.outstanding += unfinished;
    link.claimedShards++;
    shard.epoch = epoch;
    shard.nodeId = link.nodeId;
    shard.serial = serial;
    shard.link = link;
    shard.logPolicy = link.logPolicy;
    return true;
  }

  /** Remembers a dispatch and returns it as work, unless it must not run. */
  admit(link: NodeLink, dispatch: Dispatch, arrivedAt: number): Work | undefined {
    const shard = this.shard(link, dispatch.shard);
    if (dispatch.epoch !== shard.epoch || link !== shard.link) return undefined;
    const remembered = shard.work.get(dispatch.fence);
    if (remembered) return this.resend(remembered);
    const work = new Work(shard, dispatch, arrivedAt);
    shard.work.add(dispatch.fence, work);
    this.outstanding++;
    link.outstanding++;
    return work;
  }

  finish(work: Work, report: Report, endedAt: number): void {
    work.dispatch = work.attempt = undefined;
    work.report = report;
    work.endedAt = endedAt;
    this.outstanding--;
    this.unacknowledged++;
    if (work.shard.link) work.shard.link.outstanding--;
    work.shard.link?.unsent.push(work);
  }

  /** Puts the result, if there is one, in line to be sent again, and in full. Likewise a running attempt's unstored lines. */
  resend(work: Work): undefined {
    work.knownByFence = false;
    work.attempt?.sendLogAgain();
    if (!work.dispatch) work.shard.link?.unsent.push(work);
  }

  /** Accepted from any node, a former owner too, because a node acknowledges only what it has committed. */
  acknowledge(link: NodeLink, pairs: number[]): void {
    for (let i = 0; i < pairs.length; i += 2) {
      const work = link.shards!.get(pairs[i]!)?.work.get(pairs[i + 1]!);
      if (!work || work.dispatch) continue;
      work.shard.work.delete(work.fence);
      this.unacknowledged--;
    }
  }

  /** Accepted from any node, like an acknowledgement. */
  confirmLogs(link: NodeLink, triples: number[]): void {
    for (let i = 0; i < triples.length; i += 3) {
      link
        .shards!.get(triples[i]!)
        ?.work.get(triples[i + 1]!)
        ?.attempt?.confirmLog(triples[i + 2]!);
    }
  }

  /** Likewise. */
  answer(link: NodeLink, answer: Answer): void {
    link.shards!.get(answer.shard)?.work.get(answer.fence)?.attempt?.questions?.hear(answer);
  }

  /** Returns the shards that the link had claimed. */
  release(link: NodeLink): ClaimedShard[] {
    const claimed = [...(link.shards?.values() ?? [])].filter((shard) => shard.link === link);
    for (const shard of claimed) shard.link = undefined;
    return claimed;
  }
}
