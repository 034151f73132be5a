import sql, { join, raw, type Sql } from "sql-template-tag";
import { type Column, type ColumnType, type Table, typeOf } from "../table.js";

export type Fields = [name: string, type: ColumnType][];
export type AnyRow = Record<string, unknown>;

export interface Statement extends Sql {
  goesByKey?: true | undefined;
}

/**
 * Marks a statement whose plan may be kept, however its tables grow: it only inserts rows, or reads one table at a time
 * by its primary key. It must name the columns that it selects, as a kept `SELECT *` fails once a column is added.
 */
export function byKey(statement: Sql): Statement {
  return Object.assign(statement, { goesByKey: true as const });
}

/** All that differs between databases' SQL. In any statement, `{jobs}` stands for that table with its prefix. */
export interface Dialect {
  /** Milliseconds since 1970 on the database's clock. */
  now: Sql;
  /** Locks the selected rows of the table named `t`. */
  forUpdate: Sql;
  forShare: Sql;
  /** Locks like `forUpdate`, but passes over rows that another transaction holds. */
  skipLocked: Sql;
  /** Follows a table's name where a scan, which small tables invite, would lock other nodes' rows; and as `byIndex` does. */
  byPrimaryKey: Sql;
  /**
   * Follows a table's name in a read that starts partway through an index. MariaDB would otherwise go by the index's
   * first column alone once most rows match, and so read all the rows before that place.
   */
  byIndex(name: string): Sql;
  /** Joins two tables so that the first is read first. A locking read that began with the second would lock all of it. */
  joinInOrder: Sql;
  /** Whether locking a missing row or a range may lock the gap around it, as on MySQL above READ COMMITTED. */
  locksGaps?: true;
  /** Whether a savepoint outside a transaction is taken and forgotten, which only going back to it shows. */
  forgetsSavepoints?: true;
  /** Whether a `LATERAL` subquery, and a comparison of several columns at once, go by an index. */
  joinsLaterally?: true;
  /** Selects the `id` of each of this user's connections to the server, and perhaps of others'. See `Connection.id`. */
  connections?: Sql;
  /** A number that the planner cannot hold against its statistics. Absent where stale ones do no harm. */
  hideFromPlanner?(value: number): Sql;
  /** Absent where sessions cannot notify each other. A channel has a table's name. */
  notifications?: { send(table: string, text: string): Sql; listen(table: string): Sql };
  /** Absent where long texts are stored as they are. */
  stopCompressing?(table: string, column: string): Sql;
  /** Ends the WHERE of a write that commits by itself, and makes that commit as durable as `begin` would. */
  andCommitsDurably: Sql;
  /** Starts a write transaction on a connection of a pool with these options. */
  begin(options: PoolOptions): Statement[];
  /** Keeps the planner to the indexes for the statement that is sent with it, as `begin` does for a transaction. */
  keepToIndexes?: Statement;
  /** Whether the server would take a statement of this size. Absent where the limit is out of reach. */
  fits?(statement: Sql): boolean;
  /** A table named `r` with these rows, passed as parameters. */
  rows(fields: Fields, rows: readonly AnyRow[]): Sql;
  /** The right-hand side of a test that a value is among `values`, which are not empty. */
  among(type: ColumnType, values: readonly (string | number)[]): Sql;
  /** Joins `table`, named `t`, to `rows` on `match`, and sets each column to its value or expression. */
  updateFrom(table: string, rows: Sql, match: string, set: [column: string, value: unknown][]): Sql;
  /**
   * Deletes the rows of `table`, named `t`, that join `rows` on `match`. For a database that may answer a test of the key
   * alone by scanning the table, and so wait for every row that another transaction holds.
   */
  deleteJoined?(table: string, rows: Sql, match: string): Sql;
  /** What precedes the WHERE of a delete by primary key. */
  deleteFrom(table: string): string;
  /** Ends an insert. With nothing to set, rows whose key exists are left out. */
  onConflict(key: readonly string[], set: [column: string, value: Sql][]): Sql;
  /** In `onConflict`, the value that the insert offered. */
  offered(column: string): string;
  /** Creates the table unless it exists. It may leave the indexes to `createIndex`. */
  createTable(table: Table): string;
  /** A column as `ADD COLUMN` takes it. */
  column(name: string, column: Column, fallback: string | number | null): string;
  createIndex(prefix: string, table: string, index: string, columns: string[]): string;
  /** Selects the `name` of each column. `table` has its prefix. */
  columnsOf(table: string): Sql;
  /** Selects `names` for each index: its columns in order, joined by commas. `table` has its prefix. */
  indexesOf(table: string): Sql;
  /** Whether the transaction only lost a race, was rolled back, and may be tried again. */
  isConflict(error: unknown): boolean;
  /** Whether a statement gave up waiting for a lock that another transaction holds. See `lockWait`. */
  isLockTimeout(error: unknown): boolean;
  /** Whether a statement failed through no fault of its own: the database is gone, out of room or takes no writes. */
  isOutage(error: unknown): boolean;
}

