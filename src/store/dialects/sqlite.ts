import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { Worker } from "node:worker_threads";
import sql, { empty, raw, type Sql } from "sql-template-tag";
import { CarillonError, messageOf } from "../../model/errors.js";
import { requireInstalled, startThread } from "../../runtime/own-files.js";
import {
  columnList,
  columnWithDefault,
  type Connection,
  type Dialect,
  type Driver,
  type Reply,
  rowsAsJson,
} from "./dialect.js";
import { borrowSqlite } from "./sqlite-borrow.js";
import type { WorkerReply, WorkerRequest } from "./sqlite-worker.js";
import { standard } from "./standard.js";

const TYPES = { int: "INTEGER", bigint: "INTEGER", id: "TEXT", name: "TEXT", text: "TEXT" };

const dialect: Dialect = {
  ...standard,
  now: raw("CAST(round(unixepoch('subsec') * 1000) AS INTEGER)"),
  // A write transaction holds the whole database.
  forUpdate: empty,
  forShare: empty,
  skipLocked: empty,
  byPrimaryKey: empty,
  andCommitsDurably: empty,
  begin: () => [raw("BEGIN IMMEDIATE")],
  rows(fields, rows) {
    const columns = fields.map(([name], i) => `value ->> ${i} AS ${name}`);
    return sql`(SELECT ${raw(columns.join(", "))} FROM jsonb_each(${rowsAsJson(fields, rows)})) AS r`;
  },
  among: (_type, values) => sql`IN (SELECT value FROM json_each(${JSON.stringify(values)}))`,
  createTable(table) {
    const columns = columnList(table, TYPES, "INTEGER PRIMARY KEY AUTOINCREMENT").join(", ");
    const body = Object.values(table.columns).includes("serial")
      ? `(${columns})`
      : `(${columns}, PRIMARY KEY (${table.key.join(", ")})) WITHOUT ROWID`;
    return `CREATE TABLE IF NOT EXISTS {${table.name}} ${body}`;
  },
  column: columnWithDefault(TYPES, (text) => `'${text.replaceAll("'", "''")}'`),
  createIndex: (_prefix, table, index, columns) =>
    `CREATE INDEX {${table}_${index}} ON {${table}} (${columns.join(", ")})`,
  columnsOf: (table) => sql`SELECT name FROM pragma_table_info(${table})`,
  indexesOf: (table) => sql`
    SELECT (SELECT group_concat(c.name, ',' ORDER BY c.seqno) FROM pragma_index_info(i.name) AS c) AS names
    FROM pragma_index_list(${table}) AS i`,
  isConflict: () => false,
  isLockTimeout: () => false,
  isOutage: (error) =>
    /^(database is locked|database or disk is full|disk I\/O error|the store is closed)/.test(messageOf(error)),
};

/** One connection, lent to one user at a time. */
class Thread {
  private readonly worker: Worker;
  private readonly exited: Promise<unknown>;
  private turn = Promise.resolve();
  private readonly waiting: { resolve(reply: Reply): void; reject(error: Error): void }[] = [];
  private failure: Error | undefined;

  constructor(path: string) {
    this.worker = startThread("store/dialects/sqlite-worker.js", path);
    this.worker.on("message", (reply: WorkerReply) => {
      const caller = this.waiting.shift();
      if ("error" in reply) caller?.reject(new Error(reply.error));
      else caller?.resolve(reply);
    });
    this.worker.on("error", (error) => (this.failure = error));
    this.exited = new Promise((resolve) => this.worker.once("exit", resolve)).then(() => {
      this.failure ??= new Error("the store is closed");
      for (const caller of this.waiting.splice(0)) caller.reject(this.failure);
    });
  }

  unref(): void {
    this.worker.unref();
  }

  /** Its statements wait, in order, for its turn. */
  async connect(): Promise<Connection> {
    const previous = this.turn;
    let next!: () => void;
    this.turn = new Promise((resolve) => (next = resolve));
    const run = (statement: Sql): Promise<Reply> => previous.then(() => this.run(statement));
    return { run, release: (broken) => void (broken ? run(sql`ROLLBACK`) : previous).then(next, next) };
  }

  async close(): Promise<void> {
    await this.turn;
    this.worker.postMessage("close" satisfies WorkerRequest);
    await this.exited;
  }

  private run(statement: Sql): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.waiting.push({ resolve, reject });
      this.worker.postMessage({ text: statement.sql, values: statement.values } satisfies WorkerRequest);
    });
  }
}

function checkInstalled(): void {
  try {
    requireInstalled.resolve("@photostructure/sqlite");
  } catch {
    throw new CarillonError(
      "invalid",
      "SQLite is a binary, which a bundle cannot hold; install @photostructure/sqlite@1 beside the bundle, or use PostgreSQL or MySQL",
    );
  }
}

/** With no path the database is in memory. */
export function openSqlite(path?: string): Driver {
  checkInstalled();
  if (path) mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const writer = new Thread(path ?? ":memory:");
  // A file has a second connection, so that a slow listing delays no fire.
  let reader: Thread | undefined;
  return {
    dialect,
    remote: false,
    pipelines: true,
    pool: ({ size, letsProcessExit }) => ({
      connect(purpose) {
        const thread = path && size > 1 && purpose === "read" ? (reader ??= new Thread(path)) : writer;
        if (letsProcessExit) thread.unref();
        return thread.connect();
      },
      close: async () => {},
    }),
    findFault: async () => undefined,
    exclusively: (_runner, _name, work) => work(),
    endSessions: async () => {},
    borrow: (handle) => ({ dialect, runner: borrowSqlite(handle) }),
    async close() {
      await reader?.close();
      await writer.close();
    },
  };
}
