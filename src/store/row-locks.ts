/** Finds out, without waiting, which rows other transactions have locked. */
import sql, { empty, raw, type Sql } from "sql-template-tag";
import type { Session } from "./session.js";
import { type Table, typeOf } from "./table.js";
import { jobStates, limitBuckets, openRuns, runKeys, runs, triggers } from "./tables.js";

/** The milliseconds between looks at rows that were found locked. */
export const CHECK_LOCKS_EVERY = 100;

/** Names rows by the first column of their key. */
export interface RowKeys {
  /** Their triggers and saved states. */
  jobIds: readonly number[];
  /** Finished or not. */
  runIds: readonly string[];
  keyHashes: readonly string[];
  bucketIds: readonly string[];
}

async function lockFreeRows<K extends string | number>(tx: Session, table: Table, keys: readonly K[]): Promise<K[]> {
  const column = table.key[0]!;
  const read = (lock: Sql): Promise<{ k: K }[]> =>
    tx.allAmong(
      typeOf(table.columns[column]!),
      [...new Set(keys)],
      (among) => sql`SELECT ${raw(column)} AS k FROM ${raw(`{${table.name}}`)} t ${tx.dialect.byPrimaryKey}
        WHERE ${raw(column)} ${among} ${lock}`,
    );
  const [all, free] = await Promise.all([read(empty), read(tx.dialect.skipLocked)]);
  const unlocked = new Map<K, number>();
  for (const { k } of all) unlocked.set(k, (unlocked.get(k) ?? 0) + 1);
  for (const { k } of free) unlocked.set(k, (unlocked.get(k) ?? 0) - 1);
  return [...unlocked].filter(([, count]) => count > 0).map(([key]) => key);
}

/** `Database.transaction` answers it by rolling back, and starting again a moment later. */
export const GIVING_WAY = new Error("the transaction gives way to another");

/** For a transaction that is about to take a lock out of order. It returns only if the transaction cannot start again. */
export function giveWay(tx: Session): void {
  if (tx.runner.mayGiveWay?.()) throw GIVING_WAY;
}

/**
 * Call before writing to several open runs. A batch writes them in an order of its own, so whoever waited for one while
 * holding another could deadlock with it, and all firing would stand still until the batch gave up.
 */
export async function lockRunsOrGiveWay(tx: Session, ids: readonly string[]): Promise<void> {
  if (ids.length > 1 && tx.runner.mayGiveWay?.() && (await lockFreeRows(tx, openRuns, ids)).length > 0)
    throw GIVING_WAY;
}

/** Locks the triggers of these jobs as far as it can, and resolves to the jobs of which another transaction holds one. */
export function tryLockTriggers(tx: Session, jobIds: readonly number[]): Promise<number[]> {
  return lockFreeRows(tx, triggers, jobIds);
}

/** Resolves to the ids and hashes that name a row which another transaction holds. It locks the rest until `tx` ends. */
export async function findLockedRows(tx: Session, keys: RowKeys): Promise<Set<number | string>> {
  const found = await Promise.all([
    tryLockTriggers(tx, keys.jobIds),
    lockFreeRows(tx, jobStates, keys.jobIds),
    lockFreeRows(tx, openRuns, keys.runIds),
    lockFreeRows(tx, runs, keys.runIds),
    lockFreeRows(tx, runKeys, keys.keyHashes),
    lockFreeRows(tx, limitBuckets, keys.bucketIds),
  ]);
  return new Set(found.flat());
}
