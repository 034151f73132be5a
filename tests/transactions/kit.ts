import { DatabaseSync } from "@photostructure/sqlite";
import mysql from "mysql2/promise";
import pg from "pg";
import { onTestFinished } from "vitest";

/** A connection of the application's own to the store's database. */
export async function connectAsApplication(url: string) {
  if (url.startsWith("sqlite:")) {
    const transaction = new DatabaseSync(url.slice("sqlite:".length), { timeout: 0 });
    onTestFinished(() => transaction.close());
    const run = async (text: string) => transaction.exec(text);
    const begin = (): Promise<unknown> =>
      run("BEGIN IMMEDIATE").catch(() => new Promise((retry) => setTimeout(retry, 2)).then(begin));
    return { transaction, run, begin };
  }
  const transaction = url.startsWith("postgres") ? new pg.Client(url) : await mysql.createConnection(url);
  if (transaction instanceof pg.Client) await transaction.connect();
  onTestFinished(() => transaction.end());
  const run = (text: string) => (transaction as pg.Client).query(text);
  /** Also reads, so that the transaction's snapshot is from now. */
  const begin = async (level?: string) => {
    if (level && transaction instanceof pg.Client) await run(`BEGIN ISOLATION LEVEL ${level}`);
    else for (const text of [level ? `SET TRANSACTION ISOLATION LEVEL ${level}` : [], "BEGIN"].flat()) await run(text);
    await run("SELECT * FROM carillon_migrations");
  };
  return { transaction, run, begin };
}

/** Text that each way of quoting gets wrong in a way of its own. */
export const AWKWARD = `it's \\' "q" \\ ? \\? $1 :name {jobs} -- 中文 🔔`;
