/**
 * Whatever alerts must know is appended as a note, in the transaction that made it true. One node later folds the
 * notes into alerts and deletes them. So nothing is lost to a crash, and no writer ever waits for an alert's row.
 */
import { createHash } from "node:crypto";
import sql from "sql-template-tag";
import { z } from "zod";
import { ALERT_KINDS } from "../model/alert.js";
import { jobIdOfRun } from "../model/ids.js";
import { type Session, slices } from "../store/session.js";
import { alertNotes, type OpenRunRow } from "../store/tables.js";

/** What an alert is about: a job's id, or a hash of the group and task of one-off work. */
export type Subject = string;

const common = { subject: z.string().regex(/^(\d+|t[0-9a-f]{32})$/), at: z.int() };

const troubleSchema = z.object({
  type: z.literal("trouble"),
  ...common,
  kind: z.enum(ALERT_KINDS),
  group: z.string(),
  job: z.string().nullable(),
  pool: z.string(),
  task: z.string(),
  /** Zero where the note only says that a condition holds. */
  count: z.int(),
  message: z.string(),
  runId: z.string().nullable(),
});

const noteSchema = z.discriminatedUnion("type", [
  troubleSchema,
  // With `lateRun`, it is the true result of that run, which had been given up as lost.
  z.object({ type: z.literal("success"), ...common, lateRun: z.string().optional() }),
  z.object({ type: z.literal("cleared"), ...common, kind: z.enum(ALERT_KINDS) }),
  // The job has been deleted, paused or resumed, or changed while it had or got a `succeedWithin`.
  z.object({ type: z.literal("edited"), ...common }),
]);

export type Note = z.output<typeof noteSchema>;
export type Trouble = z.output<typeof troubleSchema>;
export type About = Pick<Trouble, "subject" | "group" | "job" | "pool" | "task">;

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

/** Undefined if the text is damaged, so that one bad row silences no other alert. */
export function readStored<T>(text: string): T | undefined {
  try {
    return JSON.parse(text) as T;
  } catch {
    return undefined;
  }
}

/** A note that could not be stored as an alert would hold up all those behind it. */
export function parseNotes({ body }: { body: string }): Note[] {
  return [readStored(body)].flat().flatMap((note) => noteSchema.safeParse(note).data ?? []);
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
