/** The messages to alert destinations, sent or not. Ids sort by time. */
import sql, { empty } from "sql-template-tag";
import type { Session } from "../session.js";
import { alertDeliveries, type DeliveryRow } from "../tables.js";

/** A destination's message that is still gathering news, and those first tried after `since`. */
export function readRecentDeliveries(session: Session, destination: string, since: number): Promise<DeliveryRow[]> {
  return session.all(sql`SELECT * FROM {alert_deliveries}
    WHERE destination = ${destination} AND (state = 'gathering' OR sealed_at > ${since})`);
}

/** Oldest first. */
export function readUnsentDeliveries(session: Session): Promise<DeliveryRow[]> {
  return session.all(sql`SELECT * FROM {alert_deliveries} WHERE due_at >= 0 ORDER BY id`);
}

/** Newest first, from the one after the id `last`. */
export function listDeliveries(
  session: Session,
  destination: string | undefined,
  last: string | undefined,
  limit: number,
): Promise<DeliveryRow[]> {
  return session.all(sql`SELECT * FROM {alert_deliveries} WHERE 1 = 1
    ${destination ? sql`AND destination = ${destination}` : empty} ${last ? sql`AND id < ${last}` : empty}
    ORDER BY id DESC LIMIT ${limit}`);
}

/** Adds a message that is gathering news, or stores its latest content. */
export function saveGathering(tx: Session, row: DeliveryRow): Promise<void> {
  return tx.insert(alertDeliveries, [row], { replace: ["digest", "due_at"] });
}

/** Stores all that can change in messages but their content. */
export async function saveDeliveryProgress(tx: Session, rows: readonly DeliveryRow[]): Promise<void> {
  await tx.update(alertDeliveries, rows, { set: ["state", "attempts", "error", "sealed_at", "tried_at", "due_at"] });
}

/** Changes nothing if a later attempt than the row's has begun. */
export async function saveAttemptOutcome(tx: Session, row: DeliveryRow): Promise<void> {
  await tx.update(alertDeliveries, [row], {
    set: ["state", "due_at", "error", "recipients_left"],
    expect: ["attempts"],
  });
}

/** Makes due a destination's messages that wait for a retry, and those still gathering since before `createdBefore`. */
export async function makeDeliveriesDue(
  tx: Session,
  destination: string,
  now: number,
  createdBefore: number,
): Promise<void> {
  await tx.run(sql`UPDATE {alert_deliveries} SET due_at = ${now}
    WHERE destination = ${destination} AND due_at > ${now} AND (state = 'sending' OR created_at < ${createdBefore})`);
}

/** Deletes up to 100 of a destination's ended messages, past the latest `kept`. */
export async function trimDeliveries(tx: Session, destination: string, kept: number): Promise<void> {
  const old = await tx.all<{ id: string }>(sql`SELECT id FROM {alert_deliveries}
    WHERE destination = ${destination} AND due_at IS NULL ORDER BY id DESC LIMIT 100 OFFSET ${kept}`);
  await tx.delete(
    alertDeliveries,
    old.map(({ id }) => id),
  );
}

export async function deleteDeliveries(tx: Session, destination: string): Promise<void> {
  await tx.run(sql`DELETE FROM {alert_deliveries} WHERE destination = ${destination}`);
}
