import { randomBytes } from "node:crypto";
import { createConnection } from "mysql2/promise";
import pg from "pg";
import type { DatabaseServer, Server } from "./server.js";

/** Runs one statement on a connection of its own to a postgres:// or mysql:// URL, and returns the rows. */
export async function query(url: string, statement: string): Promise<Record<string, any>[]> {
  if (url.startsWith("mysql:")) {
    const connection = await createConnection(url);
    try {
      return (await connection.query(statement))[0] as Record<string, any>[];
    } finally {
      await connection.end();
    }
  }
  // A broken connection also rejects the query.
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(statement)).rows;
  } finally {
    await client.end();
  }
}

/** Each server has a password of its own, so signing in proves that it is the one that answers. */
export function newPassword(): string {
  return randomBytes(12).toString("hex");
}

/** The same URL on another port, such as a proxy's. */
export function withPort(url: string, port: number): string {
  return Object.assign(new URL(url), { port }).href;
}

export function withDatabases(server: Server): DatabaseServer {
  let count = 0;
  return Object.assign(server, {
    async createDatabase(): Promise<string> {
      const name = `test_${++count}`;
      await query(server.url, `CREATE DATABASE ${name}`);
      return Object.assign(new URL(server.url), { pathname: name }).href;
    },
  });
}
