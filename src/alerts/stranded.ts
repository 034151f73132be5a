/** Work that is due and has no executor. Only its shard's owner can see it, in the due queue. */
import sql from "sql-template-tag";
import { type Due, OpenRun } from "../scheduler/firing/cache.js";
import type { Session } from "../store/session.js";
import { RENEW_EVERY } from "./book.js";
import { type About, aboutRun, type Note, type Subject, writeNotes } from "./notes.js";

/** Long enough for a pool to restart. */
const GRACE = 30_000;

function aboutItem(item: Due): About {
  if (!item.job) return aboutRun((item as OpenRun).row);
  const { id, group, name, pool, task } = item.job;
  return { subject: String(id), group, job: name, pool, task };
}

export class Stranded {
  /** When each job, or task of one-off work, is next to be reported. */
  private reportAt = new Map<number | string, number>();

  async report(db: Session, waiting: Due[], now: number): Promise<void> {
    const next = new Map<number | string, number>();
    const notes: Note[] = [];
    for (const item of waiting) {
      const row = item instanceof OpenRun ? item.row : undefined;
      const key = item.job?.id ?? `${row!.job_group}\n${row!.task}`;
      if (next.has(key)) continue;
      const at = this.reportAt.get(key) ?? now + GRACE;
      next.set(key, at > now ? at : now + RENEW_EVERY);
      if (at > now) continue;
      const about = aboutItem(item);
      const message = `No executor in the pool "${about.pool}" has the task "${about.task}"`;
      notes.push({
        type: "trouble",
        kind: "no-executor",
        ...about,
        at: now,
        count: 0,
        message,
        runId: row?.id ?? null,
      });
    }
    await writeNotes(db, notes);
    this.reportAt = next;
  }
}

/** Goes by a job's present pool and task, as the cure may have been to correct them. */
export async function findServed(
  db: Session,
  serves: (pool: string, task: string) => boolean,
  at: number,
): Promise<Note[]> {
  const rows = await db.all<{ subject: Subject; pool: string; task: string }>(sql`
    SELECT a.subject, COALESCE(j.pool, a.pool) AS pool, COALESCE(j.task, a.task) AS task
    FROM {alerts} a LEFT JOIN {jobs} j ON j.id = a.job_id WHERE a.kind = 'no-executor' AND a.recovered_at IS NULL`);
  return rows
    .filter(({ pool, task }) => serves(pool, task))
    .map(({ subject }) => ({ type: "cleared", kind: "no-executor", subject, at }));
}
