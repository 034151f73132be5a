/** `succeedWithin`. Each job's deadline is a row of its own, pushed on by successes, so history is never consulted. */
import sql from "sql-template-tag";
import { isoTime } from "../model/run.js";
import { definitionOf } from "../store/jobs/definitions.js";
import { EVERY_GROUP, readPausedGroups } from "../store/jobs/paused-groups.js";
import { readTriggers } from "../store/jobs/triggers.js";
import type { Session } from "../store/session.js";
import { alertWatches, type JobRow, type WatchRow } from "../store/tables.js";
import { parseDuration } from "../time/duration.js";
import type { ProblemNote } from "./notes.js";

/** After a success has been noted, others go unnoted for this long. A deadline is later by as much, so never early. */
export function slackOf(allowed: number): number {
  return Math.min(Math.ceil(allowed / 20), 60_000);
}

export interface Standing {
  row: JobRow;
  paused: boolean;
  succeedWithin: string | undefined;
}

/** Deleted jobs are left out. A job whose triggers are all paused counts as paused. */
export async function readStandings(tx: Session, ids: number[]): Promise<Map<number, Standing>> {
  if (ids.length === 0) return new Map();
  const rows = await tx.allAmong<JobRow>(
    "bigint",
    ids,
    (among) => sql`SELECT * FROM {jobs} WHERE id ${among} AND definition IS NOT NULL`,
  );
  const triggers = await readTriggers(tx, ids);
  const groups = await readPausedGroups(tx);
  return new Map(
    rows.map((row) => {
      const idle = triggers.get(row.id)?.every((trigger) => trigger.paused) ?? false;
      const paused = idle || Boolean(row.paused) || groups.has(row.job_group) || groups.has(EVERY_GROUP);
      return [row.id, { row, paused, succeedWithin: definitionOf(row)?.succeedWithin }];
    }),
  );
}

/** The watches of some jobs, changed in memory and saved at once. */
export class Watches {
  private readonly changed = new Set<number>();

  private constructor(private readonly rows: Map<number, WatchRow>) {}

  static async read(tx: Session, ids: number[]): Promise<Watches> {
    const rows = await tx.allAmong<WatchRow>(
      "bigint",
      ids,
      (among) => sql`SELECT * FROM {alert_watches} WHERE job_id ${among}`,
    );
    return new Watches(new Map(rows.map((row) => [row.job_id, row])));
  }

  /** Counts from `at` if the job is new to being watched, or allowed another time. Returns false if nothing changes. */
  follow(id: number, job: Standing | undefined, at: number): boolean {
    const allowed = job?.succeedWithin && !job.paused ? parseDuration(job.succeedWithin) : undefined;
    if (allowed === this.rows.get(id)?.allowed) return false;
    if (allowed === undefined) this.rows.delete(id);
    else this.countFrom(id, allowed, at);
    this.changed.add(id);
    return true;
  }

  /** Returns true if the success has moved a deadline. */
  succeed(id: number, at: number): boolean {
    const row = this.rows.get(id);
    if (!row || at <= row.since_at) return false;
    this.countFrom(id, row.allowed, at);
    return true;
  }

  /** The alert to raise, if the job's deadline has passed. */
  expire(id: number, job: Standing | undefined, now: number): ProblemNote | undefined {
    this.follow(id, job, now);
    const watch = this.rows.get(id);
    if (!job || !watch?.due_at || watch.due_at > now) return undefined;
    watch.due_at = null;
    this.changed.add(id);
    const { job_group: group, name, pool, task } = job.row;
    const message = `No success within ${job.succeedWithin}, counted from ${isoTime(watch.since_at)}`;
    const about = { subject: String(id), group, job: name, pool, task };
    return { type: "trouble", kind: "overdue", ...about, at: now, count: 0, message, runId: null };
  }

  async save(tx: Session): Promise<void> {
    const ids = [...this.changed];
    await tx.delete(
      alertWatches,
      ids.filter((id) => !this.rows.has(id)),
    );
    await tx.insert(
      alertWatches,
      ids.flatMap((id) => this.rows.get(id) ?? []),
      { replace: ["allowed", "since_at", "due_at"] },
    );
  }

  private countFrom(id: number, allowed: number, at: number): void {
    this.rows.set(id, { job_id: id, allowed, since_at: at, due_at: at + allowed + slackOf(allowed) });
    this.changed.add(id);
  }
}
