/** Queries on `sessions`, which has a row for each browser that is signed in through single sign-on. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { sessions } from "../tables.js";

export type SessionRow = RowOf<typeof sessions>;

/** Those that have not expired, oldest first. */
export function listSessionRows(db: Session, now: number): Promise<SessionRow[]> {
  return db.all(sql`SELECT * FROM {sessions} WHERE expires_at > ${now} ORDER BY created_at, id`);
}

export function readSessionRow(db: Session, hash: string, now: number): Promise<SessionRow | undefined> {
  return db.one(sql`SELECT * FROM {sessions} WHERE hash = ${hash} AND expires_at > ${now}`);
}

export function insertSessionRow(tx: Session, row: SessionRow): Promise<void> {
  return tx.insert(sessions, [row]);
}

/** Resolves to the number that were still there. */
export function deleteSessionRows(tx: Session, hashes: string[]): Promise<number> {
  return tx.delete(sessions, hashes);
}
