/** Reads all jobs with their unpaused triggers, a page at a time. */
import sql, { empty } from "sql-template-tag";
import { type Groups, inGroups, type Page } from "../filters.js";
import type { Session } from "../session.js";
import type { JobRow, TriggerRow } from "../tables.js";

export type ActiveTrigger = Pick<TriggerRow, "job_id" | "name" | "next_at" | "anchor" | "restart" | "error">;

export interface SchedulePage {
  /** By id. */
  rows: Pick<JobRow, "id" | "definition">[];
  /** The unpaused triggers, by job id. It may also have those of jobs that are not in `rows`. */
  byJob: Map<number, ActiveTrigger[]>;
}

export async function readSchedulePage(
  session: Session,
  { groups, after = -1, limit }: { groups: Groups } & Page<number>,
): Promise<SchedulePage> {
  const rows: SchedulePage["rows"] = await session.all(sql`SELECT id, definition FROM {jobs}
    WHERE id > ${after} AND definition IS NOT NULL AND ${inGroups(session, groups)} ORDER BY id LIMIT ${limit}`);
  const ids = rows.map((row) => row.id);
  const last = ids.at(-1) ?? after;
  // Reading one range of the key is quicker than looking up each id, which `+ 0` prevents. Sending the ids as well
  // pays only where most of the range belongs to other jobs.
  const listed = last - after > 2 * ids.length ? sql`AND job_id + 0 ${session.dialect.among("bigint", ids)}` : empty;
  const active = await session.all<ActiveTrigger>(
    sql`SELECT job_id, name, next_at, anchor, restart, error FROM {triggers}
      WHERE job_id > ${after} AND job_id <= ${last} ${listed} AND paused = 0`,
  );
  const byJob = new Map<number, ActiveTrigger[]>();
  for (const row of active) if (!byJob.get(row.job_id)?.push(row)) byJob.set(row.job_id, [row]);
  return { rows, byJob };
}
