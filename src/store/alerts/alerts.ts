/** Alerts that are open, or that have recovered and wait for that to be announced. */
import sql, { empty, type Sql } from "sql-template-tag";
import type { AlertKind } from "../../model/alert.js";
import type { Session } from "../session.js";
import { type AlertRow, alerts } from "../tables.js";

const VALUE_COLUMNS = Object.keys(alerts.columns).filter((name) => !alerts.key.includes(name)) as (keyof AlertRow)[];

/** The alerts of these kinds that have not recovered. */
export function readOpenAlerts(
  session: Session,
  kinds: readonly AlertKind[],
): Promise<Pick<AlertRow, "subject" | "run_id">[]> {
  return session.all(
    sql`SELECT subject, run_id FROM {alerts} WHERE kind ${session.dialect.among("id", kinds)} AND recovered_at IS NULL`,
  );
}

/** The open `no-executor` alerts. A job's has the job's present pool and task, which may have been corrected since. */
export function readNoExecutorAlerts(
  session: Session,
): Promise<Pick<AlertRow, "subject" | "job_id" | "run_id" | "pool" | "task">[]> {
  return session.all(sql`SELECT a.subject, a.job_id, a.run_id, COALESCE(j.pool, a.pool) AS pool, COALESCE(j.task, a.task) AS task
    FROM {alerts} a LEFT JOIN {jobs} j ON j.id = a.job_id WHERE a.kind = 'no-executor' AND a.recovered_at IS NULL`);
}

export function readAlertsAbout(session: Session, subjects: readonly string[]): Promise<AlertRow[]> {
  return session.allAmong("id", subjects, (among) => sql`SELECT * FROM {alerts} WHERE subject ${among}`);
}

/** The subjects that have an alert which is due to be told or closed. */
export async function readDueSubjects(session: Session, now: number, limit: number): Promise<string[]> {
  const rows = await session.all<{ subject: string }>(
    sql`SELECT subject FROM {alerts} WHERE due_at <= ${now} ORDER BY due_at LIMIT ${limit}`,
  );
  return rows.map((row) => row.subject);
}

export function saveAlerts(tx: Session, rows: readonly AlertRow[]): Promise<void> {
  return tx.insert(alerts, rows, { replace: VALUE_COLUMNS });
}

export async function deleteAlertsAbout(tx: Session, subjects: readonly string[]): Promise<void> {
  await tx.delete(alerts, subjects);
}

export interface AlertFilter {
  groups?: readonly string[] | undefined;
  job?: string | undefined;
  kind?: AlertKind | undefined;
}

function openAndMatching({ dialect }: Session, { groups, job, kind }: AlertFilter): Sql {
  return sql`recovered_at IS NULL
    ${groups ? sql`AND job_group ${dialect.among("name", groups)}` : empty}
    ${job ? sql`AND job_name = ${job}` : empty}
    ${kind ? sql`AND kind = ${kind}` : empty}`;
}

/** Newest first, from the place after `last`. */
export function listOpenAlerts(
  session: Session,
  filter: AlertFilter,
  last: [openedAt: number, subject: string, kind: string] | undefined,
  limit: number,
): Promise<AlertRow[]> {
  const after = last
    ? sql`(opened_at, subject, kind) < (${last[0]}, ${last[1]}, ${last[2]})`
    : sql`opened_at IS NOT NULL`;
  return session.all(sql`SELECT * FROM {alerts} WHERE ${openAndMatching(session, filter)} AND ${after}
    ORDER BY opened_at DESC, subject DESC, kind DESC LIMIT ${limit}`);
}

export async function countOpenAlerts(session: Session, filter: AlertFilter): Promise<number> {
  const row = await session.one<{ total: number }>(
    sql`SELECT COUNT(*) AS total FROM {alerts} WHERE ${openAndMatching(session, filter)}`,
  );
  return row!.total;
}
