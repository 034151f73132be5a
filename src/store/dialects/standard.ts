import sql, { empty, raw } from "sql-template-tag";
import { assignments, type Dialect } from "./dialect.js";

/** The syntax that PostgreSQL and SQLite share. */
export const standard: Pick<
  Dialect,
  "byIndex" | "joinInOrder" | "updateFrom" | "deleteFrom" | "onConflict" | "offered"
> = {
  byIndex: () => empty,
  joinInOrder: raw("CROSS JOIN"),
  updateFrom: (table, rows, match, set) =>
    sql`UPDATE ${raw(`{${table}}`)} AS t SET ${assignments(set)} FROM ${rows} WHERE ${raw(match)}`,
  deleteFrom: (table) => `DELETE FROM {${table}}`,
  onConflict: (key, set) =>
    sql`ON CONFLICT (${raw(key.join(", "))}) DO ${set.length > 0 ? sql`UPDATE SET ${assignments(set)}` : raw("NOTHING")}`,
  offered: (column) => `excluded.${column}`,
};
