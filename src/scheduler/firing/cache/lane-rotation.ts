/**
 * A limit by key makes a lane for each key, and there may be millions. Of the lanes that differ only in their keys, only
 * `MOST_OPEN` are open at a time. Each of the others is closed: none of its runs is cached, and only its name and two times
 * are kept. `planning/rotation.ts` decides which lanes open and close.
 */
import TinyQueue from "tinyqueue";
import { UNTIL_WOKEN } from "../../../model/lane.js";
import type { Lane } from "./lanes.js";

/** More than two batches can start. With fewer keys than this there is no rotation. */
export const MOST_OPEN = 5000;
/** Open lanes are looked through for those that cannot use their places once this many of their runs have come or gone. */
const CHANGES_PER_SEARCH = MOST_OPEN / 10;

export interface ClosedLane {
  readonly name: string;
  /** None of its runs wakes before this. */
  readonly from: number;
  /** It opens no sooner than this, and after the lanes that have an earlier time. */
  until: number;
  order: number;
}

/** The closed lanes that wait for a bucket which other lanes, that are open, wait for too. */
export interface LanesBehindBucket {
  lanes: ClosedLane[];
  /** The last one that was queued to open. */
  released?: string;
}

const byTurn = (a: ClosedLane, b: ClosedLane): number => a.until - b.until || a.order - b.order;

export class LaneRotation {
  readonly open = new Set<Lane>();
  /** Open lanes that may have to close: they have no place, or have had their turn. */
  readonly toClose = new Set<Lane>();
  /** By the bucket's id. These lanes are not queued to open. */
  readonly behindBuckets = new Map<string, LanesBehindBucket>();
  /** How many open lanes were last found waiting for the limit of a key. They take up no place, or they could take up all. */
  exempt = 0;
  /** The runs that have come or gone since the open lanes were last looked through. */
  changes = 0;
  /** A closed lane is due, and has found no place. */
  isCrowded = false;
  /** Some lane is closed until a rate allows its next start. */
  awaitsRates = false;
  private readonly closed = new Map<string, ClosedLane>();
  /** It may have outdated entries, which are those that `closed` does not have. */
  private queue = new TinyQueue<ClosedLane>([], byTurn);
  private queued = 0;

  get hasPlace(): boolean {
    return this.open.size - this.exempt < MOST_OPEN;
  }

  /** A new lane must not pass those that are waiting to open. */
  get takesNewLanes(): boolean {
    return this.hasPlace && !this.isCrowded;
  }

  get isWorthSearching(): boolean {
    return !this.isCrowded || this.changes >= CHANGES_PER_SEARCH;
  }

  get isEmpty(): boolean {
    return this.open.size + this.closed.size === 0;
  }

  /** From when there is something to do for the closed lanes; Infinity if they must wait for the open ones. */
  get nextTurnAt(): number {
    return (this.hasPlace || this.isWorthSearching ? this.first?.until : undefined) ?? Infinity;
  }

  /** The lane that is to open next. */
  get first(): ClosedLane | undefined {
    while (this.queue.length > 0 && !this.isCurrent(this.queue.peek()!)) this.queue.pop();
    return this.queue.length > 0 ? this.queue.peek() : undefined;
  }

  findClosed(name: string): ClosedLane | undefined {
    return this.closed.get(name);
  }

  /** Takes in that a lane which is not open has a run that wakes at `from`. It is to open at `until`, or behind a bucket. */
  close(name: string, from: number, until: number | { bucket: string } = from): void {
    // Such a run is announced again when it is woken.
    if (from === UNTIL_WOKEN || from >= (this.closed.get(name)?.from ?? Infinity)) return;
    const lane = { name, from, until: Infinity, order: 0 };
    this.closed.set(name, lane);
    if (typeof until === "number") this.enqueue(lane, until);
    else if (!this.behindBuckets.get(until.bucket)?.lanes.push(lane))
      this.behindBuckets.set(until.bucket, { lanes: [lane] });
  }

  enqueue(lane: ClosedLane, until: number): void {
    lane.until = until;
    lane.order = this.queued++;
    this.queue.push(lane);
  }

  /** For a lane that is being opened. Returns what was kept of it, if it was closed. */
  takeClosed(name: string): ClosedLane | undefined {
    const lane = this.closed.get(name);
    this.closed.delete(name);
    return lane;
  }

  /** Call when a rate may have risen or gone. */
  stopAwaitingRates(): void {
    if (!this.awaitsRates) return;
    this.awaitsRates = false;
    const lanes = this.queue.data.filter((lane) => this.isCurrent(lane));
    for (const lane of lanes) lane.until = lane.from;
    this.queue = new TinyQueue(lanes, byTurn);
  }

  /** How many lanes wait only for a place. */
  countDue(now: number): number {
    return this.queue.data.reduce((count, lane) => count + Number(lane.until <= now && this.isCurrent(lane)), 0);
  }

  private isCurrent(lane: ClosedLane): boolean {
    return this.closed.get(lane.name) === lane;
  }
}
