/** Queries on `tokens`, which holds each API token under the hash of its secret. */
import sql from "sql-template-tag";
import { byKey } from "../dialects/dialect.js";
import type { Session } from "../session.js";
import { selectListOf, type RowOf } from "../table.js";
import { tokens } from "../tables.js";

export type TokenRow = RowOf<typeof tokens>;

/** Oldest first, revoked and expired ones included. */
export function listTokens(session: Session): Promise<TokenRow[]> {
  return session.all(sql`SELECT * FROM {tokens} ORDER BY created_at, id`);
}

/** Gives an answer for each hash, in order. */
export async function readTokens(session: Session, hashes: string[]): Promise<(TokenRow | undefined)[]> {
  const rows = await session.allAmong<TokenRow>("id", [...new Set(hashes)], (among) =>
    byKey(sql`SELECT ${selectListOf(tokens)} FROM {tokens} WHERE hash ${among}`),
  );
  const found = new Map(rows.map((row) => [row.hash, row]));
  return hashes.map((hash) => found.get(hash));
}

export function insertToken(tx: Session, row: TokenRow): Promise<void> {
  return tx.insert(tokens, [row]);
}

/** Held by every transaction that adds a token, so that two cannot take one name. */
export async function lockTokens(tx: Session): Promise<void> {
  await tx.all(sql`SELECT name FROM {settings} t WHERE name = 'tokens-lock' ${tx.dialect.forUpdate}`);
}

/** Resolves to false if it was revoked already. */
export async function revokeToken(tx: Session, id: string, now: number): Promise<boolean> {
  return (await tx.run(sql`UPDATE {tokens} SET revoked_at = ${now} WHERE id = ${id} AND revoked_at IS NULL`)) > 0;
}

export function deleteTokensExpiredBefore(tx: Session, time: number): Promise<number> {
  return tx.run(sql`DELETE FROM {tokens} WHERE expires_at < ${time}`);
}
