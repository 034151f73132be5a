/** Reading jobs, their triggers and their calendars. */
import sql, { empty } from "sql-template-tag";
import type { Calendar } from "../../model/calendar.js";
import { CarillonError } from "../../model/errors.js";
import { DEFAULT_GROUP, type JobKey, jobLabel } from "../../model/fields.js";
import { fireRunId, hashText } from "../../model/ids.js";
import type { JobDefinition } from "../../model/job.js";
import { parseStored } from "../../model/json.js";
import type { Trigger } from "../../model/trigger.js";
import { parseDuration } from "../../time/duration.js";
import type { Restart, ScheduleContext } from "../../time/index.js";
import { type Session, slices } from "../session.js";
import type { JobRow, TriggerRow } from "../tables.js";

export type NamedTrigger = Trigger & { name: string };

/** A definition in which every trigger has its name. */
export type StoredJob = Omit<JobDefinition, "triggers"> & { triggers: NamedTrigger[] };

export type Calendars = ReadonlyMap<string, Calendar>;

/** The bits of a trigger's `paused`. Each pause is lifted on its own, so resuming a group wakes no job paused by hand. */
export const PAUSED_BY = { trigger: 1, job: 2, group: 4, all: 8 } as const;
export type PauseScope = keyof typeof PAUSED_BY;

/** The `job_group` under which a pause of everything is kept. */
export const EVERY_GROUP = "";

/** Rows that a large call reads or writes at once. Firing waits while they are parsed or encoded. */
export const ROWS_PER_TURN = 500;

/** A name may hold anything but control characters, so this is unambiguous. */
export function keyText({ group, name }: JobKey): string {
  return `${group}\n${name}`;
}

export function keyOf(row: Pick<JobRow, "job_group" | "name">): JobKey {
  return { group: row.job_group, name: row.name };
}

/** Throws if one of those that are parsed in the middle of a batch is damaged. */
export function checkDurations({ timeout, retry, succeedWithin }: Partial<StoredJob>): void {
  for (const text of [timeout, retry?.backoff, retry?.maxBackoff, succeedWithin]) if (text) parseDuration(text);
}

/** Undefined if the job is deleted, or its row is damaged. */
export function definitionOf(row: Pick<JobRow, "definition">): StoredJob | undefined {
  try {
    const definition = JSON.parse(row.definition ?? "") as StoredJob;
    checkDurations(definition);
    return definition.triggers.every((trigger) => trigger.name) ? definition : undefined;
  } catch {
    return undefined;
  }
}

/** Includes deleted jobs. */
export async function findJobs(session: Session, keys: JobKey[], lock = false): Promise<Map<string, JobRow>> {
  const found = new Map<string, JobRow>();
  const { dialect } = session;
  for (const some of slices(keys, ROWS_PER_TURN)) {
    const wanted = dialect.rows(
      [
        ["job_group", "name"],
        ["name", "name"],
      ],
      some.map(({ group, name }) => ({ job_group: group, name })),
    );
    // MySQL refuses a locking read that names JSON_TABLE at its top level.
    const rows =
      await session.all<JobRow>(sql`SELECT t.* FROM (SELECT * FROM ${wanted}) r CROSS JOIN {jobs} t ${dialect.byPrimaryKey}
      WHERE t.job_group = r.job_group AND t.name = r.name ${lock ? dialect.forUpdate : empty}`);
    for (const row of rows) found.set(keyText(keyOf(row)), row);
  }
  return found;
}

export async function requireJob(session: Session, key: JobKey, lock = false): Promise<JobRow> {
  const [row] = (await findJobs(session, [key], lock)).values();
  if (row?.definition) return row;
  const where = key.group === DEFAULT_GROUP ? "in the default group" : `in the group "${key.group}"`;
  throw new CarillonError("not-found", `there is no job "${key.name}" ${where}`);
}

export function requireDefinition(row: Pick<JobRow, "job_group" | "name" | "definition">): StoredJob {
  const definition = definitionOf(row);
  if (definition) return definition;
  throw new CarillonError(
    "conflict",
    `the stored definition of ${jobLabel(keyOf(row))} is unreadable; put the job again`,
  );
}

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
      WHERE job_id ${session.dialect.among("bigint", some)} ${lock ? forUpdate : empty}`);
    for (const row of rows) if (!byJob.get(row.job_id)?.push(row)) byJob.set(row.job_id, [row]);
  }
  return byJob;
}

/**
 * A `delay` trigger lacks a next time while its run is open, and also once past its end, or if it was broken when
 * its run ended. These are the ones with no open run.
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

export function calendarNames(triggers: Trigger[]): string[] {
  return [...new Set(triggers.flatMap((trigger) => trigger.exclude ?? []).filter((each) => typeof each === "string"))];
}

/** A damaged calendar is left out, so that only the triggers which name it fail. */
export async function readCalendars(session: Session, names: string[]): Promise<Map<string, Calendar>> {
  const rows = await session.allAmong<{ name: string; definition: string }>(
    "name",
    names,
    (among) => sql`SELECT name, definition FROM {calendars} WHERE name ${among}`,
  );
  const found = new Map<string, Calendar>();
  for (const { name, definition } of rows) {
    const calendar = parseStored(definition);
    if (calendar) found.set(name, calendar as Calendar);
  }
  return found;
}

export async function readPausedGroups(session: Session): Promise<Set<string>> {
  const rows = await session.all<{ job_group: string }>(sql`SELECT job_group FROM {paused_groups}`);
  return new Set(rows.map((row) => row.job_group));
}

export function contextOf(row: Pick<TriggerRow, "anchor" | "restart">, calendars: Calendars): ScheduleContext {
  return { anchor: row.anchor, restart: row.restart ? (JSON.parse(row.restart) as Restart) : undefined, calendars };
}

/** How long after each instant this job's trigger fires. */
export function jitterOf(key: JobKey, { jitter }: Trigger): number {
  return jitter ? Math.floor((hashText(`jitter\n${keyText(key)}`) / 2 ** 32) * parseDuration(jitter)) : 0;
}

/** The jobs that a `dependsOn` trigger names. */
export function upstreamsOf(group: string, trigger: Trigger): JobKey[] {
  return (trigger.dependsOn ?? []).map((each) => (typeof each === "string" ? { group, name: each } : each));
}
