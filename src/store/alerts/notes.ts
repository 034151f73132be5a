/** The queue of notes that wait to be applied to alerts. A row holds many notes, as a JSON list. */
import sql from "sql-template-tag";
import { type Session, slices } from "../session.js";
import { alertNotes } from "../tables.js";

const NOTES_PER_ROW = 1000;
const ROWS_PER_TAKE = 500;

export function insertNotes(session: Session, notes: readonly object[]): Promise<void> {
  const rows = [...slices(notes, NOTES_PER_ROW)].map((some) => ({ total: some.length, body: JSON.stringify(some) }));
  return session.insert(alertNotes, rows);
}

export async function readNoteLists(session: Session): Promise<string[]> {
  return (await session.all<{ body: string }>(sql`SELECT body FROM {alert_notes}`)).map((row) => row.body);
}

/** Removes and returns the oldest lists, few enough to keep the transaction short. */
export async function takeNoteLists(tx: Session): Promise<{ lists: string[]; more: boolean }> {
  const waiting = await tx.all<{ id: number; total: number }>(
    sql`SELECT id, total FROM {alert_notes} ORDER BY id LIMIT ${ROWS_PER_TAKE}`,
  );
  const ids: number[] = [];
  let taken = 0;
  for (const { id, total } of waiting) {
    if (taken >= NOTES_PER_ROW) break;
    ids.push(id);
    taken += total;
  }
  const rows = await tx.allAmong<{ body: string }>(
    "bigint",
    ids,
    (among) => sql`SELECT body FROM {alert_notes} WHERE id ${among} ORDER BY id`,
  );
  await tx.delete(alertNotes, ids);
  return { lists: rows.map((row) => row.body), more: ids.length < waiting.length || ids.length === ROWS_PER_TAKE };
}
