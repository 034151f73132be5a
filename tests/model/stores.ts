/** Empty stores for scenarios. */
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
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
