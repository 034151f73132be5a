/**
 * Keeps the memory for pending runs within a budget. Of each lane (see `model/lane.ts`) only the front is cached.
 * Every run of a lane that sorts before its `next` is cached, and none that sorts after, so runs start in their order.
 */
import TinyQueue from "tinyqueue";
import { comparePositions, type LanePosition, UNTIL_WOKEN } from "../../../model/lane.js";
import type { OpenRunRow } from "../../../store/tables.js";
import type { LaneRotation } from "./lane-rotation.js";
import { Rotations } from "./rotations.js";
import type { CachedRun } from "./run.js";
import { targetOf } from "./work.js";

/** Budgets are roughly in bytes. This is what a cached run takes apart from its `detail`. */
const RUN_OVERHEAD = 800;
/** A `detail` is held as text and again as a value, and a character takes up to two bytes in each. */
const PER_CHARACTER = 4;
const TOTAL_BUDGET = 30_000_000;
/** Several batches of small runs, so that one lane can keep the executors busy. */
const LARGEST_SHARE = 9_000_000;
const SMALLEST_SHARE = 5000;
/** Planning stops to refill an empty lane only if shares are at least this large. Smaller ones would make every batch tiny. */
const SHARE_WORTH_WAITING_FOR = 200_000;

export const weightOf = ({ size }: Pick<OpenRunRow, "size">): number => RUN_OVERHEAD + PER_CHARACTER * size;

/** A lane, and where its runs that are in the store alone begin. */
export type LaneBound = [lane: string, next: LanePosition | undefined];

export class Lane {
  /** The cached runs, each with its weight as it was counted. */
  readonly runs = new Map<CachedRun, number>();
  weight = 0;
  /** Undefined until one of its runs has been cached. */
  pool: string | undefined;
  /** No run that is in the store alone sorts before this. Undefined if there is no such run. */
  next: LanePosition | undefined;
  /** While its `next` is far off, the time at which the lane is to be looked at again. */
  remindAt: number | undefined;
  /** Set if it is one of more lanes than can be open at once. */
  rotation: LaneRotation | undefined;
  /** False if it is open only because a run was put into it. */
  hasPlace = true;
  hasHadRuns = false;

  constructor(readonly name: string) {}

  /** None of its runs, cached or not, wakes before this. */
  get firstWakeAt(): number {
    let first = this.next?.wake_at ?? Infinity;
    for (const { row } of this.runs.keys()) first = Math.min(first, row.wake_at);
    return first;
  }
}

export class Lanes {
  /** The lanes that have room for more runs, and whose next run is near. */
  readonly wanted = new Set<Lane>();
  private readonly byName = new Map<string, Lane>();
  readonly rotations = new Rotations(this.byName);
  private readonly filled = new Set<Lane>();
  private readonly far = new TinyQueue<[time: number, lane: string]>([], (a, b) => a[0] - b[0]);
  private horizon = 0;
  private isTakingPage = false;
  /** The largest share that a lane may have filled since all were last trimmed. */
  private largestShareUsed = 0;

  /** `evict` takes a run out of the cache, which calls `remove` here. */
  constructor(private readonly evict: (run: CachedRun) => void) {}

  /** The weight up to which each lane is filled. A lane may always have one run. */
  get share(): number {
    return Math.max(SMALLEST_SHARE, Math.min(LARGEST_SHARE, TOTAL_BUDGET / (this.filled.size + this.wanted.size)));
  }

  get(name: string): Lane | undefined {
    return this.byName.get(name);
  }

  /** Runs that wake by this time are near. */
  moveHorizon(horizon: number): void {
    this.horizon = horizon;
    while (this.far.length > 0 && this.far.peek()![0] <= horizon) {
      const [time, name] = this.far.pop()!;
      const lane = this.byName.get(name);
      if (lane?.remindAt !== time) continue;
      lane.remindAt = undefined;
      this.update(lane);
    }
  }

  /** Whether a run at this position belongs to the cached front of its lane. */
  admits(name: string, position: LanePosition): boolean {
    const lane = this.byName.get(name);
    if (!lane) return position.wake_at < (this.rotations.of(name)?.findClosed(name)?.from ?? Infinity);
    return !lane.next || comparePositions(position, lane.next) < 0;
  }

  /** Whether the lane is open, or may open at once. */
  hasPlaceFor(name: string): boolean {
    return this.byName.has(name) || (this.rotations.of(name)?.takesNewLanes ?? true);
  }

  /** Whether it is queued to open, or has opened and is yet to be read. */
  isAboutToBeRead(name: string): boolean {
    const lane = this.byName.get(name);
    if (lane) return this.wanted.has(lane) && !lane.hasHadRuns;
    const closed = this.rotations.of(name)?.findClosed(name);
    return closed !== undefined && closed.until < Infinity;
  }

  /** Opens the lane, or keeps it open, whatever other lanes are waiting to. */
  givePlace(name: string): void {
    const lane = this.open(name);
    lane.hasPlace = true;
    this.update(lane);
  }

