import sql from "sql-template-tag";
import type { Session } from "../session.js";
import { alertDestinations, type DestinationRow } from "../tables.js";

export function readDestinationRows(session: Session): Promise<DestinationRow[]> {
  return session.all(sql`SELECT * FROM {alert_destinations} ORDER BY name`);
}

export function saveDestination(tx: Session, row: DestinationRow): Promise<void> {
  return tx.insert(alertDestinations, [row], {
    replace: ["definition", "updated_at", "due_at", "tried_at", "error", "failing_since"],
  });
}

/** Changes nothing if the destination has been set again, or a later attempt has ended, since this one began `at`. */
export async function saveDestinationAttempt(
  session: Session,
  name: string,
  at: number,
  error: string | null,
): Promise<void> {
  const since = error === null ? sql`NULL` : sql`COALESCE(failing_since, ${at})`;
  await session.run(sql`UPDATE {alert_destinations} SET tried_at = ${at}, error = ${error}, failing_since = ${since}
    WHERE name = ${name} AND COALESCE(tried_at, updated_at) <= ${at}`);
}

export async function saveDefinition(tx: Session, name: string, definition: string): Promise<void> {
  await tx.update(alertDestinations, [{ name, definition }], { set: ["definition"] });
}

/** Resolves to false if there is none of that name. */
export async function deleteDestination(tx: Session, name: string): Promise<boolean> {
  return (await tx.delete(alertDestinations, [name])) > 0;
}

/** Moves a heartbeat from `due` to `next`. Resolves to false if another node has done so first. */
export async function claimHeartbeat(session: Session, name: string, due: number, next: number): Promise<boolean> {
  const moved = await session.run(
    sql`UPDATE {alert_destinations} SET due_at = ${next} WHERE name = ${name} AND due_at = ${due}`,
  );
  return moved > 0;
}
