/** Queries on `open_runs`, which holds the unfinished runs. Once a row exists only its shard's owner changes it, but for the cancel flag and `runs/replace.ts`. */
import sql, { raw } from "sql-template-tag";
import { runIdRange } from "../../model/ids.js";
import { readersOf, rowsToLock } from "../borrowed-session.js";
import { byKey } from "../dialects/dialect.js";
import { lockRunsOrGiveWay } from "../row-locks.js";
import { ROWS_PER_TURN, type Session, slices } from "../session.js";
import { selectListOf } from "../table.js";
import { type OpenRunRow, openRuns } from "../tables.js";

/**
 * The `wake_at` of a run that is running, or that holds its job's place between attempts. It sorts before every real
 * time, so a node that adopts the shard finds all such runs with one read, before it fires anything.
 */
export const WAKE_AT_ADOPTION = 0;

/** The test for such runs. The value is part of the text, so that every planner sees it. */
export const HAS_STARTED = raw(`wake_at = ${WAKE_AT_ADOPTION}`);

/** The `wake_at` of any other run. */
export const wakeAtFor = (dueAt: number): number => Math.max(WAKE_AT_ADOPTION + 1, dueAt);

/**
 * The values of `cancelled`. Under each, no further attempt starts. `asked` also stops the running attempt, and `forced`
 * does not wait for it to end. `jobDeleted` lets it finish, and keeps it apart from any job that is later put under the
 * same name.
 */
export const CANCELLED = { asked: 1, jobDeleted: 2, forced: 3 } as const;

const CHANGING = [
  "pool",
  "task",
  "state",
  "started_at",
  "attempt",
  "executor",
  "fence",
  "detail",
  "log",
  "wake_at",
  "lane",
  "precedence",
  "size",
] as const;

export function insertOpenRuns(tx: Session, rows: readonly OpenRunRow[]): Promise<void> {
  return tx.append(openRuns, rows);
}

export function updateOpenRuns(tx: Session, rows: readonly OpenRunRow[]): Promise<void> {
  // An upsert always goes by the key. An update's plan would rest on this table's statistics, which are always stale.
  return tx.insert(openRuns, rows, { replace: CHANGING });
}

/** For rows that `lockOpenRuns` has found. */
export function rewriteOpenRuns(tx: Session, rows: readonly OpenRunRow[]): Promise<void> {
  return tx.insert(openRuns, rows, { replace: [...CHANGING, "scheduled_at"] });
}

export async function lockOpenRuns(tx: Session, ids: readonly string[]): Promise<OpenRunRow[]> {
  const { byPrimaryKey, forUpdate } = tx.dialect;
  const rows: OpenRunRow[] = [];
  await lockRunsOrGiveWay(tx, ids);
  for (const some of slices(ids, ROWS_PER_TURN)) {
    const wanted = await rowsToLock(tx, openRuns, some);
    rows.push(
      ...(await tx.all<OpenRunRow>(sql`SELECT * FROM {open_runs} t ${byPrimaryKey} WHERE ${wanted} ${forUpdate}`)),
    );
  }
  return rows;
}

export function deleteOpenRuns(tx: Session, ids: readonly string[]): Promise<number> {
  return tx.delete(openRuns, ids);
}

export function readOpenRuns(session: Session, ids: readonly string[]): Promise<OpenRunRow[]> {
  return session.allAmong("id", ids, (among) =>
    byKey(sql`SELECT ${selectListOf(openRuns)} FROM {open_runs} WHERE id ${among}`),
  );
}

/** The `size` of each of these runs that is open. */
export async function measureOpenRuns(session: Session, ids: readonly string[]): Promise<Map<string, number>> {
  const rows = await session.allAmong<Pick<OpenRunRow, "id" | "size">>("id", ids, (among) =>
    byKey(sql`SELECT id, size FROM {open_runs} WHERE id ${among}`),
  );
  return new Map(rows.map(({ id, size }) => [id, size]));
}

export function readStartedRuns(session: Session, shards: readonly number[]): Promise<OpenRunRow[]> {
  return session.allAmong(
    "int",
    shards,
    (among) => sql`SELECT * FROM {open_runs} WHERE ${HAS_STARTED} AND shard ${among}`,
  );
}

/** Resolves to the number of runs found. */
export async function flagCancelled(tx: Session, ids: readonly string[], force: boolean): Promise<number> {
  await lockRunsOrGiveWay(tx, ids);
  return tx.update(
    openRuns,
    ids.map((id) => ({ id, cancelled: force ? CANCELLED.forced : CANCELLED.asked })),
    { set: ["cancelled"] },
  );
}

/** Flags every unfinished run of these jobs, and resolves to their ids. */
export async function flagRunsOfDeletedJobs(tx: Session, jobIds: number[]): Promise<string[]> {
  const { dialect } = tx;
  const found = new Set<string>();
  for (const some of slices(jobIds)) {
    const ranges = dialect.rows(
      [
        ["low", "id"],
        ["high", "id"],
      ],
      some.map((id) => runIdRange(id)).map(([low, high]) => ({ low, high })),
    );
    for (const reader of readersOf(tx)) {
      const rows = await reader.all<{ id: string }>(sql`SELECT t.id FROM (SELECT * FROM ${ranges}) r
        CROSS JOIN {open_runs} t ${dialect.byPrimaryKey} WHERE t.id > r.low AND t.id < r.high`);
      for (const { id } of rows) found.add(id);
    }
  }
  const ids = [...found];
  await lockRunsOrGiveWay(tx, ids);
  const flagged = ids.map((id) => ({ id, cancelled: CANCELLED.jobDeleted, old_cancelled: 0 }));
  await tx.update(openRuns, flagged, { set: ["cancelled"], expect: ["cancelled"] });
  return ids;
}

/** Those of these runs whose cancel flag is set. */
export async function findCancelled(session: Session, ids: readonly string[]): Promise<string[]> {
  const rows = await session.allAmong<{ id: string }>("id", ids, (among) =>
    byKey(sql`SELECT id FROM {open_runs} WHERE id ${among} AND cancelled <> 0`),
  );
  return rows.map((row) => row.id);
}
