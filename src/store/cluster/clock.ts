/** The database's clock, which is the one that all nodes go by. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";

/** Milliseconds since 1970. */
export async function readDatabaseTime(session: Session): Promise<number> {
  return (await session.one<{ now_at: number }>(sql`SELECT ${session.dialect.now} AS now_at`))!.now_at;
}
