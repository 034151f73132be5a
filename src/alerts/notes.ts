/**
 * Whatever alerts must know is appended as a note, in the transaction that made it true. One node later applies the
 * notes to alerts and deletes them. So nothing is lost to a crash, and no writer ever waits for an alert's row.
 */
import { createHash } from "node:crypto";
import { z } from "zod";
import { ALERT_KINDS } from "../model/alert.js";
import { hostOfExecutor, jobIdOfRun } from "../model/ids.js";
import { insertNotes, readNoteLists, takeNoteLists } from "../store/alerts/notes.js";
import type { RunNames } from "../store/alerts/subjects.js";
import type { Session } from "../store/session.js";

/** What an alert is about: a job's id, or a hash of the group and task of one-off work. */
export type Subject = string;

const common = { subject: z.string().regex(/^(\d+|t[0-9a-f]{32})$/), at: z.int() };

/** Opens an alert, or repeats it. Notes that are already stored fix the spelling of `type`. */
const problemSchema = z.object({
  type: z.literal("trouble"),
  ...common,
  kind: z.enum(ALERT_KINDS),
  group: z.string(),
  job: z.string().nullable(),
  pool: z.string(),
  task: z.string(),
  host: z.string().optional(),
  /** Zero where the note only says that a condition holds. */
  count: z.int(),
  /** When the earliest of several happened. */
  firstAt: z.int().optional(),
  message: z.string(),
  runId: z.string().nullable(),
});

const noteSchema = z.discriminatedUnion("type", [
  problemSchema,
  // With `lateRun`, it is the true result of that run, which had been given up as lost.
  z.object({ type: z.literal("success"), ...common, lateRun: z.string().optional() }),
  z.object({ type: z.literal("cleared"), ...common, kind: z.enum(ALERT_KINDS) }),
  // The job has been deleted, paused or resumed, or changed while it had or got a `succeedWithin`.
  z.object({ type: z.literal("edited"), ...common }),
]);

export type Note = z.output<typeof noteSchema>;
export type ProblemNote = z.output<typeof problemSchema>;
export type About = Pick<ProblemNote, "subject" | "group" | "job" | "pool" | "task" | "host">;

export function oneOffSubject(group: string, task: string): Subject {
  return `t${createHash("sha256").update(`${group}\n${task}`).digest("hex").slice(0, 32)}`;
}

export function subjectOf({ id, job_group: group, job_name: job, task }: RunNames): Subject {
  return job === null ? oneOffSubject(group, task) : String(jobIdOfRun(id));
}

export const isOneOff = (subject: Subject): boolean => subject.startsWith("t");

export function jobIdsAmong(subjects: Iterable<Subject>): number[] {
  return [...subjects].map(Number).filter((id) => !Number.isNaN(id));
}

export function aboutRun(row: RunNames, host = hostOfExecutor(row.executor)): About {
  return { subject: subjectOf(row), group: row.job_group, job: row.job_name, pool: row.pool, task: row.task, host };
}

export function writeNotes(session: Session, notes: Note[]): Promise<void> {
  return insertNotes(session, notes);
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

/** Drops damaged notes: one that could not be stored as an alert would hold up all those behind it. */
function parseNotes(list: string): Note[] {
  return [readStored(list)].flat().flatMap((note) => noteSchema.safeParse(note).data ?? []);
}

/** All the notes that have not been applied yet. */
export async function readNotes(session: Session): Promise<Note[]> {
  return (await readNoteLists(session)).flatMap(parseNotes);
}

/** Removes and returns the oldest notes. */
export async function takeNotes(tx: Session): Promise<{ notes: Note[]; more: boolean }> {
  const { lists, more } = await takeNoteLists(tx);
  return { notes: lists.flatMap(parseNotes), more };
}