  /** For a lane in a rotation. Evicts its runs. */
  close(lane: Lane, until?: number | { bucket: string }): void {
    const { firstWakeAt, name } = lane;
    for (const run of lane.runs.keys()) this.evict(run);
    lane.next = undefined;
    this.update(lane);
    lane.rotation!.close(name, firstWakeAt, until);
  }

  add(run: CachedRun, name: string): void {
    const lane = (run.lane = this.open(name));
    lane.pool = targetOf(run).pool;
    lane.hasHadRuns = true;
    lane.runs.set(run, weightOf(run.row));
    lane.weight += weightOf(run.row);
    this.update(lane);
  }

  remove(run: CachedRun): void {
    const { lane } = run;
    if (!lane) return;
    run.lane = undefined;
    lane.weight -= lane.runs.get(run)!;
    lane.runs.delete(run);
    this.update(lane);
  }

  /**
   * Whether some lane has no cached runs while due ones wait in the store. They may have to start before any that is cached.
   * With a `pool`, the lanes that are known to be another's do not count.
   */
  mustRefill(now: number, pool?: string): boolean {
    if (this.wanted.size === 0 || this.share < SHARE_WORTH_WAITING_FOR) return false;
    for (const lane of this.wanted) {
      const isElsewhere = pool !== undefined && (lane.pool ?? pool) !== pool;
      if (!isElsewhere && lane.runs.size === 0 && lane.next!.wake_at <= now) return true;
    }
    return false;
  }

  /** Says where the runs that are in the store alone begin, and evicts any cached ones from there on. */
  private setNext(name: string, next: LanePosition | undefined): void {
    const rotation = this.byName.has(name) ? undefined : this.rotations.of(name);
    if (rotation && (rotation.findClosed(name) || !rotation.takesNewLanes))
      return next && rotation.close(name, next.wake_at);
    const lane = this.open(name);
    // A copy, which keeps no run's data in memory.
    lane.next = next && { wake_at: next.wake_at, precedence: next.precedence, id: next.id };
    for (const run of next ? lane.runs.keys() : []) if (comparePositions(run.row, next!) >= 0) this.evict(run);
    this.update(lane);
  }

  /** Sets the bounds that a page has, and calls `addRuns` for its runs. Meanwhile a lane that is empty keeps its place. */
  takePage(bounds: LaneBound[], addRuns: () => void): void {
    this.isTakingPage = true;
    for (const [name, next] of bounds) this.setNext(name, next);
    this.isTakingPage = false;
    addRuns();
    for (const [name] of bounds) {
      const lane = this.byName.get(name);
      if (lane?.runs.size === 0) this.update(lane);
    }
  }

  /** Says that the store has a run at or after this position that is not cached. */
  noteUncached(name: string, position: LanePosition): void {
    if (this.admits(name, position)) this.setNext(name, position);
  }

  /** Cuts these lanes back to their share; and all lanes, if there are now so many that the share has shrunk. */
  trim(grown: Iterable<Lane>): void {
    const { share } = this;
    const hasShrunk = share < 0.7 * this.largestShareUsed;
    this.largestShareUsed = hasShrunk ? share : Math.max(share, this.largestShareUsed);
    for (const lane of hasShrunk ? this.filled : grown) {
      // The slack keeps a full lane from being sorted for each run that is added.
      if (lane.weight <= 1.25 * share) continue;
      const runs = [...lane.runs].sort(([a], [b]) => comparePositions(a.row, b.row));
      let weight = 0;
      const firstOver = runs.find(([, each], i) => (weight += each) > share && i > 0);
      if (firstOver) this.setNext(lane.name, firstOver[0].row);
    }
  }

  private open(name: string): Lane {
    let lane = this.byName.get(name);
    if (lane) return lane;
    this.byName.set(name, (lane = new Lane(name)));
    this.rotations.add(lane);
    return lane;
  }

  private update(lane: Lane): void {
    const { next, runs, rotation } = lane;
    if (runs.size > 0) this.filled.add(lane);
    else this.filled.delete(lane);
    // While others wait to open, a lane is filled only once.
    const mayFill = lane.hasPlace && !(rotation?.isCrowded && lane.hasHadRuns);
    if (mayFill && next && next.wake_at <= this.horizon && lane.weight <= this.share / 2) this.wanted.add(lane);
    else this.wanted.delete(lane);
    if (rotation) rotation.changes++;
    if (!lane.hasPlace || (!mayFill && runs.size === 0)) rotation!.toClose.add(lane);

    if (!next) {
      lane.remindAt = undefined;
      if (runs.size === 0 && !this.isTakingPage && this.byName.delete(lane.name)) this.rotations.remove(lane);
    } else if (next.wake_at > this.horizon && next.wake_at !== UNTIL_WOKEN && lane.remindAt !== next.wake_at) {
      this.far.push([(lane.remindAt = next.wake_at), lane.name]);
    }
  }
}
