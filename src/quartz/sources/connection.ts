import { CarillonError, messageOf } from "../../model/errors.js";
import { faultAt } from "../../files/text.js";

/** Column names are in lower case, whatever the database does. */
export type Row = Record<string, unknown>;

export interface Snapshot {
  dialect: "postgres" | "mysql";
  query(this: void, text: string): Promise<Row[]>;
}

interface Connection {
  query(text: string): Promise<Row[]>;
  end(): Promise<void>;
}

export interface DatabaseAddress {
  dialect: Snapshot["dialect"];
  url: URL;
  /** Safe to print. */
  label: string;
  /** From JDBC's `currentSchema`. */
  schema: string | undefined;
}

export const isUrl = (source: string): boolean => /^(?:jdbc:|[a-z][a-z\d+]+:\/\/)/i.test(source);

const DIALECTS = new Map<string, Snapshot["dialect"]>([
  ["postgres:", "postgres"],
  ["postgresql:", "postgres"],
  ["mysql:", "mysql"],
  ["mariadb:", "mysql"],
]);
const CONNECT_TIMEOUT = 15_000;

/** Takes a URL as Carillon's stores do, or as JDBC does. Messages never repeat it, as it may hold a password. */
export function parseAddress(
  text: string,
  where: string,
  login: { user?: string; password?: string } = {},
): DatabaseAddress {
  const url = URL.parse(text.replace(/^jdbc:/i, ""));
  const dialect = DIALECTS.get(url?.protocol ?? "");
  if (!url || !dialect)
    throw faultAt(where, "is not the URL of one PostgreSQL or MySQL server, as postgres://host/name");
  // An unescaped / or # in a password moves the rest of it to where messages would show it.
  if ((url.pathname + url.hash).includes("@")) throw faultAt(where, "the URL's password needs percent-encoding");
  const { searchParams } = url;
  url.username ||= encodeURIComponent(searchParams.get("user") ?? login.user ?? "");
  url.password ||= encodeURIComponent(searchParams.get("password") ?? login.password ?? "");
  const schema = searchParams.get("currentSchema")?.split(",")[0];
  return { dialect, url, schema, label: `${dialect}://${url.host}${url.pathname}` };
}

async function openPostgres(url: URL): Promise<Connection> {
  const { Client } = await import("pg");
  const client = new Client({ connectionString: url.href, connectionTimeoutMillis: CONNECT_TIMEOUT });
  // A broken connection also fails the query that is waiting on it.
  client.on("error", () => {});
  await client.connect();
  return { query: async (text) => (await client.query<Row>(text)).rows, end: () => client.end() };
}

async function openMysql(url: URL): Promise<Connection> {
  const { createConnection } = await import("mysql2/promise");
  // JDBC's options mean nothing to this driver, but a demand for TLS must not be dropped with them.
  const uri = new URL(url);
  uri.search = "";
  for (const [key, value] of url.searchParams) {
    if (key === "ssl" || key === "socketPath") uri.searchParams.set(key, value);
    else if (/^(?:useSSL=true|requireSSL=true|sslMode=(?:require|verify|trust))/i.test(`${key}=${value}`)) {
      if (!uri.searchParams.has("ssl")) uri.searchParams.set("ssl", "{}");
    }
  }
  const connection = await createConnection({ uri: uri.href, connectTimeout: CONNECT_TIMEOUT });
  connection.on("error", () => {});
  return { query: async (text) => (await connection.query(text))[0] as Row[], end: () => connection.end() };
}

const BEGIN = {
  postgres: ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"],
  mysql: ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT"],
};

/** Runs `work` in one read-only transaction, which sees a single moment and takes no lock that Quartz waits for. */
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
