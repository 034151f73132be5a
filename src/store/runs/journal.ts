/**
 * Queries on `journal`. A node stores more runs as running than it may have in doubt, and hears results sooner than it
 * can save their runs. The journal says which is which, in one row for many runs, so that the bound on lost runs holds
 * when the node dies together with the executor.
 *
 * A node's rows about one executor must be deleted oldest first. A run whose `queued` row outlived its `released` row
 * would seem never to have been sent, and would be started again.
 */
import sql from "sql-template-tag";
import type { ResultsMessage } from "../../link/messages.js";
import { type Lease, leaseEnded, lockedLease } from "../cluster/leases.js";
import type { Database } from "../database.js";
import { byKey } from "../dialects/dialect.js";
import type { Session } from "../session.js";
import { journal, type JournalRow } from "../tables.js";

/** A row's body. Each list of attempts has their shards and fences, one after the other. */
export interface JournalEntry {
  /** Stored as running in the same transaction, and not to be sent until they are released. */
  queued?: number[];
  /** These may be sent from now on. */
  released?: number[];
  /** What the executor has said, each with the time at which it arrived. */
  results?: [at: number, message: ResultsMessage][];
}

export function appendToJournal(tx: Session, rows: readonly JournalRow[]): Promise<void> {
  return tx.insert(journal, rows);
}

/** An executor waits for this, so it is one statement, which commits by itself. It throws if the lease has ended. */
export async function appendUnderLease(db: Database, lease: Lease, rows: readonly JournalRow[]): Promise<void> {
  const { dialect } = db;
  const source = dialect.rows(
    [
      ["id", "id"],
      ["executor", "id"],
      ["written_at", "bigint"],
      ["body", "text"],
    ],
    rows,
  );
  const count = await db.run(
    byKey(sql`INSERT INTO {journal} (id, executor, written_at, body)
    SELECT r.id, r.executor, r.written_at, r.body FROM ${source}
    WHERE EXISTS (${lockedLease(db, lease)}) ${dialect.andCommitsDurably}`),
  );
  if (count === 0) throw leaseEnded();
}

/** One statement reads all the rows about an executor, so none is deleted meanwhile. */
export function readJournal(session: Session, executors: readonly string[]): Promise<JournalRow[]> {
  return session.allAmong("id", executors, (among) => sql`SELECT * FROM {journal} WHERE executor ${among}`);
}

export function deleteFromJournal(tx: Session, ids: readonly string[]): Promise<number> {
  return tx.delete(journal, ids);
}

/** For the rows that a node left when it lost its lease. They go in one transaction, as they are read in no order. */
export async function deleteJournalBefore(db: Database, time: number): Promise<void> {
  const rows = await db.all<{ id: string }>(sql`SELECT id FROM {journal} WHERE written_at < ${time}`);
  const ids = rows.map((row) => row.id);
  if (ids.length > 0) await db.transaction((tx) => deleteFromJournal(tx, ids));
}
