/**
 * Opens and closes the lanes of limits that have more keys than the cache takes; see `cache/lane-rotation.ts`.
 *
 * Such lanes wait for the same pause, the same executors and the same limits without a key. While the open ones wait for
 * those, the closed ones could not start either. So a lane gives up its place only if it has had its turn, is not due, or
 * waits for the limit of a key.
 */
import { withOverride } from "../../../model/run-limit.js";
import { freeFrom } from "../../../runs/limits/bucket.js";
import type { Cache } from "../cache/cache.js";
import { type LaneRotation, MOST_OPEN } from "../cache/lane-rotation.js";
import type { Lane } from "../cache/lanes.js";

/** Milliseconds. A lane that a rate holds for less stays open, as closing it costs a read and a refused start. */
const WAIT_WORTH_CLOSING_FOR = 1000;
/** More lanes than this do not wait for one bucket's time, at which all would be read for the sake of one start. */
const FEW_LANES = 10;

/** The lanes that the bucket of one key holds back. */
interface HeldLanes {
  lanes: Lane[];
  /** When it next allows a start; Infinity if that may change through anything but time, an override or a deploy. */
  freeAt: number;
}

function close({ lanes, turns }: Cache, lane: Lane, until?: number | { bucket: string }): void {
  lanes.close(lane, until);
  turns.dropIfEmpty(lane.name);
}

/** Adds the lane to those of the first bucket of a key that does not allow it a start, if there is one. */
function noteIfHeld({ turns }: Cache, lane: Lane, held: Map<string, HeldLanes>, now: number): void {
  const queue = turns.queueOf(lane.name);
  const first = queue?.entries.peek();
  if (!queue || !first) return;
  const index = queue.uses.findIndex(
    ({ key, limit }, i) => key !== undefined && !turns.buckets.allows(queue.buckets[i]!, limit, now),
  );
  if (index < 0) return;
  const { id, state } = queue.buckets[index]!;
  // An attempt may give its place back unused, and a job may be given other limits.
  const isCertain = state.taken === 0 && !first.work.job;
  const freeAt = isCertain
    ? freeFrom(state, withOverride(queue.uses[index]!.limit, turns.buckets.overrides))
    : Infinity;
  if (!held.get(id)?.lanes.push(lane)) held.set(id, { lanes: [lane], freeAt });
}

/** Closes the open lanes that cannot use their places. Each bucket keeps some open, by which its next free place is noticed. */
function makePlaces(cache: Cache, rotation: LaneRotation, now: number): void {
  const held = new Map<string, HeldLanes>();
  for (const lane of rotation.open) {
    if (lane.firstWakeAt > now) close(cache, lane);
    else noteIfHeld(cache, lane, held, now);
  }
  rotation.exempt = 0;
  const kept = Math.ceil(MOST_OPEN / Math.max(held.size, rotation.behindBuckets.size));
  for (const [bucket, { lanes, freeAt }] of held) {
    const isLongWait = freeAt < Infinity && freeAt > now + WAIT_WORTH_CLOSING_FOR;
    if (isLongWait && lanes.length <= FEW_LANES && !rotation.behindBuckets.has(bucket)) {
      for (const lane of lanes) close(cache, lane, freeAt);
      rotation.awaitsRates = true;
    } else {
      for (const lane of lanes.splice(kept)) close(cache, lane, { bucket });
      rotation.exempt += lanes.length;
    }
  }
  rotation.changes = 0;
}

/** Queues more of the lanes behind each bucket whose open lanes are running out, once the last ones have been read. */
function releaseBehindBuckets({ lanes, turns }: Cache, rotation: LaneRotation, now: number): void {
  const count = Math.ceil(MOST_OPEN / rotation.behindBuckets.size / 2);
  for (const [bucket, behind] of rotation.behindBuckets) {
    if ((turns.buckets.find(bucket)?.users ?? 0) >= count) continue;
    if (behind.released && lanes.isAboutToBeRead(behind.released)) continue;
    for (const lane of behind.lanes.splice(0, count)) {
      rotation.enqueue(lane, now);
      behind.released = lane.name;
    }
    if (behind.lanes.length === 0) rotation.behindBuckets.delete(bucket);
  }
}

/** Returns false if one that is due has found no place. */
function openDueLanes({ lanes }: Cache, rotation: LaneRotation, now: number): boolean {
  for (let first; (first = rotation.first) && first.until <= now; lanes.givePlace(first.name)) {
    if (!rotation.hasPlace) return false;
  }
  return true;
}

/**
 * Call only while no batch is under way. A start that a limit refuses must find its lane still open, or the node would forget
 * that limit's count, and try again at once. With `isThorough` it looks through the open lanes however little has changed.
 */
export function rotateLanes(cache: Cache, now: number, isThorough: boolean): void {
  for (const rotation of cache.lanes.rotations.all()) {
    for (const lane of rotation.toClose) {
      if (!lane.hasPlace) close(cache, lane);
      else if (lane.runs.size === 0) close(cache, lane, Math.max(now, lane.firstWakeAt));
    }
    rotation.toClose.clear();
    releaseBehindBuckets(cache, rotation, now);
    if (!openDueLanes(cache, rotation, now) && (isThorough || rotation.isWorthSearching))
      makePlaces(cache, rotation, now);
    rotation.isCrowded = !openDueLanes(cache, rotation, now);
  }
  cache.lanes.rotations.dropEmpty();
}
