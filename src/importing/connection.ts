import type { SslOptions } from "mysql2";
import { CarillonError, messageOf } from "../model/errors.js";
import { faultAt } from "../files/text.js";
import { mysqlOptions } from "../store/dialects/mysql-url.js";
import { postgresTargets } from "../store/dialects/postgres-url.js";
import { type ServerUrl, splitUrl } from "../store/dialects/server-url.js";

/** Column names are in lower case, whatever the database does. */
export type Row = Record<string, unknown>;

export interface Snapshot {
  dialect: "postgres" | "mysql";
  query(this: void, text: string): Promise<Row[]>;
}

interface ReadOnlyConnection {
  query(text: string): Promise<Row[]>;
  end(): Promise<void>;
}

export interface DatabaseAddress {
  dialect: Snapshot["dialect"];
  url: ServerUrl;
  /** Safe to print. */
  label: string;
  /** From JDBC's `currentSchema`. */
  schema: string | undefined;
}

export const isUrl = (source: string): boolean => /^(?:jdbc:|[a-z][a-z\d+]+:\/\/)/i.test(source);

const DIALECTS = new Map<string, Snapshot["dialect"]>([
  ["postgres", "postgres"],
  ["postgresql", "postgres"],
  ["mysql", "mysql"],
  ["mariadb", "mysql"],
]);

/** Takes a URL as Carillon's stores do, or as JDBC does. Messages never repeat it, as it may hold a password. */
export function parseAddress(
  text: string,
  where: string,
  login: { user?: string; password?: string } = {},
): DatabaseAddress {
  const url = splitUrl(text.trim().replace(/^jdbc:/i, ""));
  const dialect = DIALECTS.get(url?.scheme ?? "");
  if (!url || !dialect) {
    throw faultAt(
      where,
      "is not the URL of one PostgreSQL or MySQL server, as postgres://host/name, with / ? # in a password percent-encoded",
    );
  }
  // A URL that was copied from XML keeps its `&amp;`, and MariaDB's driver has a name of its own for the authority.
  url.options = url.options.map(([name, value]) => [
    name.replace(/^amp;/, "").replace("serverSslCert", "sslCa"),
    value,
  ]);
  const options = new Map(url.options);
  url.user ||= options.get("user") ?? login.user ?? "";
  url.password ||= options.get("password") ?? login.password ?? "";
  const schema = options.get("currentSchema")?.split(",")[0];
  return { dialect, url, schema, label: url.label.replace(url.scheme, dialect) };
}

async function openPostgres(url: ServerUrl): Promise<ReadOnlyConnection> {
  const { connectToFirst } = await import("../store/dialects/postgres-pool.js");
  const { client } = await connectToFirst(postgresTargets(url, "ignore"));
  return { query: async (text) => (await client.query<Row>(text)).rows, end: () => client.end() };
}

const TLS_OFF = /^(?:false|0|disabled?)$/i;

async function openMysql(url: ServerUrl): Promise<ReadOnlyConnection> {
  const { createConnection } = await import("mysql2/promise");
  const options = mysqlOptions(url, "ignore");
  const { ca, rejectUnauthorized } = Object(options.ssl) as SslOptions;
  if (rejectUnauthorized && !ca && url.options.some(([name]) => /^trust(?:Store|CertificateKeyStoreUrl)$/.test(name))) {
    throw new Error("Java's trust store cannot be read; export its certificate as PEM, and add sslCa=FILE to the URL");
  }
  // Unless the URL says otherwise, JDBC uses TLS where the server has it. Without it MySQL 8 may refuse the password.
  const prefersTls = !options.ssl && !url.options.some(([name, value]) => /ssl|tls/i.test(name) && TLS_OFF.test(value));
  const connection = await createConnection(
    prefersTls ? { ...options, ssl: { rejectUnauthorized: false } } : options,
  ).catch((error: NodeJS.ErrnoException) => {
    if (prefersTls && /^HANDSHAKE_(?:NO_SSL_SUPPORT|SSL_ERROR)$/.test(error.code ?? ""))
      return createConnection(options);
    throw error;
  });
  // A broken connection also fails the query that is waiting on it.
  connection.on("error", () => {});
  return { query: async (text) => (await connection.query(text))[0] as Row[], end: () => connection.end() };
}

const BEGIN = {
  postgres: ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"],
  mysql: ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT"],
};

/** Runs `work` in one read-only transaction, which sees a single moment and takes no lock that the other scheduler waits for. */
export async function inSnapshot<T>(address: DatabaseAddress, work: (snapshot: Snapshot) => Promise<T>): Promise<T> {
  const { dialect, url, label } = address;
  const fail = (error: unknown): never => {
    throw new CarillonError("unavailable", `${label}: ${messageOf(error)}`);
  };
  const connection = await (dialect === "postgres" ? openPostgres(url) : openMysql(url)).catch(fail);
  const lowerKeys = (row: Row): Row => Object.fromEntries(Object.entries(row).map(([k, v]) => [k.toLowerCase(), v]));
  try {
    for (const statement of BEGIN[dialect]) await connection.query(statement).catch(fail);
    return await work({ dialect, query: async (text) => (await connection.query(text).catch(fail)).map(lowerKeys) });
  } finally {
    await connection.end().catch(() => {});
  }
}
