/** A backfill as it is stored: one row that counts, and its instants in pages that are written before it starts. */
import { jobIdOfRun, randomId } from "../../model/ids.js";
import type { Json } from "../../model/json.js";
import type { RowOf } from "../table.js";
import type { backfills } from "../tables.js";

export type BackfillRow = RowOf<typeof backfills>;

export const INSTANTS_PER_PAGE = 1000;

/** An instant, and the position of its trigger in the backfill's plan. */
export type Slot = [instant: number, trigger: number];

/** What was asked for. It never changes, so an edit of the job moves none of the instants. */
export interface BackfillPlan {
  from: number;
  to: number;
  all: boolean;
  /** Runs a second. */
  rate: number;
  by: string;
  /** Instants left out: those that had succeeded or were under way, and those that a trigger had yet to fire. */
  skipped: number;
  owed: number;
  triggers: { name: string; number: number; data?: Json | undefined }[];
}

export const ENDINGS = ["succeeded", "cancelled", "failed"] as const;
export type Ending = (typeof ENDINGS)[number];

/** Counted as runs end, because retention may delete the runs themselves long before the backfill is done. */
export interface BackfillProgress extends Record<Ending, number> {
  /** How many of the instants have been queued, and the latest of them. */
  fed: number;
  reached?: number | undefined;
  /** When the next run may start. */
  nextAt: number;
  /** The runs that have not ended: how many of their parts have, and the worst way in which one did. */
  open: Record<string, { parts: number; worst: Ending }>;
  /** Unfinished runs of dependent jobs that it has caused. */
  downstream: number;
}

/** Like a run's id it starts with its job's, and so leads to the job's shard. */
export function newBackfillId(jobId: number): string {
  return `${jobId.toString(36)}-${randomId()}`;
}

export const jobIdOfBackfill = jobIdOfRun;

export const planOf = (row: BackfillRow): BackfillPlan => JSON.parse(row.plan) as BackfillPlan;
export const progressOf = (row: BackfillRow): BackfillProgress => JSON.parse(row.progress) as BackfillProgress;
