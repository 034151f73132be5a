/** Queries on `run_keys`, which says which run holds each idempotency key. */
import { createHash } from "node:crypto";
import sql, { empty, raw, type Sql } from "sql-template-tag";
import { ROWS_PER_TURN, type Session, slices } from "../session.js";
import type { RowOf } from "../table.js";
import { runKeys } from "../tables.js";

export function hashKey(group: string, key: string): string {
  return createHash("sha256").update(`${group}\n${key}`).digest("base64url");
}

type KeyRow = RowOf<typeof runKeys>;
export type KeyClaim = Omit<KeyRow, "expires_at" | "replaced">;

/** Keys are locked in this order everywhere, so that two transactions wait for each other and do not deadlock. */
const byHash = (a: { hash: string }, b: { hash: string }): number => (a.hash < b.hash ? -1 : 1);

/** Inserts the rows whose key is free, waiting for any transaction that is taking one, and gives each key's row. */
async function insertOrRead(tx: Session, rows: KeyRow[], locks = false): Promise<Map<string, KeyRow>> {
  await tx.insert(runKeys, rows, {});
  const { locksGaps, byPrimaryKey, forUpdate } = tx.dialect;
  // On MySQL the insert has locked them all, and in a caller's transaction only a locking read sees their latest state.
  const stored = await tx.allAmong<KeyRow>(
    "id",
    rows.map((row) => row.hash),
    (among) =>
      sql`SELECT * FROM {run_keys} t ${byPrimaryKey} WHERE hash ${among} ${locks || locksGaps ? forUpdate : empty}`,
  );
  const offered = new Set(rows.map((row) => row.run_id));
  // PostgreSQL above READ COMMITTED may show a row that has been deleted beside the one that took its place.
  const inserted = stored.filter((row) => offered.has(row.run_id));
  return new Map([...stored, ...inserted].map((row) => [row.hash, row]));
}

const isAlive = ({ expires_at: expiry }: KeyRow, now: number): boolean => expiry === null || expiry > now;

function deleteKeys(tx: Session, hashes: string[], test: Sql): Promise<number> {
  const { dialect } = tx;
  return tx.run(sql`${raw(dialect.deleteFrom(runKeys.name))} WHERE hash ${dialect.among("id", hashes)} AND ${test}`);
}

/** Resolves to the holder of each key: the one that claims it, or an earlier one whose key is still alive. */
export async function claimKeys(tx: Session, claims: KeyClaim[], now: number): Promise<Map<string, KeyClaim>> {
  const holders = new Map<string, KeyClaim>();
  let left = claims.map((claim) => ({ ...claim, expires_at: null, replaced: null })).sort(byHash);
  // A key that has expired, or that is freed between the insert and the read, goes round again.
  for (; left.length > 0; left = left.filter(({ hash }) => !holders.has(hash))) {
    const expired: string[] = [];
    for (const [hash, row] of await insertOrRead(tx, left)) {
      if (isAlive(row, now)) holders.set(hash, row);
      else expired.push(hash);
    }
    for (const some of slices(expired, ROWS_PER_TURN)) await deleteKeys(tx, some, sql`expires_at <= ${now}`);
  }
  return holders;
}

/** A key that has since passed to another run is left alone. */
export function setKeyExpiries(tx: Session, keys: Omit<KeyRow, "task" | "replaced">[]): Promise<number> {
  return tx.update(runKeys, keys.toSorted(byHash), { set: ["expires_at"], expect: ["run_id"] });
}

/**
 * The id of the run that holds the key with this hash, unless the key has expired. It offers a row of its own, which is
 * the one way to see past a caller's snapshot and yet lock no gap. It locks the key, which must be done before its run is.
 */
export async function findKeyHolder(tx: Session, hash: string, now: number): Promise<string | undefined> {
  const probe = { hash, run_id: "none", task: null, expires_at: 0, replaced: null };
  const row = (await insertOrRead(tx, [probe], true)).get(hash);
  if (row?.run_id === probe.run_id) await freeKey(tx, hash, probe.run_id);
  return row && isAlive(row, now) ? row.run_id : undefined;
}

/** A key that has since passed to another run is left alone. */
export function freeKey(tx: Session, hash: string, runId: string): Promise<number> {
  return deleteKeys(tx, [hash], sql`run_id = ${runId}`);
}

/** For keys that the transaction has locked. */
export function freeKeys(tx: Session, hashes: readonly string[]): Promise<number> {
  return tx.delete(runKeys, hashes);
}

/** For keys that `claimKeys` has found to be held. */
export function lockKeys(tx: Session, hashes: readonly string[]): Promise<KeyRow[]> {
  const { byPrimaryKey, forUpdate } = tx.dialect;
  return tx.allAmong(
    "id",
    hashes.toSorted(),
    (among) => sql`SELECT * FROM {run_keys} t ${byPrimaryKey} WHERE hash ${among} ORDER BY hash ${forUpdate}`,
  );
}

type Replacements = Pick<KeyRow, "hash" | "run_id" | "replaced">;

export function countReplacements(tx: Session, keys: readonly Replacements[]): Promise<number> {
  return tx.update(runKeys, keys, { set: ["replaced"] });
}

/** Those of these keys whose holders have been replaced. */
export function readReplacements(session: Session, hashes: readonly string[]): Promise<Replacements[]> {
  const { byPrimaryKey } = session.dialect;
  return session.allAmong(
    "id",
    hashes,
    (among) =>
      sql`SELECT hash, run_id, replaced FROM {run_keys} t ${byPrimaryKey} WHERE hash ${among} AND replaced > 0`,
  );
}

/** The id of the run that holds the key with this hash, unless the key has expired. */
export async function readKeyHolder(session: Session, hash: string, now: number): Promise<string | undefined> {
  const row = await session.one<KeyRow>(sql`SELECT * FROM {run_keys} WHERE hash = ${hash}`);
  return row && isAlive(row, now) ? row.run_id : undefined;
}
