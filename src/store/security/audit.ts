/** Queries on `audit`, which has a row for each change that someone made. */
import sql, { join } from "sql-template-tag";
import type { Json } from "../../model/json.js";
import { allOf, type Groups, inGroups, type Page } from "../filters.js";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { audit } from "../tables.js";

export type AuditRow = RowOf<typeof audit>;

export function insertAuditRows(tx: Session, rows: Omit<AuditRow, "id">[]): Promise<void> {
  return tx.insert(audit, rows);
}

export interface AuditFilter {
  groups: Groups;
  target?: string | undefined;
  actor?: string | undefined;
  operation?: string | undefined;
  /** Leaves out the operations whose names start with one of these. They are put into a LIKE pattern as they are. */
  hiddenPrefixes: readonly string[];
}

/** Latest first. */
export function listAuditRows(session: Session, filter: AuditFilter & Page<number>): Promise<AuditRow[]> {
  const { groups, target, actor, operation, hiddenPrefixes, after, limit } = filter;
  const where = allOf(
    inGroups(session, groups),
    ...hiddenPrefixes.map((prefix) => sql`operation NOT LIKE ${`${prefix}%`}`),
    target && sql`target = ${target}`,
    actor && sql`actor = ${actor}`,
    operation && sql`operation = ${operation}`,
    after !== undefined && sql`id < ${after}`,
  );
  return session.all(sql`SELECT * FROM {audit} WHERE ${where} ORDER BY id DESC LIMIT ${limit}`);
}

/** Oldest first. */
export function readAuditRowsAfter(session: Session, id: number, limit: number): Promise<AuditRow[]> {
  return session.all(sql`SELECT * FROM {audit} WHERE id > ${id} ORDER BY id LIMIT ${limit}`);
}

/** Oldest first, if `ids` are in order. */
export function readAuditRows(session: Session, ids: number[]): Promise<AuditRow[]> {
  return session.allAmong("bigint", ids, (among) => sql`SELECT * FROM {audit} WHERE id ${among} ORDER BY id`);
}

/** Highest first. */
export function readLatestAuditIds(session: Session, limit: number): Promise<Pick<AuditRow, "id">[]> {
  return session.all(sql`SELECT id FROM {audit} ORDER BY id DESC LIMIT ${limit}`);
}

/** The entries about one thing. A field that is left out is not tested. */
export interface AuditSubject {
  /** Null for entries that have none, as those on a group or on the whole cluster. */
  target: string | null;
  group?: string;
  detail?: Json;
  /** Only those made at or after `since`, and before `before`. */
  since?: number;
  before?: number;
}

type Entry = Pick<AuditRow, "made_at" | "actor" | "operation">;

/** Of the entries that these operations made on a subject, the last one before `time`, and the first from then on. */
export async function findAuditRowsAround(
  session: Session,
  { target, group, detail, since, before }: AuditSubject,
  operations: string[],
  time: number,
): Promise<{ before: Entry | undefined; after: Entry | undefined }> {
  const where = allOf(
    target === null ? sql`target IS NULL` : sql`target = ${target}`,
    group && sql`job_group = ${group}`,
    detail !== undefined && sql`detail = ${JSON.stringify(detail)}`,
    sql`operation IN (${join(operations)})`,
    since !== undefined && sql`made_at >= ${since}`,
    before !== undefined && sql`made_at < ${before}`,
  );
  const entries = sql`SELECT made_at, actor, operation FROM {audit} WHERE ${where}`;
  return {
    before: await session.one<Entry>(sql`${entries} AND made_at < ${time} ORDER BY id DESC LIMIT 1`),
    after: await session.one<Entry>(sql`${entries} AND made_at >= ${time} ORDER BY id LIMIT 1`),
  };
}
