/** Several queries as one statement, for reads that take a few rows from each of several ranges. */
import sql, { join, raw, type Sql } from "sql-template-tag";
import type { Session } from "./session.js";

/** Each query is made a subquery, so that it may have an ORDER BY and a LIMIT of its own. */
export function unionAll(queries: Sql[]): Sql {
  return join(
    queries.map((query, i) => sql`SELECT * FROM (${query}) AS ${raw(`part${i}`)}`),
    " UNION ALL ",
  );
}

/** The first `limit` rows of several queries, each of which an index answers in order. */
export function readMerged<Row>(session: Session, queries: Sql[], order: string, limit: number): Promise<Row[]> {
  const first = sql`ORDER BY ${raw(order)} LIMIT ${limit}`;
  const parts = queries.map((query) => sql`${query} ${first}`);
  return queries.length === 0 ? Promise.resolve([]) : session.all(sql`${unionAll(parts)} ${first}`);
}
