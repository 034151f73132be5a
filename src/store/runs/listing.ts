/** Lists of runs for users, from `open_runs` and `runs` together. */
import sql, { empty, join, raw, type Sql } from "sql-template-tag";
import { runIdRange } from "../../model/ids.js";
import { FINISHED_STATES, OPEN_STATES, type RunState } from "../../model/run.js";
import { allOf, type Groups, inGroups, type Page } from "../filters.js";
import type { Session } from "../session.js";
import { readMerged } from "../union.js";
import { HAS_STARTED, WAKE_AT_ADOPTION } from "./open.js";
import { FINISHED_COLUMNS, OPEN_COLUMNS, type RunRow } from "./record.js";

/** The last run of a page: its id, with its `wake_at` if it was unfinished and its `finished_at` if not. */
export interface RunPlace {
  id: string;
  wake?: number | undefined;
  finished?: number | undefined;
}

export interface RunListing extends Page<RunPlace> {
  groups: Groups;
  task?: string | undefined;
  pool?: string | undefined;
  states: readonly RunState[];
  /** Both ends are included. */
  from?: number | undefined;
  to?: number | undefined;
}

export type ListedRun = RunRow & { wake_at?: number };

function matching(session: Session, { groups, task, pool }: RunListing): Sql {
  return allOf(inGroups(session, groups), task && sql`task = ${task}`, pool && sql`pool = ${pool}`);
}

/** A pending run that someone has asked to cancel is shown as cancelled, so it must be found as one. */
function openIn(states: readonly RunState[]): Sql {
  return sql`CASE WHEN cancelled <> 0 AND state = 'pending' THEN 'cancelled' ELSE state END IN (${join(states)})`;
}

/** Latest instant first. `from` and `to` bound the scheduled time. */
export function listRunsOfJob(session: Session, jobId: number, listing: RunListing): Promise<ListedRun[]> {
  const { states, from, to, after, limit } = listing;
  const [low, high] = runIdRange(jobId, from, to);
  const where = sql`${matching(session, listing)} AND id > ${low} AND id < ${after && after.id < high ? after.id : high}`;
  const queries = [
    sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} WHERE ${where} AND ${openIn(states)}`,
    sql`SELECT ${FINISHED_COLUMNS} FROM {runs} ${session.dialect.byPrimaryKey} WHERE ${where} AND state IN (${join(states)})`,
  ];
  return readMerged(session, queries, "id DESC", limit);
}

/**
 * Unfinished runs first, those that have started leading, and then finished runs, latest first. `from` and `to` bound
 * the scheduled time of the former, and the finishing time of the latter.
 */
export async function listAllRuns(session: Session, listing: RunListing): Promise<ListedRun[]> {
  const { states, from, to, after, limit } = listing;
  const filter = matching(session, listing);
  const within = (column: string): Sql =>
    allOf(from !== undefined && sql`${raw(column)} >= ${from}`, to !== undefined && sql`${raw(column)} <= ${to}`);
  const wantsOpen = after?.finished === undefined && OPEN_STATES.some((state) => states.includes(state));
  const ranges = after
    ? [sql`wake_at = ${after.wake ?? 0} AND id > ${after.id}`, sql`wake_at > ${after.wake ?? 0}`]
    : [sql`wake_at >= ${raw(String(WAKE_AT_ADOPTION))}`];
  const openQuery = (range: Sql): Sql =>
    sql`SELECT ${OPEN_COLUMNS}, wake_at FROM {open_runs} WHERE ${filter} AND ${openIn(states)} AND ${range}
      AND ${within("scheduled_at")} ${states.includes("pending") ? empty : sql`AND ${HAS_STARTED}`}`;
  const open = wantsOpen ? await readMerged<ListedRun>(session, ranges.map(openQuery), "wake_at, id", limit) : [];
  if (open.length === limit) return open;

  const range = allOf(
    filter,
    within("finished_at"),
    after?.finished !== undefined &&
      sql`finished_at <= ${after.finished} AND (finished_at < ${after.finished} OR id < ${after.id})`,
  );
  const queries = FINISHED_STATES.filter((state) => states.includes(state)).map(
    (state) => sql`SELECT ${FINISHED_COLUMNS} FROM {runs} WHERE state = ${state} AND ${range}`,
  );
  const finished = await readMerged<ListedRun>(session, queries, "finished_at DESC, id DESC", limit);
  // A run that finished between the two reads is in both.
  const seen = new Set(open.map((row) => row.id));
  return [...open, ...finished.filter((row) => !seen.has(row.id))];
}
