import sql from "sql-template-tag";
import type { Session } from "../session.js";

/** The random id that the store got when it was created. Executors keep epochs by it. */
export async function readStoreId(session: Session): Promise<string> {
  const row = await session.one<{ content: string }>(sql`SELECT content FROM {settings} WHERE name = 'store-id'`);
  return JSON.parse(row!.content) as string;
}
