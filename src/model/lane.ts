/**
 * A lane is a queue of pending runs that wait for the same things, so that if its first run cannot start, those behind
 * it cannot either. An owner therefore needs only the front of each lane in memory, however long the lane is.
 * An index keeps each lane in the order in which its runs should start: earliest first, then by priority.
 */
import { DEFAULT_PRIORITY } from "./fields.js";
import { hashText, jobIdOfRun } from "./ids.js";
import { type Placement, placementKey } from "./placement.js";

/** Below any priority that users can give. */
const BEHIND_LIVE_WORK = -2_000_000;

/** Starts the name of each lane whose runs wait for limits, and sorts after all others. See `runs/limits/uses.ts`. */
export const LIMITED_LANE = "~";

/** Characters in a hash of limits. A bucket's id starts with its limit's, and a limited lane's name with that of its limits. */
export const LIMIT_HASH = 12;

/** What the names of limited lanes that differ only in their keys start with. Undefined for any other lane. */
export const limitsOfLane = (lane: string): string | undefined =>
  lane.startsWith(LIMITED_LANE) ? lane.slice(0, LIMITED_LANE.length + LIMIT_HASH) : undefined;

type RunNames = Record<"id" | "job_group" | "pool" | "task", string> & { job_name: string | null };

/** The part of a run's details that places it. */
export interface LaneFacts {
  backfill?: string | undefined;
  priority?: number | undefined;
  policy?: Placement | undefined;
}

/** A job has one lane, and another for backfills, which a pause holds back. One-offs have one for each group, pool, task and placement. */
export function laneOf(row: RunNames, detail: LaneFacts | undefined): string {
  if (row.job_name === null)
    return `.${hashText(`${row.job_group}\n${row.pool}\n${row.task}${placementKey(detail?.policy)}`).toString(36)}`;
  return `${jobIdOfRun(row.id).toString(36)}${detail?.backfill ? ".backfill" : ""}`;
}

/** Among runs that are due together the higher goes first. `otherwise` is for a run that has none of its own. */
export function priorityOf(detail: LaneFacts | undefined, otherwise = DEFAULT_PRIORITY): number {
  return detail?.backfill ? BEHIND_LIVE_WORK : (detail?.priority ?? otherwise);
}

/** The priority turned round, as an index has only one direction on every database. */
export const precedenceOf = (detail: LaneFacts | undefined): number => 0 - priorityOf(detail);

/** When a run that waits for its steps is due, until its owner has found out when one of them finishes. */
export const UNTIL_WOKEN = Date.UTC(9999, 0);

export interface LanePosition {
  wake_at: number;
  precedence: number;
  id: string;
}

/** The position ahead of every run that is due at this time or later. */
export const positionAt = (wakeAt: number): LanePosition => ({ wake_at: wakeAt, precedence: -(2 ** 31), id: "" });

export function comparePositions(a: LanePosition, b: LanePosition): number {
  return a.wake_at - b.wake_at || a.precedence - b.precedence || Number(a.id > b.id) - Number(a.id < b.id);
}
