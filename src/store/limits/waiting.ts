/** Counts of the due runs that wait in limited lanes. The runs of one lane have the same limits and keys, so one can stand for all. */
import sql, { raw } from "sql-template-tag";
import { LIMIT_HASH, LIMITED_LANE } from "../../model/lane.js";
import { type Groups, inGroups } from "../filters.js";
import { groupIsPaused } from "../jobs/paused-groups.js";
import type { Session } from "../session.js";

export const IN_LIMITED_LANE = raw(`lane >= '${LIMITED_LANE}'`);

export interface WaitingRuns {
  /** The id of one of them. */
  sample: string;
  size: number;
}

export interface WaitingSearch {
  /** Only runs that are due by then count. */
  dueBy: number;
  /** `limits` counts together the lanes that differ only in their keys. */
  each: "lane" | "limits";
  groups?: Groups;
  limit: number;
}

/** The longest first. Paused runs are left out. */
export function countWaitingRuns(
  session: Session,
  { dueBy, each, groups, limit }: WaitingSearch,
): Promise<WaitingRuns[]> {
  const together = raw(each === "lane" ? "lane" : `SUBSTR(lane, 1, ${LIMITED_LANE.length + LIMIT_HASH})`);
  return session.all(sql`SELECT MIN(id) AS sample, COUNT(*) AS size FROM {open_runs}
    WHERE ${IN_LIMITED_LANE} AND wake_at <= ${dueBy} AND cancelled = 0 AND ${inGroups(session, groups)}
    AND NOT ${groupIsPaused("{open_runs}")} GROUP BY ${together} ORDER BY size DESC LIMIT ${limit}`);
}
