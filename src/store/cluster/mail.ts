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

/** Stands in place of a link's id on the letters by which a blocked node shows that its executor is alive. */
export const ALIVE_LINK = "alive";

export async function withdrawAliveMail(session: Session, sender: string): Promise<void> {
  const unread = await session.all<{ id: number }>(
    sql`SELECT id FROM {mail} WHERE sender = ${sender} AND link = ${ALIVE_LINK}`,
  );
  await session.delete(
    mail,
    unread.map((row) => row.id),
  );
}

/** Writes to every other node. Unread letters are withdrawn, since what they say of running times is out of date. */
export async function replaceAliveMail(session: Session, sender: string, body: string): Promise<void> {
  const others = await session.all<{ id: string }>(sql`SELECT id FROM {nodes} WHERE id <> ${sender}`);
  await withdrawAliveMail(session, sender);
  await sendMail(
    session,
    others.map(({ id }) => ({ recipient: id, sender, link: ALIVE_LINK, body })),
  );
}
