/** Statements on a caller's own connection to PostgreSQL. */
import type pg from "pg";
import { isAdapter, type TransactionAdapter } from "../../model/transaction.js";
import { adapterRunner, type Literals, textOf } from "./adapter-runner.js";
import type { Runner } from "./dialect.js";

const ESCAPES: Record<string, string> = { "'": "''", "\\": "\\\\", "?": "\\077" };

const literals: Literals = {
  // With the E, `standard_conforming_strings` has no say. Some ORMs take a question mark for a parameter, even in quotes.
  text: (value) => `E'${value.replace(/['\\?]/g, (character) => ESCAPES[character]!)}'`,
  list: (items) => `ARRAY[${items.join(", ")}]`,
};

function adapt(client: pg.ClientBase): TransactionAdapter {
  return {
    adapts: client,
    select: async (text) => (await client.query<object>(text)).rows,
    execute: async (text) => (await client.query(text)).rowCount ?? 0,
  };
}

export function borrowPostgres(handle: object): Runner | undefined {
  // A pool has `query` too, but would run the statement outside the caller's transaction.
  const adapter = isAdapter(handle) ? handle : "escapeLiteral" in handle ? adapt(handle as pg.ClientBase) : undefined;
  return adapter && adapterRunner(adapter, (statement) => textOf(statement, literals));
}
