import pg from "pg";
import sql, { empty, join, raw, type Sql } from "sql-template-tag";
import type { ColumnType } from "../table.js";
import {
  ABANDONED_AFTER_SECONDS,
  byKey,
  columnList,
  columnWithDefault,
  type Dialect,
  type Driver,
  type Runner,
  type Statement,
} from "./dialect.js";
import { binaryArray } from "./postgres-arrays.js";
import { borrowPostgres } from "./postgres-borrow.js";
import { createPool, Router } from "./postgres-pool.js";
import { postgresTargets } from "./postgres-url.js";
import type { ServerUrl } from "./server-url.js";
import { standard } from "./standard.js";

const PARAMETER_TYPES = { int: "int", bigint: "bigint", id: "text", name: "text", text: "text" };
const COLUMN_TYPES = { ...PARAMETER_TYPES, id: 'text COLLATE "C"', name: 'text COLLATE "C"' };

const setLocally = (name: string, value: string | number): Sql =>
  raw(`set_config('${name}', ${pg.escapeLiteral(String(value))}, true)`);

/** Commits must be durable whatever the server's default. */
const MAKE_DURABLE = sql`CASE current_setting('synchronous_commit') WHEN 'off' THEN ${setLocally("synchronous_commit", "on")} ELSE '' END`;

/** Writes go by key, and the statistics of tables that fill and empty within a second only mislead the planner. */
const KEEP_TO_INDEXES = ["enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "jit"].map(
  (name) => setLocally(name, "off"),
);

/** It has one column, which costs less to describe and to read than one for each setting. */
const applySettings = (settings: Sql[]): Statement => byKey(sql`SELECT concat(${join(settings)})`);

/**
 * Once a table has been vacuumed while empty, the planner will look up keys by a later column of another index, walking
 * all of it for each key. With this predicate an index serves only queries that test its first column.
 */
const onlyByFirstColumn = ([first, ...others]: string[]): string =>
  others.length > 0 ? `WHERE ${first} IS NOT NULL` : "";

// The first with `vacuum_truncate`.
const OLDEST = 12;
const LONGEST_NAME = 63;

const sessionName = (owner: string): string => `carillon ${owner}`;

/** The parts of a dialect that pass lists as arrays. `encode` makes a parameter of one. */
function withArrays(
  encode: (type: ColumnType, values: readonly unknown[]) => unknown,
): Pick<Dialect, "rows" | "among"> {
  const array = (type: ColumnType, values: readonly unknown[]): Sql =>
    sql`${encode(type, values)}::${raw(PARAMETER_TYPES[type])}[]`;
  return {
    rows(fields, rows) {
      // In a select list the arrays are read side by side as a stream; in FROM each would be stored first.
      const columns = fields.map(([name, type]) => {
        const values = rows.map((row) => row[name]);
        return sql`unnest(${array(type, values)}) AS ${raw(name)}`;
      });
      return sql`(SELECT ${join(columns)}) AS r`;
    },
    among: (type, values) => sql`= ANY(${array(type, values)})`,
  };
}

