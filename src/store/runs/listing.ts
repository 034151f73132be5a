/** Lists of runs for users, from `open_runs` and `runs` together. */
import sql, { empty, join, raw, type Sql } from "sql-template-tag";
import { runIdRange } from "../../model/ids.js";
import { FINISHED_STATES, OPEN_STATES, type RunState } from "../../model/run.js";
import { allOf, type Groups, inGroups, labelOf, type Page } from "../filters.js";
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
  /** The time that they bound. If it is left out, each list takes the one that it has an index on. */
  by?: "scheduled" | "finished" | undefined;
}

export type ListedRun = RunRow & { wake_at?: number };

function matching(session: Session, { groups, task, pool }: RunListing): Sql {
  const hasTask = task?.includes("/") ? sql`${task} IN (task, ${raw(labelOf("task"))})` : task && sql`task = ${task}`;
  return allOf(inGroups(session, groups), hasTask, pool && sql`pool = ${pool}`);
}

function within({ dialect }: Session, column: "scheduled_at" | "finished_at", { from, to }: RunListing): Sql {
  // Statistics know nothing of the newest runs. A planner that expects none after `from` sorts them all for each page.
  const earliest = from === undefined ? undefined : (dialect.hideFromPlanner?.(from) ?? from);
  return allOf(
    earliest !== undefined && sql`${raw(column)} >= ${earliest}`,
    to !== undefined && sql`${raw(column)} <= ${to}`,
  );
}

/** Such a list has no place for unfinished runs. */
const boundsFinish = ({ by, from, to }: RunListing): boolean => by === "finished" && (from ?? to) !== undefined;

/**
 * A pending run that someone has asked to cancel is shown as cancelled, so it must be found as one. A planner can estimate
 * these tests. It would take one on a CASE to be seldom true, and then read the whole table for each page.
 */
const OPEN_TESTS: Partial<Record<RunState, Sql>> = {
  running: sql`state = 'running'`,
  pending: sql`state = 'pending' AND cancelled = 0`,
  cancelled: sql`state = 'pending' AND cancelled <> 0`,
};

function openIn(states: readonly RunState[]): Sql {
  return join([raw("false"), ...states.flatMap((state) => OPEN_TESTS[state] ?? [])], " OR ", "(", ")");
}

/** No one index has the runs of several groups in order, so the database chooses for those. */
function historyIndex({ dialect }: Session, { groups, pool }: RunListing): Sql {
  if (groups) return groups.length === 1 ? dialect.byIndex("by_group") : empty;
  return dialect.byIndex(pool ? "by_pool" : "by_state");
}

/** Latest instant first. */
export function listRunsOfJob(session: Session, jobId: number, listing: RunListing): Promise<ListedRun[]> {
  const { states, from, to, after, limit } = listing;
  const byFinish = boundsFinish(listing);
  const [low, high] = byFinish ? runIdRange(jobId) : runIdRange(jobId, from, to);
  const where = sql`${matching(session, listing)} AND id > ${low} AND id < ${after && after.id < high ? after.id : high}`;
  const open = sql`SELECT ${OPEN_COLUMNS} FROM {open_runs} WHERE ${where} AND ${openIn(states)}`;
  const finished = sql`SELECT ${FINISHED_COLUMNS} FROM {runs} ${session.dialect.byPrimaryKey} WHERE ${where} AND state IN (${join(states)})`;
  const queries = byFinish ? [sql`${finished} AND ${within(session, "finished_at", listing)}`] : [open, finished];
  return readMerged(session, queries, "id DESC", limit);
}

/** Unfinished runs first, those that have started leading, and then finished runs, latest first. */
export async function listAllRuns(session: Session, listing: RunListing): Promise<ListedRun[]> {
  const { states, by, after, limit } = listing;
  const filter = matching(session, listing);
  const wantsOpen =
    after?.finished === undefined && !boundsFinish(listing) && OPEN_STATES.some((state) => states.includes(state));
  const ranges = after
    ? [sql`wake_at = ${after.wake ?? 0} AND id > ${after.id}`, sql`wake_at > ${after.wake ?? 0}`]
    : [sql`wake_at >= ${raw(String(WAKE_AT_ADOPTION))}`];
  const openQuery = (range: Sql): Sql =>
    sql`SELECT ${OPEN_COLUMNS}, wake_at FROM {open_runs} ${session.dialect.byIndex("by_wake")}
      WHERE ${filter} AND ${openIn(states)} AND ${range}
      AND ${within(session, "scheduled_at", listing)} ${states.includes("pending") ? empty : sql`AND ${HAS_STARTED}`}`;
  const open = wantsOpen ? await readMerged<ListedRun>(session, ranges.map(openQuery), "wake_at, id", limit) : [];
  if (open.length === limit) return open;

  const range = allOf(
    filter,
    after?.finished !== undefined &&
      sql`finished_at <= ${after.finished} AND (finished_at < ${after.finished} OR id < ${after.id})`,
  );
  // No index has the scheduled time, and it does not bound the finish: a run that is retried by hand may end before it.
  const bounds = within(session, by === "scheduled" ? "scheduled_at" : "finished_at", listing);
  const queries = FINISHED_STATES.filter((state) => states.includes(state)).map(
    (state) =>
      sql`SELECT ${FINISHED_COLUMNS} FROM {runs} ${historyIndex(session, listing)} WHERE state = ${state} AND ${range} AND ${bounds}`,
  );
  const finished = await readMerged<ListedRun>(session, queries, "finished_at DESC, id DESC", limit);
  // A run that finished between the two reads is in both.
  const seen = new Set(open.map((row) => row.id));
  return [...open, ...finished.filter((row) => !seen.has(row.id))];
}

export const placeOf = (row: ListedRun): RunPlace => ({
  id: row.id,
  wake: row.wake_at,
  finished: row.finished_at ?? undefined,
});

/** The page is the first `length` rows. Any other shows that the list goes on. */
export interface PageOfRuns {
  rows: ListedRun[];
  length: number;
}

const RUNS_PER_READ = 100;
/** Characters of details. A thousand runs could have hundreds of megabytes, which the node that fires would hold at once. */
const SIZE_PER_PAGE = 8_000_000;

/** Reads a page in parts, and ends it early once it is large. */
export async function readPageOfRuns(
  listing: RunListing,
  list: (part: RunListing) => Promise<ListedRun[]>,
): Promise<PageOfRuns> {
  // By id, as a run that finishes between two parts is in both.
  const found = new Map<string, ListedRun>();
  for (let { after } = listing, size = 0; ;) {
    const wanted = Math.min(RUNS_PER_READ, listing.limit - found.size);
    const rows = await list({ ...listing, after, limit: wanted + 1 });
    const next = rows.splice(wanted);
    for (const row of rows) {
      found.delete(row.id);
      found.set(row.id, row);
      size += row.detail?.length ?? 0;
    }
    if (next.length === 0 || found.size === listing.limit || size >= SIZE_PER_PAGE)
      return { rows: [...found.values(), ...next], length: found.size };
    after = placeOf(rows.at(-1)!);
  }
}
