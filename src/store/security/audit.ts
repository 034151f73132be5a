/** Queries on `audit`, which has a row for each change that someone made. */
import sql, { join, type Sql } from "sql-template-tag";
import type { JobKey } from "../../model/fields.js";
import { type Json, parseStored } from "../../model/json.js";
import { allOf, type Groups, inGroups, type Page } from "../filters.js";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { audit } from "../tables.js";

export type AuditRow = RowOf<typeof audit>;

export function insertAuditRows(tx: Session, rows: Omit<AuditRow, "id">[]): Promise<void> {
  return tx.append(audit, rows);
}

export interface AuditFilter {
  groups: Groups;
  /** A job may also be given as GROUP/NAME. */
  target?: string | undefined;
  actor?: string | undefined;
  operation?: string | undefined;
  /** Leaves out the operations whose names start with one of these. They are put into a LIKE pattern as they are. */
  hiddenPrefixes: readonly string[];
}

/** Names and groups may hold slashes themselves, so each reading of the text counts. */
function hasTarget(text: string): Sql {
  const readings = [...text.matchAll(/\//g)].map(
    ({ index }) => sql`(job_group = ${text.slice(0, index)} AND target = ${text.slice(index + 1)})`,
  );
  return sql`(${join([sql`target = ${text}`, ...readings], " OR ")})`;
}

/** Latest first. */
export function listAuditRows(session: Session, filter: AuditFilter & Page<number>): Promise<AuditRow[]> {
  const { groups, target, actor, operation, hiddenPrefixes, after, limit } = filter;
  const where = allOf(
    inGroups(session, groups),
    ...hiddenPrefixes.map((prefix) => sql`operation NOT LIKE ${`${prefix}%`}`),
    target && hasTarget(target),
    actor && sql`actor = ${actor}`,
    operation && sql`operation = ${operation}`,
    after !== undefined && sql`id < ${after}`,
  );
  return session.all(sql`SELECT * FROM {audit} WHERE ${where} ORDER BY id DESC LIMIT ${limit}`);
}

/** A job's own edits and pauses, and those pauses of its group or of everything that fall within `life`. Latest first. */
export async function listAuditRowsOfJob(
  session: Session,
  { group, name }: JobKey,
  life: { from: number; until: number | undefined },
  { after, limit }: Required<Page<number>>,
): Promise<AuditRow[]> {
  const read = (where: Sql): Promise<AuditRow[]> =>
    session.all(sql`SELECT * FROM {audit} ${session.dialect.byIndex("by_target")}
      WHERE ${where} AND id < ${after} ORDER BY id DESC LIMIT ${limit}`);
  const own = await read(sql`target = ${name} AND job_group = ${group} AND (detail LIKE '{"job":"%'
    OR operation IN ('jobs.pause', 'jobs.resume', 'triggers.pause', 'triggers.resume'))`);
  const wider = await read(
    allOf(
      sql`target IS NULL AND made_at >= ${life.from}`,
      life.until !== undefined && sql`made_at <= ${life.until}`,
      sql`(operation IN ('cluster.pause', 'cluster.resume')
        OR (job_group = ${group} AND operation IN ('groups.pause', 'groups.resume')))`,
    ),
  );
  return [...own, ...wider].sort((a, b) => b.id - a.id).slice(0, limit);
}

/** The entries about a group as a whole that were made at exactly these times. */
export function readGroupAuditRowsAt(session: Session, group: string, times: number[]): Promise<AuditRow[]> {
  return session.allAmong(
    "bigint",
    times,
    (among) => sql`SELECT * FROM {audit} WHERE made_at ${among} AND target IS NULL AND job_group = ${group}`,
  );
}

/** For each of these names, the highest version that a deleted calendar had. */
export async function readDeletedCalendarVersions(session: Session, names: string[]): Promise<Map<string, number>> {
  const rows = await session.allAmong<AuditRow>(
    "name",
    names,
    (among) => sql`SELECT * FROM {audit} WHERE target ${among} AND operation = 'calendars.delete' ORDER BY id`,
  );
  return new Map(
    rows.map((row) => [row.target!, (parseStored(row.detail) as { version?: number } | null)?.version ?? 0]),
  );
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
