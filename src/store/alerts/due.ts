import sql from "sql-template-tag";
import type { Session } from "../session.js";

export type DueWork = Record<"notes" | "alerts" | "watches" | "messages" | "heartbeats", boolean>;

/** Which of the alerts' tables need attention. It is all that an idle cluster asks: the first entry of five indexes. */
export async function readDueWork(session: Session, now: number): Promise<DueWork> {
  const first = (await session.one<Record<keyof DueWork, number | null>>(sql`SELECT
    (SELECT MIN(id) FROM {alert_notes}) AS notes, (SELECT MIN(due_at) FROM {alerts}) AS alerts,
    (SELECT MIN(due_at) FROM {alert_watches}) AS watches, (SELECT MIN(due_at) FROM {alert_deliveries}) AS messages,
    (SELECT MIN(due_at) FROM {alert_destinations}) AS heartbeats`))!;
  const isDue = (time: number | null): boolean => time !== null && time <= now;
  return {
    notes: first.notes !== null,
    alerts: isDue(first.alerts),
    watches: isDue(first.watches),
    messages: isDue(first.messages),
    heartbeats: isDue(first.heartbeats),
  };
}
