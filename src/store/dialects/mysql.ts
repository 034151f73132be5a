import mysql from "mysql2/promise";
import sql, { empty, raw, type Sql } from "sql-template-tag";
import {
  assignments,
  columnList,
  columnWithDefault,
  type Dialect,
  type Driver,
  rowsAsJson,
  type Runner,
} from "./dialect.js";
import { borrowMysql } from "./mysql-borrow.js";
import { createPool, fitsAsText, sessionLock } from "./mysql-pool.js";
import { mysqlOptions } from "./mysql-url.js";
import type { ServerUrl } from "./server-url.js";

// JSON_TABLE's columns need the collation too: without it MariaDB matches no Chinese keys, and only warns.
const TYPES = {
  int: "int",
  bigint: "bigint",
  id: "varchar(64) CHARACTER SET ascii COLLATE ascii_bin",
  name: "varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
  text: "longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
};

const OUTAGES = [
  // Shutting down, killed (MariaDB), idle for too long (MySQL), and a Galera node that is not ready.
  1053, 1927, 4031, 1047,
  // Read-only.
  1290, 1792, 1836,
  // Out of disk or memory, and a failure of the storage engine or of replication.
  1021, 1114, 1037, 1041, 1030, 1180, 3100,
  // Interrupted by KILL QUERY or by the server's limit on a statement's time.
  1317, 1969, 3024,
];

const dialect: Dialect = {
  now: raw("CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)"),
  forUpdate: raw("FOR UPDATE"),
  forShare: raw("LOCK IN SHARE MODE"),
  skipLocked: raw("FOR UPDATE SKIP LOCKED"),
  byPrimaryKey: raw("FORCE INDEX (PRIMARY)"),
  byIndex: (name) => raw(`FORCE INDEX (${name})`),
  joinInOrder: raw("STRAIGHT_JOIN"),
  forgetsSavepoints: true,
  connections: raw("SELECT id FROM information_schema.processlist"),
  andCommitsDurably: empty,
  begin: () => [raw("START TRANSACTION")],
  rows(fields, rows) {
    const columns = fields.map(([name, type], i) => `${name} ${TYPES[type]} PATH '$[${i}]'`);
    return sql`JSON_TABLE(${rowsAsJson(fields, rows)}, '$[*]' COLUMNS (${raw(columns.join(", "))})) AS r`;
  },
  among: (_type, values) => sql`IN (${values})`,
  updateFrom: (table, rows, match, set) =>
    sql`UPDATE ${rows} STRAIGHT_JOIN ${raw(`{${table}}`)} AS t FORCE INDEX (PRIMARY) ON ${raw(match)} SET ${assignments(set, "t.")}`,
  deleteJoined: (table, rows, match) =>
    sql`DELETE t FROM ${rows} STRAIGHT_JOIN ${raw(`{${table}}`)} AS t FORCE INDEX (PRIMARY) ON ${raw(match)}`,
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
  isLockTimeout: (error) => (error as { code?: string }).code === "ER_LOCK_WAIT_TIMEOUT",
  isOutage(error) {
    const { fatal, errno = 0 } = error as { fatal?: boolean; errno?: number };
    return fatal === true || OUTAGES.includes(errno);
  },
};

// A job's definition at its limit fits with room to spare, and so does each row that holds a list of changes.
const SMALLEST_PACKET = 4 * 1024 * 1024;

export interface ServerFacts {
  version: string;
  packet: number;
  /** The binary log's format, if there is one. */
  binlog: string | null;
}

export function faultOf({ version, packet, binlog }: ServerFacts): string | undefined {
  // MariaDB has JSON_TABLE and SKIP LOCKED from 10.6. MySQL has them, and defaults for long text, from 8.0.13.
  const [product, oldest] = version.includes("MariaDB") ? ["MariaDB", "10.6"] : ["MySQL", "8.0.13"];
  if (version.localeCompare(oldest, "en", { numeric: true }) < 0) {
    return `the server is ${product} ${version.split("-")[0]}; upgrade it to ${oldest} or later`;
  }
  if (binlog === "STATEMENT") {
    return "the server has binlog_format=STATEMENT, under which InnoDB refuses writes at READ COMMITTED; set binlog_format to ROW or MIXED";
  }
  if (packet < SMALLEST_PACKET) {
    return `the server's max_allowed_packet is ${packet} bytes, too few for a large job; set it to 4M or more`;
  }
  return undefined;
}

async function scalar(runner: Runner, expression: Sql): Promise<unknown> {
  return (await runner.run(sql`SELECT ${expression} AS answer`)).rows[0]?.answer;
}

export function openMysql(url: ServerUrl): Driver {
  const server = mysqlOptions(url);
  const packet = { limit: SMALLEST_PACKET };
  return {
    dialect: { ...dialect, fits: (statement) => fitsAsText(statement, packet.limit) },
    remote: true,
    pool: (options) => createPool(server, options, packet),
    async findFault(runner) {
      const { rows } = await runner.run(sql`SELECT VERSION() AS version, @@max_allowed_packet AS packet,
        IF(@@log_bin AND @@sql_log_bin, @@binlog_format, NULL) AS binlog`);
      return faultOf(rows[0] as unknown as ServerFacts);
    },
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
    borrow: (handle) => borrowMysql(handle, dialect, packet.limit),
    close: async () => {},
  };
}