const dialect: Dialect = {
  ...standard,
  now: raw("floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint"),
  forUpdate: raw("FOR UPDATE OF t"),
  forShare: raw("FOR SHARE"),
  skipLocked: raw("FOR UPDATE OF t SKIP LOCKED"),
  byPrimaryKey: empty,
  joinsLaterally: true,
  connections: raw("SELECT pid AS id FROM pg_stat_activity"),
  hideFromPlanner: (value) => sql`(SELECT ${value}::bigint)`,
  notifications: {
    send: (table, text) => sql`SELECT pg_notify(${raw(`'{${table}}'`)}, ${text})`,
    listen: (table) => raw(`LISTEN "{${table}}"`),
  },
  stopCompressing: (table, column) => raw(`ALTER TABLE {${table}} ALTER ${column} SET STORAGE EXTERNAL`),
  andCommitsDurably: sql`AND (SELECT ${MAKE_DURABLE}) IS NOT NULL`,
  begin({ owner, lockWait }) {
    // They are set for each transaction, because a pooler such as PgBouncer keeps no session state.
    const abandonAfter = setLocally("idle_in_transaction_session_timeout", `${ABANDONED_AFTER_SECONDS}s`);
    const settings = [abandonAfter, MAKE_DURABLE, ...KEEP_TO_INDEXES];
    if (owner) settings.push(setLocally("application_name", sessionName(owner)));
    if (lockWait) settings.push(setLocally("lock_timeout", Math.ceil(lockWait)));
    return [raw("BEGIN ISOLATION LEVEL READ COMMITTED"), applySettings(settings)];
  },
  keepToIndexes: applySettings(KEEP_TO_INDEXES),
  ...withArrays(binaryArray),
  createTable(table) {
    const columns = columnList(table, COLUMN_TYPES, "bigint GENERATED ALWAYS AS IDENTITY");
    // Truncating an emptied table would take a lock that stalls firing.
    const fill = table.churn === "updates" ? 45 : 100;
    const options = table.churn ? `WITH (fillfactor = ${fill}, vacuum_truncate = false)` : "";
    return `CREATE TABLE IF NOT EXISTS {${table.name}} (${columns.join(", ")}, PRIMARY KEY (${table.key.join(", ")})) ${options}`;
  },
  column: columnWithDefault(COLUMN_TYPES, pg.escapeLiteral),
  createIndex(prefix, table, index, columns) {
    // The server would cut a longer name short, perhaps to another index's. Given none, it chooses one that is free.
    const name = `${prefix}${table}_${index}`;
    return `CREATE INDEX ${name.length > LONGEST_NAME ? "" : name} ON {${table}} (${columns.join(", ")}) ${onlyByFirstColumn(columns)}`;
  },
  columnsOf: (table) =>
    sql`SELECT attname AS name FROM pg_attribute WHERE attrelid = ${table}::regclass AND attnum > 0 AND NOT attisdropped`,
  indexesOf: (table) => sql`
    SELECT (SELECT string_agg(pg_get_indexdef(indexrelid, n, true), ',' ORDER BY n) FROM generate_series(1, indnatts) AS n) AS names
    FROM pg_index WHERE indrelid = ${table}::regclass`,
  // Deadlock, serialisation failure, duplicate key.
  isConflict: (error) => ["40P01", "40001", "23505"].includes((error as { code?: string }).code ?? ""),
  isLockTimeout: (error) => (error as { code?: string }).code === "55P03",
  // The server's own errors for a broken connection, no resources, a shutdown or a cancelled statement, a failed disk, a
  // standby and an abandoned transaction.
  isOutage: (error) => !(error instanceof pg.DatabaseError) || /^(08|53|57|58|25006|25P03)/.test(error.code ?? ""),
};

const borrowedDialect: Dialect = { ...dialect, ...withArrays((_type, values) => values) };

async function findFault(runner: Runner): Promise<string | undefined> {
  const { rows } = await runner.run(
    sql`SELECT current_setting('server_version_num')::int / 10000 AS major, current_setting('server_encoding') AS encoding`,
  );
  const { major, encoding } = rows[0] as { major: number; encoding: string };
  if (major < OLDEST) return `the server is PostgreSQL ${major}; upgrade it to ${OLDEST} or later`;
  // SQL_ASCII converts nothing, so UTF-8 comes back as it went in.
  if (encoding === "UTF8" || encoding === "SQL_ASCII") return undefined;
  return `the database's encoding is ${encoding}, which cannot hold all text; make one with CREATE DATABASE name ENCODING 'UTF8' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0, and move any tables there with pg_dump`;
}

export function openPostgres(url: ServerUrl): Driver {
  const router = new Router(() => postgresTargets(url));
  return {
    dialect,
    remote: true,
    pipelines: true,
    pool: (options) => createPool(router, options),
    findFault,
    async exclusively(runner, name, work) {
      await runner.run(sql`SELECT pg_advisory_xact_lock(hashtext(${name}))`);
      await work();
    },
    async endSessions(runner, owner) {
      // Only the user that signed in may end its sessions, and `ALTER ROLE … SET ROLE` makes it act as another.
      // The subquery is run before any row is given out, and the change of role does not outlast the statement.
      await runner.run(sql`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE (SELECT ${setLocally("role", "none")}) IS NOT NULL
          AND application_name = ${sessionName(owner)} AND usename = session_user AND pid <> pg_backend_pid()`);
    },
    borrow(handle) {
      const runner = borrowPostgres(handle);
      return runner && { dialect: borrowedDialect, runner };
    },
    close: async () => {},
  };
}
