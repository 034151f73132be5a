/** Turns notes and passing time into alerts, and their news into messages, all in one transaction. */
import sql from "sql-template-tag";
import { ALERT_KINDS, RUN_ALERT_KINDS } from "../model/alert.js";
import type { Session } from "../store/session.js";
import { Book } from "./book.js";
import { jobIdsAmong, type Note, type Subject, takeNotes } from "./notes.js";
import { gather, lockAlerts } from "./outbox.js";
import { readStandings, type Standing, Watches } from "./watches.js";

const DUE_PER_FOLD = 1000;

function apply(note: Note, book: Book, watches: Watches, jobs: Map<number, Standing>): void {
  const { subject, at } = note;
  const id = Number(subject);
  const job = jobs.get(id);
  switch (note.type) {
    case "trouble":
      // A run can end after its job is deleted.
      if (note.job === null || job) book.raise(note);
      return;
    case "cleared":
      return book.recover(subject, [note.kind], at);
    case "success":
      book.recover(subject, RUN_ALERT_KINDS, at, note.lateRun);
      if (watches.succeed(id, at)) book.recover(subject, ["overdue"], at);
      return;
    case "edited":
      if (watches.follow(id, job, at)) book.withdraw(subject, ["overdue"]);
      if (!job || job.paused) book.withdraw(subject, job ? ["no-executor"] : ALERT_KINDS);
  }
}

async function readDue(tx: Session, now: number): Promise<{ closing: Subject[]; expiring: number[] }> {
  const due = sql`WHERE due_at <= ${now} ORDER BY due_at LIMIT ${DUE_PER_FOLD}`;
  const alerts = await tx.all<{ subject: Subject }>(sql`SELECT subject FROM {alerts} ${due}`);
  const watches = await tx.all<{ job_id: number }>(sql`SELECT job_id FROM {alert_watches} ${due}`);
  return { closing: alerts.map((row) => row.subject), expiring: watches.map((row) => row.job_id) };
}

/** Returns true if there may be more to fold at once. */
export async function fold(tx: Session, now: number): Promise<boolean> {
  await lockAlerts(tx);
  const { notes, more } = await takeNotes(tx);
  // Deadlines wait for the last note, which may be the success that meets one.
  const { closing, expiring } = more ? { closing: [], expiring: [] } : await readDue(tx, now);

  const idsOf = (...types: Note["type"][]): number[] => [
    ...new Set([
      ...jobIdsAmong(notes.filter(({ type }) => types.includes(type)).map((note) => note.subject)),
      ...expiring,
    ]),
  ];
  const book = await Book.read(tx, [...notes.map((note) => note.subject), ...closing, ...expiring.map(String)]);
  const watches = await Watches.read(tx, idsOf("success", "edited"));
  const jobs = await readStandings(tx, idsOf("trouble", "edited"));

  for (const note of notes) apply(note, book, watches, jobs);
  for (const subject of closing) book.closeDue(subject, now);
  for (const id of expiring) {
    const overdue = watches.expire(id, jobs.get(id), now);
    if (overdue) book.raise(overdue);
  }

  await book.save(tx);
  await watches.save(tx);
  await gather(tx, book.news, now);
  return more || closing.length === DUE_PER_FOLD || expiring.length === DUE_PER_FOLD;
}
