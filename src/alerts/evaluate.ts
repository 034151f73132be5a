/** Turns notes and passing time into alerts, and their news into messages, all in one transaction. */
import { ALERT_KINDS, type AlertKind, RUN_ALERT_KINDS } from "../model/alert.js";
import { readDueSubjects } from "../store/alerts/alerts.js";
import { lockAlerts } from "../store/alerts/lock.js";
import { hasFailedOneOff } from "../store/alerts/subjects.js";
import { readOverdueJobs } from "../store/alerts/watches.js";
import type { Session } from "../store/session.js";
import { AlertSet } from "./lifecycle.js";
import { isOneOff, jobIdsAmong, type Note, takeNotes } from "./notes.js";
import { addToMessages } from "./outbox.js";
import { type JobStatus, readJobStatuses, Watches } from "./watches.js";

const DUE_PER_TRANSACTION = 1000;

function apply(note: Note, alerts: AlertSet, watches: Watches, jobs: Map<number, JobStatus>): void {
  const { subject, at } = note;
  const id = Number(subject);
  const job = jobs.get(id);
  switch (note.type) {
    case "trouble":
      // A run can end after its job is deleted.
      if (note.job === null || job) alerts.raise(note);
      return;
    case "cleared":
      return alerts.recover(subject, [note.kind], at);
    case "success":
      if (isOneOff(subject)) return;
      alerts.recover(subject, RUN_ALERT_KINDS, at, note.lateRun);
      if (watches.succeed(id, at)) alerts.recover(subject, ["overdue"], at);
      return;
    case "edited":
      if (watches.update(id, job, at)) alerts.withdraw(subject, ["overdue"]);
      if (!job || job.paused) alerts.withdraw(subject, job ? ["no-executor"] : ALERT_KINDS);
  }
}

/** One alert stands for all the failed one-off runs of a task, so a success ends it only if none of them is left. */
async function recoverOneOffs(tx: Session, notes: Note[], alerts: AlertSet): Promise<void> {
  const successes = notes.filter(({ type, subject }) => type === "success" && isOneOff(subject));
  for (const [subject, at] of new Map(successes.map((note) => [note.subject, note.at]))) {
    for (const alert of alerts.openedByRuns(subject)) {
      if (!(await hasFailedOneOff(tx, alert))) alerts.recover(subject, [alert.kind as AlertKind], at);
    }
  }
}

/** Returns true if there may be more to evaluate at once. */
export async function evaluateAlerts(tx: Session, now: number): Promise<boolean> {
  await lockAlerts(tx);
  const { notes, more } = await takeNotes(tx);
  // No deadline is looked at while notes remain, since one of them may be the success that meets it.
  const closing = more ? [] : await readDueSubjects(tx, now, DUE_PER_TRANSACTION);
  const expiring = more ? [] : await readOverdueJobs(tx, now, DUE_PER_TRANSACTION);

  const idsOf = (...types: Note["type"][]): number[] => [
    ...new Set([
      ...jobIdsAmong(notes.filter(({ type }) => types.includes(type)).map((note) => note.subject)),
      ...expiring,
    ]),
  ];
  const alerts = await AlertSet.read(tx, [...notes.map((note) => note.subject), ...closing, ...expiring.map(String)]);
  const watches = await Watches.read(tx, idsOf("success", "edited"));
  const jobs = await readJobStatuses(tx, idsOf("trouble", "edited"));

  for (const note of notes) apply(note, alerts, watches, jobs);
  await recoverOneOffs(tx, notes, alerts);
  for (const subject of closing) alerts.settleDue(subject, now);
  for (const id of expiring) {
    const overdue = watches.expire(id, jobs.get(id), now);
    if (overdue) alerts.raise(overdue);
  }

  await alerts.save(tx);
  await watches.save(tx);
  await addToMessages(tx, alerts.news, now);
  return more || closing.length === DUE_PER_TRANSACTION || expiring.length === DUE_PER_TRANSACTION;
}
