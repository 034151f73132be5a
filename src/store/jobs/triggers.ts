/** Queries on `triggers`, which holds each trigger's next fire and pauses. Its schedule is in the job's definition. */
import sql, { empty } from "sql-template-tag";
import { fireRunId } from "../../model/ids.js";
import { dependsOnRules, realign } from "../../time/realign.js";
import type { ScheduleSpec } from "../../time/spec.js";
import type { Restart, ScheduleContext } from "../../time/types.js";
import { rowsToLock } from "../borrowed-session.js";
import { type Groups, inGroups } from "../filters.js";
import { ROWS_PER_TURN, type Session, slices } from "../session.js";
import { type JobRow, type TriggerRow, triggers } from "../tables.js";
import type { Calendars } from "./calendars.js";
import type { StoredJob } from "./definitions.js";

/**
 * The bits of a trigger's `paused`. Each pause is lifted on its own, so resuming a group wakes no job paused by hand.
 */
export const PAUSED_BY = { trigger: 1, job: 2, group: 4, all: 8 } as const;

export type PauseScope = keyof typeof PAUSED_BY;

export async function readTriggers(
  session: Session,
  jobIds: number[],
  lock = false,
): Promise<Map<number, TriggerRow[]>> {
  const { byPrimaryKey, forUpdate } = session.dialect;
  const byJob = new Map<number, TriggerRow[]>();
  // One slice at a time: answers that come all at once would hold up firing while they are parsed.
  for (const some of slices(jobIds, ROWS_PER_TURN)) {
    const rows = await session.all<TriggerRow>(sql`SELECT * FROM {triggers} t ${byPrimaryKey}
      WHERE ${await rowsToLock(session, triggers, some)} ${lock ? forUpdate : empty}`);
    for (const row of rows) if (!byJob.get(row.job_id)?.push(row)) byJob.set(row.job_id, [row]);
  }
  return byJob;
}

/**
 * A `delay` trigger lacks a next time while its run is open, and also once past its end, or if it was broken when
 * its run ended. This gives those of `rows` that lack a next time and have no open run.
 */
export async function spentDelays(
  session: Session,
  job: StoredJob | undefined,
  rows: TriggerRow[],
): Promise<TriggerRow[]> {
  const spent: TriggerRow[] = [];
  for (const row of rows) {
    if (row.next_at !== null) continue;
    const trigger = job?.triggers.find((each) => each.name === row.name);
    if (!trigger?.delay || (!trigger.endAt && row.error === null)) continue;
    const id = fireRunId(row.job_id, row.last_at ?? 0, row.number, row.ordinal);
    // One statement, as a run's end and the next time are written together. The range takes in a broadcast's parts.
    const found = await session.one(sql`SELECT job_id FROM {triggers}
      WHERE job_id = ${row.job_id} AND number = ${row.number} AND ordinal = ${row.ordinal} AND next_at IS NULL
      AND NOT EXISTS (SELECT id FROM {open_runs} WHERE id >= ${id} AND id < ${`${id}/`})`);
    if (found) spent.push(row);
  }
  return spent;
}

export function contextOf(row: Pick<TriggerRow, "anchor" | "restart">, calendars: Calendars): ScheduleContext {
  return { anchor: row.anchor, restart: row.restart ? (JSON.parse(row.restart) as Restart) : undefined, calendars };
}

/** The row's next fire under this process's zone rules. A damaged trigger keeps its own, and is reported when compiled. */
export function realignedFire(spec: ScheduleSpec, row: TriggerRow, calendars: Calendars, now: number): number | null {
  const { next_at: next, last_at: last } = row;
  try {
    return next !== null && dependsOnRules(spec) ? realign(spec, contextOf(row, calendars), { next, last }, now) : next;
  } catch {
    return next;
  }
}

export type BrokenTrigger = Pick<JobRow, "job_group" | "name"> & { trigger_name: string; error: string };

/** Triggers that cannot fire, with their jobs' keys. */
export function readBrokenTriggers(
  session: Session,
  { groups, limit }: { groups: Groups; limit: number },
): Promise<BrokenTrigger[]> {
  return session.all(sql`SELECT j.job_group, j.name, t.name AS trigger_name, t.error FROM {triggers} t CROSS JOIN {jobs} j
    WHERE t.error IS NOT NULL AND j.id = t.job_id AND ${inGroups(session, groups)} LIMIT ${limit}`);
}

/** Inserts new triggers. Of one that exists, only the columns that an edit of its job can change are written. */
export function putTriggers(tx: Session, rows: TriggerRow[]): Promise<void> {
  return tx.insert(triggers, rows, { replace: ["name", "version", "next_at", "wake_at", "paused", "error"] });
}

/** Writes the columns that pausing and resuming change. */
export function updateTriggerPauses(tx: Session, rows: TriggerRow[]): Promise<number> {
  return tx.update(triggers, rows, { set: ["paused", "version", "wake_at", "resumed_at"] });
}

export function deleteTriggersOfJobs(tx: Session, jobIds: number[]): Promise<number> {
  return tx.delete(triggers, jobIds);
}
