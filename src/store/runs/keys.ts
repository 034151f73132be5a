/** Queries on `run_keys`, which says which run holds each idempotency key. */
import { createHash } from "node:crypto";
import sql from "sql-template-tag";
import { type Session, slices } from "../session.js";
import type { RowOf } from "../table.js";
import { runKeys } from "../tables.js";

export function hashKey(group: string, key: string): string {
  return createHash("sha256").update(`${group}\n${key}`).digest("base64url");
}

/** Resolves to the id of the run that holds each key: the given one, or an earlier one whose key is still alive. */
export async function claimKeys(tx: Session, wanted: Map<string, string>, now: number): Promise<Map<string, string>> {
  // In one order everywhere, so that two callers wait for each other and do not deadlock.
  const hashes = [...wanted.keys()].sort();
  for (const some of slices(hashes)) {
    await tx.run(sql`DELETE FROM {run_keys} WHERE hash ${tx.dialect.among("id", some)} AND expires_at <= ${now}`);
  }
  const holders = new Map<string, string>();
  // A key that is freed between these two statements goes round again.
  for (let left = hashes; left.length > 0; left = left.filter((hash) => !holders.has(hash))) {
    await tx.insert(
      runKeys,
      left.map((hash) => ({ hash, run_id: wanted.get(hash)!, expires_at: null })),
      {},
    );
    const rows = await tx.allAmong<{ hash: string; run_id: string }>(
      "id",
      left,
      (among) => sql`SELECT hash, run_id FROM {run_keys} WHERE hash ${among}`,
    );
    for (const row of rows) holders.set(row.hash, row.run_id);
  }
  return holders;
}

/** A key that has since passed to another run is left alone. */
export function setKeyExpiries(tx: Session, keys: RowOf<typeof runKeys>[]): Promise<number> {
  return tx.update(runKeys, keys, { set: ["expires_at"], expect: ["run_id"] });
}

/** The id of the run that holds the key with this hash, unless the key has expired. */
export async function findKeyHolder(session: Session, hash: string, now: number): Promise<string | undefined> {
  const row = await session.one<{ run_id: string }>(
    sql`SELECT run_id FROM {run_keys} WHERE hash = ${hash} AND (expires_at IS NULL OR expires_at > ${now})`,
  );
  return row?.run_id;
}

export function freeKey(tx: Session, hash: string): Promise<number> {
  return tx.delete(runKeys, [hash]);
}
