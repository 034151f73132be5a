import { limitsOfLane, positionAt } from "../../../model/lane.js";
import { LaneRotation, MOST_OPEN } from "./lane-rotation.js";
import type { Lane } from "./lanes.js";

/** Counts the lanes of each set of limits, and starts a rotation for one that comes to have `MOST_OPEN`. */
export class Rotations {
  /** Both by `limitsOfLane`. Limits that have a rotation have no count. */
  private readonly byLimits = new Map<string, LaneRotation>();
  private readonly counts = new Map<string, number>();

  constructor(private readonly lanes: ReadonlyMap<string, Lane>) {}

  /** When some rotation next has a lane to open. */
  get nextTurnAt(): number {
    let first = Infinity;
    for (const rotation of this.all()) first = Math.min(first, rotation.nextTurnAt);
    return first;
  }

  all(): Iterable<LaneRotation> {
    return this.byLimits.values();
  }

  /** The one that a lane of this name belongs to, open or not. */
  of(lane: string): LaneRotation | undefined {
    const limits = this.byLimits.size > 0 ? limitsOfLane(lane) : undefined;
    return limits === undefined ? undefined : this.byLimits.get(limits);
  }

  /** For a lane that has just been opened. One that was closed goes on from where it stood. */
  add(lane: Lane): void {
    const rotation = (lane.rotation = this.of(lane.name));
    if (!rotation) return this.count(lane.name, 1);
    const closed = rotation.takeClosed(lane.name);
    lane.next = closed && positionAt(closed.from);
    lane.hasPlace = rotation.takesNewLanes;
    rotation.open.add(lane);
  }

  remove(lane: Lane): void {
    if (!lane.rotation) return this.count(lane.name, -1);
    lane.rotation.open.delete(lane);
    lane.rotation.toClose.delete(lane);
  }

  dropEmpty(): void {
    for (const [limits, rotation] of this.byLimits) if (rotation.isEmpty) this.byLimits.delete(limits);
  }

  /** Call when the amounts of limits may have changed. */
  limitsChanged(): void {
    for (const rotation of this.all()) rotation.stopAwaitingRates();
  }

  private count(name: string, change: number): void {
    const limits = limitsOfLane(name);
    if (limits === undefined) return;
    const count = (this.counts.get(limits) ?? 0) + change;
    if (count > 0 && count < MOST_OPEN) this.counts.set(limits, count);
    else this.counts.delete(limits);
    if (count < MOST_OPEN) return;
    const rotation = new LaneRotation();
    this.byLimits.set(limits, rotation);
    for (const lane of this.lanes.values()) if (lane.name.startsWith(limits)) (lane.rotation = rotation).open.add(lane);
  }
}
