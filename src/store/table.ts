import { raw, type Sql } from "sql-template-tag";

/**
 * `name` is short text that compares byte for byte, `id` is the same but ASCII, and `text` is JSON of any length.
 * Free text goes inside JSON, which escapes what some databases refuse. Times are `bigint` milliseconds.
 */
export type ColumnType = "int" | "bigint" | "id" | "name" | "text";

/** A question mark allows null. `serial` is a key that the database assigns. */
export type Column = ColumnType | `${ColumnType}?` | "serial";

export interface Table<Columns extends Record<string, Column> = Record<string, Column>> {
  name: string;
  columns: Columns;
  key: string[];
  indexes?: Record<string, string[]>;
  /** Its rows are updated all the time, so pages should keep room; or they come and go within moments. */
  churn?: "updates" | "turnover";
}

type Value<C extends Column> = C extends `${infer Type extends ColumnType}?`
  ? Value<Type> | null
  : C extends "int" | "bigint" | "serial"
    ? number
    : string;

export type RowOf<T extends { columns: Record<string, Column> }> = {
  -readonly [Name in keyof T["columns"]]: Value<T["columns"][Name]>;
};

export function table<const Columns extends Record<string, Column>>(spec: Table<Columns>): Table<Columns> {
  return spec;
}

/** A table with more columns or indexes. `more` may be the same table as another migration extended it. */
export function extend<Columns extends Record<string, Column>, const More extends Record<string, Column> = Columns>(
  base: Table<Columns>,
  more: { columns?: More; indexes?: Table["indexes"] },
): Table<Columns & More> {
  const columns = { ...base.columns, ...more.columns } as Columns & More;
  return { ...base, columns, indexes: { ...base.indexes, ...more.indexes } };
}

/** A select list of all its columns. */
export function selectListOf({ columns }: Table): Sql {
  return raw(Object.keys(columns).join(", "));
}

export function typeOf(column: Column): ColumnType {
  return column === "serial" ? "bigint" : (column.replace("?", "") as ColumnType);
}
