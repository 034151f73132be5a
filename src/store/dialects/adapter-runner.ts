/**
 * Runs statements through a `TransactionAdapter`. Each ORM binds parameters and converts results in a way of its own,
 * under settings that are not ours. So values go as literals which mean the same under any setting, and results are
 * brought back to one form.
 */
import type { Sql } from "sql-template-tag";
import type { TransactionAdapter } from "../../model/transaction.js";
import { type Table, typeOf } from "../table.js";
import * as tables from "../tables.js";
import type { AnyRow, Runner } from "./dialect.js";

/** How a database writes text, and a list of values that are literals already. */
export interface Literals {
  text(value: string): string;
  list(items: string[]): string;
}

function literalOf(value: unknown, literals: Literals): string {
  if (value === null || value === undefined) return "NULL";
  if (typeof value === "string") return literals.text(value);
  if (Array.isArray(value)) return literals.list(value.map((item) => literalOf(item, literals)));
  if (typeof value === "number" && Number.isFinite(value)) return `(${value})`;
  throw new TypeError(`a value of type ${typeof value} cannot be written into a statement`);
}

export function textOf({ strings, values }: Sql, literals: Literals): string {
  return strings.map((part, i) => (i < values.length ? part + literalOf(values[i], literals) : part)).join("");
}

/** `id` is left out: it is a number in some tables, and in the others it is never all digits. */
const TEXT_COLUMNS = new Set(
  Object.values<Table>(tables)
    .flatMap(({ columns }) => Object.entries(columns))
    .filter(([name, column]) => name !== "id" && !typeOf(column).endsWith("int"))
    .map(([name]) => name),
);

/** An ORM may give names in camel case, a `bigint` as text or a BigInt, and text with a binary collation as bytes. */
function plainRow(row: object): AnyRow {
  const plain: AnyRow = {};
  for (const [key, given] of Object.entries(row) as [string, unknown][]) {
    const name = key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    const value = given instanceof Uint8Array ? Buffer.from(given).toString() : given;
    const isDigits = typeof value === "string" && !TEXT_COLUMNS.has(name) && /^-?\d+$/.test(value);
    plain[name] = isDigits || typeof value === "bigint" ? Number(value) : value;
  }
  return plain;
}

export function adapterRunner(adapter: TransactionAdapter, toText: (statement: Sql) => string): Runner {
  return {
    async run(statement) {
      const text = toText(statement);
      if (/^\s*SELECT/.test(text)) return { rows: (await adapter.select(text)).map(plainRow), count: 0 };
      return { rows: [], count: await adapter.execute(text) };
    },
  };
}
