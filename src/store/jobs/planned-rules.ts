/** Which zone rules the stored next fires were planned under, and the queries for planning them again. */
import sql from "sql-template-tag";
import { parseStored } from "../../model/json.js";
import type { Page } from "../filters.js";
import type { Session } from "../session.js";
import { type JobRow, settings, type TriggerRow, triggers } from "../tables.js";

/** Undefined if it is not known, or they may have been planned under several versions. */
export async function readPlannedRules(session: Session): Promise<unknown> {
  const row = await session.one<{ content: string | null }>(
    sql`SELECT content FROM {settings} WHERE name = 'zone-rules'`,
  );
  return parseStored(row?.content);
}

export function savePlannedRules(session: Session, version: string | undefined): Promise<void> {
  const content = JSON.stringify(version) ?? null;
  return session.insert(settings, [{ name: "zone-rules", amount: null, content }], { replace: ["content"] });
}

/** A page of jobs by id. Only those that may name a zone or a calendar come with their definition. */
export function readJobsForReplanning(
  session: Session,
  { after = -1, limit }: Page<number>,
): Promise<Pick<JobRow, "id" | "job_group" | "name" | "definition">[]> {
  return session.all(sql`SELECT id, job_group, name,
    CASE WHEN definition LIKE '%"timeZone"%' OR definition LIKE '%"exclude"%' THEN definition END AS definition
    FROM {jobs} WHERE id > ${after} ORDER BY id LIMIT ${limit}`);
}

export function updateNextFires(tx: Session, rows: TriggerRow[]): Promise<number> {
  return tx.update(triggers, rows, { set: ["version", "next_at", "wake_at"] });
}
