/** Queries on `mail`, which carries the links to executors that live inside other nodes' processes. */
import sql from "sql-template-tag";
import type { NewRow, Session } from "../session.js";
import type { RowOf } from "../table.js";
import { mail } from "../tables.js";

export type Letter = NewRow<typeof mail.columns>;

export function sendMail(session: Session, letters: Letter[]): Promise<void> {
  return session.insert(mail, letters);
}

/** Removes and returns the oldest rows for a node. */
export async function takeMail(session: Session, recipient: string, limit: number): Promise<Letter[]> {
  const rows = await session.all<RowOf<typeof mail>>(
    sql`SELECT * FROM {mail} WHERE recipient = ${recipient} ORDER BY id LIMIT ${limit}`,
  );
  await session.delete(
    mail,
    rows.map((row) => row.id),
  );
  return rows;
}
