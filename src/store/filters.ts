/** Pieces of WHERE clauses that queries on several tables share. */
import sql, { join, raw, type Sql } from "sql-template-tag";
import type { Session } from "./session.js";

/** The job groups that a query is limited to. Undefined means all groups; a list is never empty. */
export type Groups = readonly string[] | undefined;

/** One page of a list: at most `limit` rows that follow the place `after`, or the first ones. */
export interface Page<Place> {
  after?: Place | undefined;
  limit: number;
}

/** A test on the column `job_group`. One group is tested for equality, so that an index can give its rows in order. */
export function inGroups({ dialect }: Session, groups: Groups): Sql {
  if (!groups) return sql`1 = 1`;
  return groups.length === 1 ? sql`job_group = ${groups[0]}` : sql`job_group ${dialect.among("name", groups)}`;
}

/** Joins tests with AND, leaving out the falsy ones, so that a caller can write `pool && test`. */
export function allOf(...tests: (Sql | false | undefined | "")[]): Sql {
  return join([sql`1 = 1`, ...tests.filter((test) => typeof test === "object")], " AND ");
}

/** A group and a name as lists show them, with a slash between. */
export const labelOf = (nameColumn: string): string => `concat(job_group, '/', ${nameColumn})`;

/** Whether a column holds `text`, whatever the case of its ASCII letters. */
export function contains(column: string, text: string): Sql {
  const pattern = `%${text.replace(/[!%_]/g, "!$&")}%`;
  return sql`(${raw(column)} LIKE ${pattern} ESCAPE '!' OR lower(${raw(column)}) LIKE ${pattern.toLowerCase()} ESCAPE '!')`;
}
