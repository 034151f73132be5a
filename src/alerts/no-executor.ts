/** Alerts for work that is due and has no executor. Only the owner of its shard can see such work. */
import { readNoExecutorAlerts } from "../store/alerts/alerts.js";
import type { Session } from "../store/session.js";
import { RENEW_EVERY } from "./lifecycle.js";
import { type Note, oneOffSubject, writeNotes } from "./notes.js";

export interface WaitingWork {
  /** Undefined for one-off work. */
  jobId?: number | undefined;
  group: string;
  job: string | null;
  pool: string;
  task: string;
  /** Null for a fire that has not become a run yet. */
  runId: string | null;
}

/** Long enough for a pool to restart. */
const GRACE = 30_000;

export class NoExecutorReporter {
  /** When each job, or task of one-off work, is next to be reported. */
  private reportAt = new Map<number | string, number>();

  async report(db: Session, waiting: Iterable<WaitingWork>, now: number): Promise<void> {
    const next = new Map<number | string, number>();
    const notes: Note[] = [];
    for (const { jobId, ...work } of waiting) {
      const key = jobId ?? `${work.group}\n${work.task}`;
      if (next.has(key)) continue;
      const at = this.reportAt.get(key) ?? now + GRACE;
      next.set(key, at > now ? at : now + RENEW_EVERY);
      if (at > now) continue;
      const subject = jobId === undefined ? oneOffSubject(work.group, work.task) : String(jobId);
      const message = `No executor in the pool "${work.pool}" has the task "${work.task}"`;
      notes.push({ type: "trouble", kind: "no-executor", subject, ...work, at: now, count: 0, message });
    }
    await writeNotes(db, notes);
    this.reportAt = next;
  }
}

/** The notes that clear the alerts whose pool and task now have an executor. */
export async function noteExecutorsFound(
  db: Session,
  hasExecutor: (pool: string, task: string) => boolean,
  at: number,
): Promise<Note[]> {
  return (await readNoExecutorAlerts(db))
    .filter(({ pool, task }) => hasExecutor(pool, task))
    .map(({ subject }) => ({ type: "cleared", kind: "no-executor", subject, at }));
}
