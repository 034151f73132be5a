import mysql from "mysql2/promise";
import sql, { raw, type Sql } from "sql-template-tag";
import {
  ABANDONED_AFTER_SECONDS,
  type AnyRow,
  assignments,
  columnList,
  columnWithDefault,
  CONNECT_TIMEOUT,
  type Dialect,
  type Driver,
  type Pool,
  type PoolOptions,
  type Reply,
  rowsAsJson,
  type Runner,
} from "./dialect.js";

// JSON_TABLE's columns need the collation too: without it MariaDB matches no Chinese keys, and only warns.
const TYPES = {
  int: "int",
  bigint: "bigint",
  id: "varchar(64) CHARACTER SET ascii COLLATE ascii_bin",
  name: "varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
  text: "longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
};

// The driver escapes with backslashes, so the server's own sql_mode cannot be trusted. READ COMMITTED takes no gap
// locks, which would make nodes wait for each other.
const SESSION = [
  `SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', time_zone = '+00:00', autocommit = 1,
    wait_timeout = ${ABANDONED_AFTER_SECONDS}`,
  "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];

// Shutting down, read-only (twice), killed (MariaDB) and idle for too long (MySQL).
const OUTAGES = [1053, 1290, 1836, 1927, 4031];

const sessionLock = (owner: string): string => `carillon ${owner}`;

const dialect: Dialect = {
  now: raw("CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)"),
  forUpdate: raw("FOR UPDATE"),
  forShare: raw("LOCK IN SHARE MODE"),
  skipLocked: raw("FOR UPDATE SKIP LOCKED"),
  byPrimaryKey: raw("FORCE INDEX (PRIMARY)"),
  begin: () => "START TRANSACTION",
  rows(fields, rows) {
    const columns = fields.map(([name, type], i) => `${name} ${TYPES[type]} PATH '$[${i}]'`);
    return sql`JSON_TABLE(${rowsAsJson(fields, rows)}, '$[*]' COLUMNS (${raw(columns.join(", "))})) AS r`;
  },
  among: (_type, values) => sql`IN (${values})`,
  updateFrom: (table, rows, match, set) =>
    sql`UPDATE ${rows} STRAIGHT_JOIN ${raw(`{${table}}`)} AS t FORCE INDEX (PRIMARY) ON ${raw(match)} SET ${assignments(set, "t.")}`,
  deleteFrom: (table) => `DELETE {${table}} FROM {${table}} FORCE INDEX (PRIMARY)`,
  // INSERT IGNORE would swallow every other error too.
  onConflict: ([first], set) =>
    sql`ON DUPLICATE KEY UPDATE ${assignments(set.length > 0 ? set : [[first!, raw(`VALUES(${first})`)]])}`,
  offered: (column) => `VALUES(${column})`,
  createTable(table) {
    const parts = [
      ...columnList(table, TYPES, "bigint NOT NULL AUTO_INCREMENT"),
      `PRIMARY KEY (${table.key.join(", ")})`,
      ...Object.entries(table.indexes ?? {}).map(([index, columns]) => `INDEX ${index} (${columns.join(", ")})`),
    ];
    return `CREATE TABLE IF NOT EXISTS {${table.name}} (${parts.join(", ")}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`;
  },
  // MySQL takes a default for long text only as an expression.
  column: columnWithDefault(TYPES, (text) => `(${mysql.escape(text)})`),
  createIndex: (_prefix, table, index, columns) => `CREATE INDEX ${index} ON {${table}} (${columns.join(", ")})`,
  columnsOf: (table) =>
    sql`SELECT column_name AS name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ${table}`,
  indexesOf: (table) => sql`
    SELECT GROUP_CONCAT(column_name ORDER BY seq_in_index) AS names FROM information_schema.statistics
    WHERE table_schema = DATABASE() AND table_name = ${table} GROUP BY index_name`,
  isConflict: (error) => ["ER_LOCK_DEADLOCK", "ER_DUP_ENTRY"].includes((error as { code?: string }).code ?? ""),
  isOutage(error) {
    const { fatal, errno = 0 } = error as { fatal?: boolean; errno?: number };
    return fatal === true || OUTAGES.includes(errno);
  },
};

function toReply([result]: [mysql.QueryResult, unknown]): Reply {
  return Array.isArray(result) ? { rows: result as AnyRow[], count: 0 } : { rows: [], count: result.affectedRows };
}

/** The driver's own message names options in code, where our users have only the URL. */
function explainRefusal(error: Error & { code?: string }): never {
  if (error.code === "PUBLIC_KEY_RETRIEVAL_NOT_ALLOWED") {
    error.message =
      'MySQL 8 wants the password encrypted; add ?ssl={"verifyIdentity":true} to the URL for TLS or, on a network that you trust, ?allowPublicKeyRetrieval=true';
  }
  throw error;
}

function createPool(url: string, { size, owner }: PoolOptions): Pool {
  const pool = mysql.createPool({
    uri: url,
    charset: "utf8mb4",
    decimalNumbers: true,
    connectionLimit: size,
    connectTimeout: CONNECT_TIMEOUT,
    keepAliveInitialDelay: 5000,
    // Let go of idle connections well before the server's `wait_timeout` does.
    maxIdle: 0,
    idleTimeout: (ABANDONED_AFTER_SECONDS * 1000) / 3,
    trace: false,
  });
  pool.pool.on("connection", (connection) => {
    // It waits, because the session that this one replaces may have been killed only a moment ago.
    const lock = owner ? [mysql.format("DO GET_LOCK(?, 2)", [sessionLock(owner)])] : [];
    // Queued ahead of the connection's first statement, which must not run if these fail.
    for (const text of [...SESSION, ...lock]) connection.query(text, (error) => error && connection.destroy());
  });
  return {
    async connect() {
      const connection = await pool.getConnection().catch(explainRefusal);
      return {
        run: async (statement) => toReply(await connection.query(statement.sql, statement.values as mysql.SqlValue[])),
        release: (broken) => (broken ? connection.destroy() : connection.release()),
      };
    },
    close: () => pool.end(),
  };
}

async function scalar(runner: Runner, expression: Sql): Promise<unknown> {
  return (await runner.run(sql`SELECT ${expression} AS answer`)).rows[0]?.answer;
}

export function openMysql(url: string): Driver {
  return {
    dialect,
    remote: true,
    pool: (options) => createPool(url, options),
    async exclusively(runner, name, work) {
      // Lock names are server-wide, and 64 characters at most.
      const lock = sql`CONCAT('carillon ', CRC32(CONCAT(DATABASE(), ${name})))`;
      while ((await scalar(runner, sql`GET_LOCK(${lock}, 5)`)) !== 1);
      try {
        await work();
      } finally {
        await runner.run(sql`DO RELEASE_LOCK(${lock})`);
      }
    },
    async endSessions(runner, owner) {
      const session = await scalar(runner, sql`IS_USED_LOCK(${sessionLock(owner)})`);
      if (session === null) return;
      await runner.run(sql`KILL ${session}`).catch((error: { code?: string }) => {
        if (error.code !== "ER_NO_SUCH_THREAD") throw error;
      });
    },
    borrow(handle) {
      if (!("beginTransaction" in handle)) return undefined;
      const connection = ("promise" in handle ? (handle.promise as () => object)() : handle) as mysql.Connection;
      // A prepared statement, because this session's sql_mode is not ours to set.
      return { run: async (s) => toReply(await connection.execute(s.sql, s.values as mysql.ExecuteValues)) };
    },
    close: async () => {},
  };
}
