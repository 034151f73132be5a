/**
 * Decides whose turn it is among due runs that have limits. Each limited lane, and so each key, is one queue. A queue goes
 * through the line of each of its buckets in which others wait, and then through the line for room on its executors. After
 * one start it goes to the back. So a key's share does not depend on its backlog.
 *
 * A line is open until its first queue finds that it cannot go on, and is then left alone until something changes for it.
 */
import { placementKey } from "../../../../model/placement.js";
import type { Limit } from "../../../../model/run-limit.js";
import type { LimitUse } from "../../../../runs/limits/uses.js";
import type { Peer } from "../../../executors/peer.js";
import type { DueQueue } from "../due-queue.js";
import { EntryQueue, type QueueEntry } from "../entry-queue.js";
import type { BatchStatus } from "../job.js";
import { choosePeer } from "../routing.js";
import type { CachedRun } from "../run.js";
import { type CachedWork, placementOf, targetOf } from "../work.js";
import { Buckets, type CachedBucket } from "./buckets.js";
import { LimitQueue, Line } from "./line.js";

/** The fractions of its multiples spread evenly, also if only every second or every nth is looked at. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

export interface Turn {
  queue: LimitQueue;
  entry: QueueEntry;
  peer: Peer;
}

export class Turns {
  readonly buckets: Buckets;
  /** The last batch that changed a bucket or a lane. One such batch is under way at a time, so beliefs follow the store in order. */
  lastBatch: BatchStatus | undefined;
  /** Runs that have joined a queue while their rows name another lane, each with its queue's. */
  readonly misplaced = new Map<CachedRun, string>();
  /** Buckets that have been read since the last batch was planned. */
  readonly polled: CachedBucket[] = [];
  private readonly queues = new Map<string, LimitQueue>();
  private readonly roomLines = new Map<string, Line>();
  /** From `head` on. */
  private open: Line[] = [];
  private head = 0;
  private given = 0;
  private asked = 0;
  /** Undefined when it has to be worked out again. */
  private anyTaskHasLimits: boolean | undefined;

  constructor(
    private readonly dueQueue: DueQueue,
    private readonly peers: ReadonlyMap<string, Peer>,
    claimant: () => string | undefined,
  ) {
    this.buckets = new Buckets(claimant);
  }

  get hasOpenLines(): boolean {
    return this.head < this.open.length;
  }

  get tasksHaveLimits(): boolean {
    return (this.anyTaskHasLimits ??= [...this.peers.values()].some((peer) => peer.taskLimits.size > 0));
  }

  /**
   * True half of the time, so that work with limits and work without share the executors' room. It does not simply
   * alternate: if room came at every second asking, one kind would get it all.
   */
  goesFirst(): boolean {
    return (this.asked++ * GOLDEN_RATIO) % 1 < 0.5;
  }

  /** Queues a due run that has passed the start checks. */
  add(entry: QueueEntry, lane: string, uses: LimitUse[]): void {
    const queue = this.queueFor(entry.work, lane, uses);
    // An edit or a deploy takes all runs out of the queue, and they may come back with other amounts.
    if (!queue.entries.peek()) {
      queue.uses = uses;
      for (const [i, bucket] of queue.buckets.entries()) {
        const { concurrency, rate, per } = uses[i]!.limit;
        const amount = `${concurrency ?? rate} ${per}`;
        if (bucket.amounts.length < 2 && bucket.amounts[0] !== amount) bucket.amounts = [...bucket.amounts, amount];
      }
      this.reopen(queue.line!);
    }
    queue.entries.push(entry);
  }

  queueOf(lane: string): LimitQueue | undefined {
    return this.queues.get(lane);
  }

  queueFor(work: CachedWork, lane: string, uses: LimitUse[]): LimitQueue {
    return this.queues.get(lane) ?? this.createQueue(work, lane, uses);
  }

  /** For a lane whose runs have been evicted or cancelled. Its queue would otherwise stay until it came to the front of its line. */
  dropIfEmpty(lane: string): void {
    const queue = this.queues.get(lane);
    if (queue && !queue.entries.peek()) this.dropQueue(queue);
  }

  /** The runs of the queues that stand in a line for room, and not in a limit's. */
  waitingForRoom(): QueueEntry[] {
    return [...this.queues.values()].flatMap((queue) => (queue.line === queue.roomLine ? queue.entries.all() : []));
  }

  /** For a queue whose turn the store has refused. It is the first to go when the bucket allows. */
  putFirst(queue: LimitQueue, bucket: CachedBucket): void {
    bucket.line.add(queue, "front");
    this.reopen(bucket.line);
  }

  reopen(line: Line): void {
    line.misses = 0;
    if (line.isOpen || !line.first) return;
    line.isOpen = true;
    this.open.push(line);
  }

  /** Opens the lines for which time or room may have come. */
  wake(now: number): void {
    for (let bucket; (bucket = this.buckets.popWoken(now));) this.reopen(bucket.line);
    for (const line of this.roomLines.values()) this.reopen(line);
  }

  /** Call when a pool's executors have changed, and with them perhaps its tasks' limits. */
  poolChanged(pool: string): void {
    this.anyTaskHasLimits = undefined;
    for (const queue of this.queues.values()) {
      const first = queue.entries.peek();
      if (!first || targetOf(first.work).pool !== pool) continue;
      for (const entry of queue.entries.all()) this.dueQueue.recheck(entry);
      queue.entries = new EntryQueue();
    }
  }

  /** Call when attempts have left the cache without ending. Their ends can then be learnt only from the store. */
  forgetOwnAttempts(): void {
    for (const bucket of this.buckets.all()) {
      bucket.own = 0;
      this.buckets.dropIfUnused(bucket);
      this.reopen(bucket.line);
    }
  }

  /** Takes out the next run that its limits allow and an executor has room for. It takes no place in a bucket. */
  next(now: number): Turn | undefined {
    while (this.hasOpenLines) {
      const line = this.open[this.head++]!;
      if (this.head * 2 >= this.open.length) [this.open, this.head] = [this.open.slice(this.head), 0];
      line.isOpen = false;
      const queue = line.first;
      if (!queue) continue;
      const entry = queue.entries.peek();
      const turn = entry && !line.bucket ? this.leaveRoomLine(queue, entry, now) : undefined;
      if (turn) return turn;
      if (!entry) this.dropQueue(queue);
      else if (line.bucket) this.leaveBucketLine(queue, line.bucket, now);
    }
    return undefined;
  }

  private leaveBucketLine(queue: LimitQueue, bucket: CachedBucket, now: number): void {
    const index = queue.buckets.indexOf(bucket);
    const { limit } = queue.uses[index]!;
    if (!this.buckets.allows(bucket, limit, now)) {
      this.buckets.awaitPlace(bucket, limit, now);
      if (bucket.amounts.length > 1) this.passOver(queue);
      return;
    }
    queue.passed = index + 1;
    queue.waitedFor = queue.uses[index];
    this.move(queue, queue.roomLine);
  }

  private leaveRoomLine(queue: LimitQueue, entry: QueueEntry, now: number): Turn | undefined {
    const { roomLine } = queue;
    const { peers, isPinned } = this.dueQueue.executorsFor(entry.work);
    if (!peers.some((peer) => peer.room > 0)) {
      if (isPinned) this.passOver(queue);
      return undefined;
    }
    const limitAt = (index: number): Limit => queue.uses[index]!.limit;
    const ahead = queue.buckets.find(
      (bucket, i) => (i >= queue.passed && bucket.line.length > 0) || !this.buckets.allows(bucket, limitAt(i), now),
    );
    queue.passed = 0;
    this.move(queue, ahead?.line ?? roomLine);
    if (ahead) return undefined;
    queue.entries.pop();
    return { queue, entry, peer: choosePeer(entry.work, peers, this.given++) };
  }

  /** Lets the next queue try. Once all have, the line closes in the order that it had. */
  private passOver(queue: LimitQueue): void {
    const line = queue.line!;
    const misses = line.misses + 1;
    line.add(queue, "back");
    if (misses < line.length) this.reopen(line);
    line.misses = misses;
  }

  /** Both lines are then worth another look. */
  private move(queue: LimitQueue, to: Line): void {
    const from = queue.line;
    to.add(queue, "back");
    if (from) this.reopen(from);
    this.reopen(to);
  }

  private createQueue(work: CachedWork, lane: string, uses: LimitUse[]): LimitQueue {
    const { pool, task } = targetOf(work);
    const route = `${pool}\n${task}${placementKey(placementOf(work))}`;
    if (!this.roomLines.has(route)) this.roomLines.set(route, new Line());
    const buckets = uses.map(({ bucket }) => this.buckets.get(bucket));
    for (const bucket of buckets) bucket.users++;
    const queue = new LimitQueue(lane, uses, buckets, this.roomLines.get(route)!);
    this.queues.set(lane, queue);
    this.move(queue, queue.roomLine);
    return queue;
  }

  private dropQueue(queue: LimitQueue): void {
    const line = queue.line!;
    line.remove(queue);
    this.reopen(line);
    this.queues.delete(queue.lane);
    for (const bucket of queue.buckets) {
      bucket.users--;
      this.buckets.dropIfUnused(bucket);
    }
  }
}
