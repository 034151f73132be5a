/** Empty stores for scenarios, and an application's own connection to one. */
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import pg from "pg";
import { tempDir } from "../support/cleanup.js";
import { query } from "../support/servers/sql.js";

/** Lends the URL of an empty store to `use`. */
export type Stores = <T>(use: (url: string) => Promise<T>) => Promise<T>;

export const sqliteStores: Stores = async (use) => {
  const folder = tempDir();
  try {
    return await use(`sqlite:${join(folder, "carillon.db")}`);
  } finally {
    rmSync(folder, { recursive: true });
  }
};

/** A schema for each, which is far quicker to make than a database. */
export function postgresStores(url: string): Stores {
  return async (use) => {
    const schema = `model_${randomBytes(6).toString("hex")}`;
    await query(url, `CREATE SCHEMA ${schema}`);
    try {
      return await use(`${url}?options=${encodeURIComponent(`-c search_path=${schema}`)}`);
    } finally {
      await query(url, `DROP SCHEMA ${schema} CASCADE`);
    }
  };
}

/** SQLite, unless it is given a PostgreSQL database. */
export const storesAt = (postgres: string | undefined) => (postgres ? postgresStores(postgres) : sqliteStores);

export interface Connection {
  handle: object;
  begin(): Promise<unknown>;
  run(statement: string): Promise<unknown>;
  close(): Promise<void>;
}

export async function connect(url: string): Promise<Connection> {
  if (!url.startsWith("sqlite:")) {
    const handle = new pg.Client(url);
    await handle.connect();
    const run = (statement: string) => handle.query(statement);
    return { handle, run, begin: () => run("BEGIN"), close: () => handle.end() };
  }
  const handle = new DatabaseSync(url.slice("sqlite:".length));
  const run = async (statement: string) => handle.exec(statement);
  const begin = (): Promise<unknown> =>
    run("BEGIN IMMEDIATE").catch((error: Error) => {
      if (!error.message.includes("database is locked")) throw error;
      return pause(1).then(begin);
    });
  return { handle, run, begin, close: async () => handle.close() };
}
