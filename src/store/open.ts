import { resolve } from "node:path";
import { z } from "zod";
import { CarillonError, messageOf } from "../model/errors.js";
import { Database } from "./database.js";
import type { Driver, PoolOptions } from "./dialects/dialect.js";
import { splitUrl } from "./dialects/server-url.js";
import { migrate, type SchemaVersions } from "./migrate.js";
import type { Migration } from "./migrations/list.js";

export const DEFAULT_STORE = "sqlite:.carillon/carillon.db";

// Both go into table names. These lengths keep the longest within PostgreSQL's 63 bytes.
const identifier = z.string().regex(/^[a-z0-9_]{1,20}$/, "must be up to 20 lower-case letters, digits or underscores");

export const storeFields = {
  store: z.string().default(DEFAULT_STORE),
  cluster: identifier.default("default"),
  tablePrefix: identifier.regex(/^[a-z]/, "must start with a letter").default("carillon_"),
};

export type StoreOptions = z.output<z.ZodObject<typeof storeFields>>;

export interface Store {
  db: Database;
  /** The URL without credentials or options, fit for logs. */
  label: string;
  /** The absolute path of a SQLite file. */
  file: string | undefined;
  schema: SchemaVersions;
  close(): Promise<void>;
}

const POOL = { size: 8, deadline: 60_000, lockWait: 1000, waitsInTurns: true } as const;

const FORMS = "use memory:, sqlite:PATH, postgres://USER:PASSWORD@HOST/DATABASE or mysql://USER:PASSWORD@HOST/DATABASE";

/** Drivers load only here, so that executors and clients never pay for them. */
function locate(text: string): { label: string; file?: string; open(): Promise<Driver> } {
  const sqlite = async (path?: string): Promise<Driver> => (await import("./dialects/sqlite.js")).openSqlite(path);
  if (text === "memory:" || text === "sqlite::memory:") return { label: "memory:", open: () => sqlite() };

  const file = /^sqlite:(?:\/\/)?(.+)/.exec(text)?.[1];
  if (file) return { label: `sqlite:${file}`, file: resolve(file), open: () => sqlite(resolve(file)) };

  const url = splitUrl(text);
  if (!url) {
    throw new CarillonError(
      "invalid",
      `the store is not a valid URL; ${FORMS}, with / ? # in a password percent-encoded`,
    );
  }
  const { scheme, label } = url;
  if (scheme === "postgres" || scheme === "postgresql") {
    return { label, open: async () => (await import("./dialects/postgres.js")).openPostgres(url) };
  }
  if (scheme === "mysql" || scheme === "mariadb") {
    return { label, open: async () => (await import("./dialects/mysql.js")).openMysql(url) };
  }
  throw new CarillonError("invalid", `"${scheme}:" is not a kind of store; ${FORMS}`);
}

/** Connects, and brings the schema up to date. Each cluster has tables of its own. */
export async function openStore(
  { store, cluster, tablePrefix, letsProcessExit }: StoreOptions & Pick<PoolOptions, "letsProcessExit">,
  migrations?: Migration[],
): Promise<Store> {
  const location = locate(store.trim());
  const prefix = cluster === "default" ? tablePrefix : `${tablePrefix}${cluster}__`;
  let db: Database | undefined;
  const close = async (): Promise<void> => {
    await db?.close();
    await db?.driver.close();
  };
  try {
    db = new Database(await location.open(), prefix, { ...POOL, letsProcessExit });
    const fault = await db.driver.findFault(db.runner);
    if (fault) throw new CarillonError("invalid", fault);
    return { db, label: location.label, file: location.file, schema: await migrate(db, migrations), close };
  } catch (error) {
    await close().catch(() => {});
    const code = error instanceof CarillonError ? error.code : "unavailable";
    throw new CarillonError(code, `cannot open the store ${location.label}: ${messageOf(error)}`);
  }
}
