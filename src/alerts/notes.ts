/**
 * Whatever alerts must know is appended as a note, in the transaction that made it true. One node later folds the
 * notes into alerts and deletes them. So nothing is lost to a crash, and no writer ever waits for an alert's row.
 */
import { createHash } from "node:crypto";
import sql from "sql-template-tag";
import type { AlertKind } from "../model/alert.js";
import { jobIdOfRun } from "../model/ids.js";
import { type Session, slices } from "../store/session.js";
import { alertNotes, type OpenRunRow } from "../store/tables.js";

/** What an alert is about: a job's id, or a hash of the group and task of one-off work. */
export type Subject = string;

export interface About {
  subject: Subject;
  group: string;
  job: string | null;
  pool: string;
  task: string;
}

export interface Trouble extends About {
  type: "trouble";
  kind: AlertKind;
  at: number;
  /** Zero where the note only says that a condition holds. */
  count: number;
  message: string;
  runId: string | null;
}

export type Note =
  | Trouble
  /** With `lateRun`, it is the true result of that run, which had been given up as lost. */
  | { type: "success"; subject: Subject; at: number; lateRun?: string }
  | { type: "cleared"; subject: Subject; at: number; kind: AlertKind }
  /** The job has been deleted, paused or resumed, or changed while it had or got a `succeedWithin`. */
  | { type: "edited"; subject: Subject; at: number };

export type RunNames = Pick<OpenRunRow, "id" | "job_group" | "job_name" | "pool" | "task">;

const NOTES_PER_ROW = 1000;
const ROWS_PER_TAKE = 500;

export function subjectOf({ id, job_group: group, job_name: job, task }: RunNames): Subject {
  if (job !== null) return String(jobIdOfRun(id));
  return `t${createHash("sha256").update(`${group}\n${task}`).digest("hex").slice(0, 32)}`;
}

export function jobIdsAmong(subjects: Iterable<Subject>): number[] {
  return [...subjects].map(Number).filter((id) => !Number.isNaN(id));
}

export function aboutRun(row: RunNames): About {
  return { subject: subjectOf(row), group: row.job_group, job: row.job_name, pool: row.pool, task: row.task };
}

export function writeNotes(session: Session, notes: Note[]): Promise<void> {
  const rows = [...slices(notes, NOTES_PER_ROW)].map((some) => ({ total: some.length, body: JSON.stringify(some) }));
  return session.insert(alertNotes, rows);
}

export function noteEdits(tx: Session, jobIds: number[], at: number): Promise<void> {
  return writeNotes(
    tx,
    jobIds.map((id) => ({ type: "edited", subject: String(id), at })),
  );
}

/** A damaged row must not hold up those behind it. */
export function parseNotes({ body }: { body: string }): Note[] {
  try {
    return (JSON.parse(body) as Note[]).filter((note) => typeof note.subject === "string" && Number.isInteger(note.at));
  } catch {
    return [];
  }
}

/** Removes and returns the oldest notes, few enough to keep the transaction short. */
export async function takeNotes(tx: Session): Promise<{ notes: Note[]; more: boolean }> {
  const waiting = await tx.all<{ id: number; total: number }>(
    sql`SELECT id, total FROM {alert_notes} ORDER BY id LIMIT ${ROWS_PER_TAKE}`,
  );
  const ids: number[] = [];
  let taken = 0;
  for (const { id, total } of waiting) {
    if (taken >= NOTES_PER_ROW) break;
    ids.push(id);
    taken += total;
  }
  const rows = await tx.allAmong<{ body: string }>(
    "bigint",
    ids,
    (among) => sql`SELECT body FROM {alert_notes} WHERE id ${among} ORDER BY id`,
  );
  await tx.delete(alertNotes, ids);
  return { notes: rows.flatMap(parseNotes), more: ids.length < waiting.length || ids.length === ROWS_PER_TAKE };
}
