/** Statements on a caller's own connection to MySQL or MariaDB. */
import type mysql from "mysql2/promise";
import type { Sql } from "sql-template-tag";
import { isAdapter, type TransactionAdapter } from "../../model/transaction.js";
import { adapterRunner, type Literals, textOf } from "./adapter-runner.js";
import type { Borrowed, Dialect } from "./dialect.js";
import { sizeOf, tooLarge } from "./mysql-pool.js";

const literals: Literals = {
  // What a backslash means depends on the session's `sql_mode`, which is not ours to set. Hexadecimal needs no escapes.
  text: (value) => (/^[\w.-]+$/.test(value) ? `'${value}'` : `_utf8mb4 X'${Buffer.from(value).toString("hex")}'`),
  list: (items) => items.join(", "),
};

const sizeAsHex = (statement: Sql): number => sizeOf(statement, (text) => 2 * Buffer.byteLength(text));

function adapt(handle: object): TransactionAdapter {
  const connection = ("promise" in handle ? (handle.promise as () => object)() : handle) as mysql.Connection;
  return {
    adapts: handle,
    select: async (sql) =>
      (await connection.query<mysql.RowDataPacket[]>({ sql, rowsAsArray: false, nestTables: false }))[0],
    execute: async (sql) => (await connection.query<mysql.ResultSetHeader>(sql))[0].affectedRows,
  };
}

/** `limit` is the server's `max_allowed_packet`. */
export function borrowMysql(handle: object, dialect: Dialect, limit: number): Borrowed | undefined {
  const adapter = isAdapter(handle) ? handle : "beginTransaction" in handle ? adapt(handle) : undefined;
  if (!adapter) return undefined;
  const runner = adapterRunner(adapter, (statement) => {
    const size = sizeAsHex(statement);
    if (size > limit) throw tooLarge(size, limit);
    return textOf(statement, literals);
  });
  return { dialect: { ...dialect, locksGaps: true, fits: (statement) => sizeAsHex(statement) <= limit }, runner };
}
