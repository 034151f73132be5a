/** Statements on a caller's own connection to a SQLite file. */
import type * as sqlite from "@photostructure/sqlite";
import { invalidTransaction } from "../../model/transaction.js";
import { requireInstalled } from "../../runtime/own-files.js";
import type { AnyRow, Runner } from "./dialect.js";

/**
 * SQLite's file locks belong to the process. Two copies of the library in one process cannot see each other's, so both
 * write at once, which loses commits and corrupts the file. Only a handle of the copy that the store uses is safe.
 */
export function borrowSqlite(handle: object): Runner {
  const { DatabaseSync } = requireInstalled("@photostructure/sqlite") as typeof sqlite;
  if (!(handle instanceof DatabaseSync)) {
    throw invalidTransaction(
      "on SQLite it must be a DatabaseSync from the copy of @photostructure/sqlite that Carillon uses. Never open the store's file with another copy of SQLite in this process, such as node:sqlite or better-sqlite3, as that corrupts it; to share transactions with your own tables, use PostgreSQL or MySQL",
    );
  }
  if (!handle.isTransaction) throw invalidTransaction("has not begun; run BEGIN IMMEDIATE first");
  return {
    async run({ sql, values }) {
      const statement = handle.prepare(sql);
      if (/^\s*SELECT/.test(sql)) return { rows: statement.all(...values) as AnyRow[], count: 0 };
      return { rows: [], count: Number(statement.run(...values).changes) };
    },
  };
}