export interface Reply {
  rows: AnyRow[];
  /** Rows matched by a write. */
  count: number;
}

export interface Runner {
  /** Whether its transaction would rather start again than wait for a row while it holds others; see `store/row-locks.ts`. */
  mayGiveWay?: () => boolean;
  /** Statements run in the order of the calls, even if none is awaited, and none runs after one has failed. */
  ordered?: true;
  run(statement: Statement): Promise<Reply>;
  /** In a transaction of Carillon's own: queues a statement whose failure will be that of all that follow, and of the commit. */
  queue?(statement: Statement): void;
}

export interface Connection extends Runner {
  /** What the server calls its session. SQLite has none. Behind a pooler it is undefined, or one that the server never shows. */
  id?: Promise<number | undefined>;
  /** A broken connection is destroyed, which rolls back whatever it had begun. */
  release(broken: boolean): void;
}

export interface Pool {
  connect(purpose: "read" | "write"): Promise<Connection>;
  close(): Promise<void>;
}

export interface PoolOptions {
  size: number;
  /** Marks its sessions for `endSessions`. */
  owner?: string | undefined;
  /**
   * Milliseconds after which a statement that waits for a row's lock fails. MySQL and MariaDB round it up to whole
   * seconds. SQLite has no row locks.
   */
  lockWait?: number | undefined;
  /** Given the text of each notification that its connections have listened for. */
  onNotification?: ((text: string) => void) | undefined;
  /** Its connections do not keep the process alive. */
  letsProcessExit?: boolean | undefined;
}

/** How statements are written for a caller's own connection, and run on it. */
export interface Borrowed {
  dialect: Dialect;
  runner: Runner;
}

export interface Driver {
  dialect: Dialect;
  /** Whether a statement can go unanswered for ever, and so needs a deadline. */
  remote: boolean;
  /** Whether nothing runs that is queued behind a failure, even one to begin, so that statements need not wait for each other. */
  pipelines?: true;
  pool(options: PoolOptions): Pool;
  /** Why Carillon cannot work on this server as it is, with the remedy. */
  findFault(runner: Runner): Promise<string | undefined>;
  /** Runs `work` while no other process does. `runner` is in a transaction. */
  exclusively(runner: Runner, name: string, work: () => Promise<void>): Promise<void>;
  /** Ends the sessions that `owner` has left open, and so frees their locks. */
  endSessions(runner: Runner, owner: string): Promise<void>;
  /** Wraps a connection of the caller's own, or returns undefined if it is not this database's kind. */
  borrow(handle: object): Borrowed | undefined;
  close(): Promise<void>;
}

/** A session that says nothing for this long in the middle of a transaction is ended by the server. */
export const ABANDONED_AFTER_SECONDS = 30;
export const CONNECT_TIMEOUT = 5000;
export const KEEP_ALIVE_AFTER = 5000;

export function assignments(set: [string, unknown][], prefix = ""): Sql {
  return join(set.map(([column, value]) => sql`${raw(prefix + column)} = ${value}`));
}

export function columnList(table: Table, types: Record<ColumnType, string>, serial: string): string[] {
  return Object.entries(table.columns).map(([name, column]) =>
    column === "serial" ? `${name} ${serial}` : columnDefinition(name, column, types),
  );
}

function columnDefinition(name: string, column: Column, types: Record<ColumnType, string>): string {
  return `${name} ${types[typeOf(column)]}${column.endsWith("?") ? "" : " NOT NULL"}`;
}

/** Makes a dialect's `column`. A default cannot be a parameter, so `quote` writes text as a literal. */
export function columnWithDefault(
  types: Record<ColumnType, string>,
  quote: (text: string) => string,
): Dialect["column"] {
  return (name, column, fallback) => {
    const definition = columnDefinition(name, column, types);
    if (fallback === null) return definition;
    return `${definition} DEFAULT ${typeof fallback === "string" ? quote(fallback) : fallback}`;
  };
}

export function rowsAsJson(fields: Fields, rows: readonly AnyRow[]): string {
  return JSON.stringify(rows.map((row) => fields.map(([name]) => row[name])));
}
