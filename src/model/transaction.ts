/** The forms in which a caller can hand over a transaction that it has begun on the store's database. */
import { type CarillonError, invalidInput } from "./errors.js";

/**
 * All that Carillon needs of an ORM's transaction. A statement comes as whole text, with no parameters, and must reach
 * the database unchanged. An error of the database is to be thrown as it is, or as the `cause` of another.
 */
export interface TransactionAdapter {
  /** The ORM's own object. Calls that are given the same one take turns. */
  adapts: object;
  /** Runs a `SELECT`, and resolves to its rows. */
  select(sql: string): PromiseLike<readonly object[]>;
  /** Runs any other statement, and resolves to the number of rows that it matched. */
  execute(sql: string): PromiseLike<number>;
}

// These describe the drivers' objects by their shape, so that nobody needs the types of a driver that they do not use.
interface PgClient {
  query: unknown;
  escapeLiteral: unknown;
}

interface MysqlConnection {
  query: unknown;
  beginTransaction: unknown;
  /** A pool has this. */
  getConnection?: never;
}

interface SqliteDatabase {
  prepare: unknown;
  readonly isTransaction: boolean;
}

/** A `pg` client, a `mysql2` connection, a database of `@photostructure/sqlite`, or an ORM's transaction in an adapter. */
export type Transaction = TransactionAdapter | PgClient | MysqlConnection | SqliteDatabase;

export interface InTransaction {
  /** A transaction that you have begun on the store's database. The call counts from its commit. */
  transaction?: Transaction | undefined;
}

export function isAdapter(handle: object): handle is TransactionAdapter {
  return "adapts" in handle;
}

export function invalidTransaction(message: string): CarillonError {
  return invalidInput([{ path: ["transaction"], message }]);
}
