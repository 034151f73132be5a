/**
 * Queries on `backfills`, which holds each one's plan and progress, and on `backfill_pages`, which holds its instants.
 */
import sql, { empty } from "sql-template-tag";
import type { JobKey } from "../../model/fields.js";
import { jobIdOfRun, randomId } from "../../model/ids.js";
import type { Json } from "../../model/json.js";
import { allOf, type Groups, inGroups, type Page } from "../filters.js";
import { readersOf } from "../borrowed-session.js";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { backfillPages, backfills } from "../tables.js";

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

export function findBackfill(session: Session, id: string, lock = false): Promise<BackfillRow | undefined> {
  return session.one(sql`SELECT * FROM {backfills} t WHERE id = ${id} ${lock ? session.dialect.forUpdate : empty}`);
}

export function readBackfillsOfJob(session: Session, { group, name }: JobKey): Promise<BackfillRow[]> {
  return session.all(sql`SELECT * FROM {backfills} WHERE job_group = ${group} AND job_name = ${name}`);
}

export interface BackfillFilter {
  groups: Groups;
  job?: string | undefined;
  state?: string | undefined;
}

/** Latest first. */
export function listBackfills(
  session: Session,
  { groups, job, state, after, limit }: BackfillFilter & Page<[createdAt: number, id: string]>,
): Promise<BackfillRow[]> {
  const where = allOf(
    inGroups(session, groups),
    job && sql`job_name = ${job}`,
    state && sql`state = ${state}`,
    after && sql`(created_at < ${after[0]} OR (created_at = ${after[0]} AND id < ${after[1]}))`,
  );
  return session.all(sql`SELECT * FROM {backfills} WHERE ${where} ORDER BY created_at DESC, id DESC LIMIT ${limit}`);
}

export function insertBackfill(tx: Session, row: BackfillRow): Promise<void> {
  return tx.insert(backfills, [row]);
}

export function insertBackfillPage(
  session: Session,
  id: string,
  page: number,
  slots: Slot[],
  now: number,
): Promise<void> {
  return session.insert(backfillPages, [{ backfill_id: id, page, made_at: now, slots: JSON.stringify(slots) }]);
}

/** Marks a backfill as cancelled and deletes its pages, leaving its runs as they are. Resolves to its new row. */
export async function cancelBackfill(tx: Session, row: BackfillRow, now: number): Promise<BackfillRow> {
  const ended = { ...row, state: "cancelled", finished_at: now };
  await saveBackfillProgress(tx, [ended]);
  await deleteBackfillPages(tx, row.id);
  return ended;
}

/** Few backfills run at a time, so it reads them all. */
export async function cancelBackfillsOfJobs(tx: Session, jobIds: number[], now: number): Promise<void> {
  const wanted = new Set(jobIds);
  const ids = new Set<string>();
  for (const reader of readersOf(tx)) {
    const running = await reader.all<{ id: string }>(sql`SELECT id FROM {backfills} WHERE state = 'running'`);
    for (const { id } of running) if (wanted.has(jobIdOfBackfill(id))) ids.add(id);
  }
  for (const row of await lockBackfills(tx, [...ids])) if (row.state === "running") await cancelBackfill(tx, row, now);
}

export function lockBackfills(tx: Session, ids: string[]): Promise<BackfillRow[]> {
  const { byPrimaryKey, forUpdate } = tx.dialect;
  return tx.allAmong(
    "id",
    ids,
    (among) => sql`SELECT * FROM {backfills} t ${byPrimaryKey} WHERE id ${among} ${forUpdate}`,
  );
}

export function saveBackfillProgress(tx: Session, rows: BackfillRow[]): Promise<number> {
  return tx.update(backfills, rows, { set: ["state", "progress", "finished_at"] });
}

/** Throws a `SyntaxError` if the page is missing or damaged. */
export async function readBackfillPage(session: Session, id: string, page: number): Promise<Slot[]> {
  const row = await session.one<{ slots: string }>(
    sql`SELECT slots FROM {backfill_pages} WHERE backfill_id = ${id} AND page = ${page}`,
  );
  return JSON.parse(row?.slots ?? "") as Slot[];
}

export function deleteBackfillPages(tx: Session, id: string): Promise<number> {
  return tx.delete(backfillPages, [id]);
}
