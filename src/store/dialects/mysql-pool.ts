/** Connections to MySQL and MariaDB: how a session is set up, and how statements are kept within `max_allowed_packet`. */
import type { Socket } from "node:net";
import mysql from "mysql2/promise";
import type { Sql } from "sql-template-tag";
import { CarillonError } from "../../model/errors.js";
import { clearTimeout, setTimeout } from "../../runtime/timers.js";
import {
  ABANDONED_AFTER_SECONDS,
  type AnyRow,
  CONNECT_TIMEOUT,
  type Pool,
  type PoolOptions,
  type Reply,
} from "./dialect.js";

/** Bytes left free in a packet, for its header and for the prefixes that tables' names have yet to get. */
const PACKET_MARGIN = 1024;
/** Milliseconds, well short of the server's `wait_timeout`. */
const CLOSE_IDLE_AFTER = (ABANDONED_AFTER_SECONDS * 1000) / 3;

export const sessionLock = (owner: string): string => `carillon ${owner}`;

function toReply([result]: [mysql.QueryResult, unknown]): Reply {
  return Array.isArray(result) ? { rows: result as AnyRow[], count: 0 } : { rows: [], count: result.affectedRows };
}

/** `sizeOfText` gives the bytes that a string takes. The 24 are for a number, or for what surrounds a string. */
export function sizeOf({ strings, values }: Sql, sizeOfText: (text: string) => number): number {
  let size = PACKET_MARGIN;
  for (const value of [strings, ...values].flat()) size += 24 + (typeof value === "string" ? sizeOfText(value) : 0);
  return size;
}

/** Whether the statement fits with its values escaped and written into it, which is how it is usually sent. */
export function fitsAsText(statement: Sql, limit: number): boolean {
  // Escaped or not, a UTF-16 unit is three bytes at most, so only a long statement has to be measured.
  return (
    sizeOf(statement, (text) => 3 * text.length) <= limit ||
    sizeOf(statement, (text) => Buffer.byteLength(mysql.escape(text))) <= limit
  );
}

export function tooLarge(size: number, limit: number): CarillonError {
  return new CarillonError(
    "too-large",
    `a row of about ${size} bytes is more than the database's max_allowed_packet of ${limit}; raise that setting, or store less`,
  );
}

/** The server answers a packet that is too large by hanging up, which would look like an outage. So none is sent. */
async function runWithin(limit: number, connection: mysql.Connection, statement: Sql): Promise<Reply> {
  if (fitsAsText(statement, limit)) {
    return toReply(await connection.query(statement.sql, statement.values as mysql.SqlValue[]));
  }
  // A prepared statement costs another round trip, but its values are not escaped, which can halve them.
  const size = sizeOf(statement, (text) => Buffer.byteLength(text));
  if (size > limit) throw tooLarge(size, limit);
  const reply = toReply(await connection.execute(statement.sql, statement.values as mysql.ExecuteValues));
  connection.unprepare(statement.sql);
  return reply;
}

/** Resolves to the session's `max_allowed_packet`, which stays as it is for the session's life. */
async function setUp(connection: mysql.Connection, { owner, lockWait }: PoolOptions): Promise<number> {
  const query = async (sql: string): Promise<Reply> =>
    toReply(await connection.query({ sql, timeout: CONNECT_TIMEOUT }));
  const lockTimeout = lockWait ? `, innodb_lock_wait_timeout = ${Math.ceil(lockWait / 1000)}` : "";
  // The driver escapes with backslashes, so the server's own sql_mode cannot be trusted.
  await query(`SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', autocommit = 1,
    wait_timeout = ${ABANDONED_AFTER_SECONDS}${lockTimeout}`);
  // It takes no gap locks, which would make nodes wait for each other.
  await query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
  // It waits, because the session that this one replaces may have been killed only a moment ago.
  if (owner) await query(mysql.format("DO GET_LOCK(?, 2)", [sessionLock(owner)]));
  return (await query("SELECT @@max_allowed_packet AS packet")).rows[0]!.packet as number;
}

/** The driver's own message names options in code, where our users have only the URL. */
function explainRefusal(error: Error & { code?: string }): never {
  if (error.code === "PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED") {
    error.message =
      "MySQL 8 wants the password encrypted; add ?ssl-mode=VERIFY_IDENTITY to the URL for TLS or, on a network that you trust, ?allowPublicKeyRetrieval=true";
  }
  throw error;
}

/** `packet` is kept at the limit of the latest session, since the server or its setting can change. */
export function createPool(server: mysql.ConnectionOptions, options: PoolOptions, packet: { limit: number }): Pool {
  const pool = mysql.createPool({
    ...server,
    decimalNumbers: true,
    connectionLimit: options.size,
    trace: false,
  });
  const limits = new WeakMap<object, number>();
  // The driver can close idle connections too, but its timer would keep the process alive.
  const idleTimers = new WeakMap<object, NodeJS.Timeout>();
  return {
    async connect() {
      const lent = await pool.getConnection().catch(explainRefusal);
      clearTimeout(idleTimers.get(lent.connection));
      if (!limits.has(lent.connection)) {
        if (options.letsProcessExit) (lent.connection as unknown as { stream: Socket }).stream.unref();
        try {
          limits.set(lent.connection, (packet.limit = await setUp(lent, options)));
        } catch (error) {
          lent.destroy();
          throw error;
        }
      }
      const limit = limits.get(lent.connection)!;
      return {
        id: Promise.resolve(lent.threadId),
        run: (statement) => runWithin(limit, lent, statement),
        release(broken) {
          if (broken) return lent.destroy();
          idleTimers.set(lent.connection, setTimeout(() => lent.destroy(), CLOSE_IDLE_AFTER).unref());
          lent.release();
        },
      };
    },
    close: () => pool.end(),
  };
}
