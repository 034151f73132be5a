/** `succeedWithin`. A job's deadline is stored as a watch, which each success moves on, so history is never read. */
import { isoTime } from "../model/run.js";
import { deleteWatches, readWatches, saveWatches } from "../store/alerts/watches.js";
import { definitionOf } from "../store/jobs/definitions.js";
import { EVERY_GROUP, readPausedGroups } from "../store/jobs/paused-groups.js";
import { readLiveJobs } from "../store/jobs/rows.js";
import { readTriggers } from "../store/jobs/triggers.js";
import type { Session } from "../store/session.js";
import type { JobRow, WatchRow } from "../store/tables.js";
import { parseDuration } from "../time/duration.js";
import type { ProblemNote } from "./notes.js";

/**
 * After a job's success has been noted, its next ones are not for this long, which saves a write for each run. Its
 * deadline is later by as much, so that the alert is never early.
 */
export function slackOf(allowed: number): number {
  return Math.min(Math.ceil(allowed / 20), 60_000);
}

export interface JobStatus {
  row: JobRow;
  paused: boolean;
  succeedWithin: string | undefined;
}

/** Deleted jobs are left out. A job whose triggers are all paused counts as paused. */
export async function readJobStatuses(tx: Session, ids: number[]): Promise<Map<number, JobStatus>> {
  if (ids.length === 0) return new Map();
  const rows = await readLiveJobs(tx, ids);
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
    const rows = await readWatches(tx, ids);
    return new Watches(new Map(rows.map((row) => [row.job_id, row])));
  }

  /** Matches the watch to the job. A new or changed `succeedWithin` counts from `at`. Returns false if nothing changes. */
  update(id: number, job: JobStatus | undefined, at: number): boolean {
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
  expire(id: number, job: JobStatus | undefined, now: number): ProblemNote | undefined {
    this.update(id, job, now);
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
    await deleteWatches(
      tx,
      ids.filter((id) => !this.rows.has(id)),
    );
    await saveWatches(
      tx,
      ids.flatMap((id) => this.rows.get(id) ?? []),
    );
  }

  private countFrom(id: number, allowed: number, at: number): void {
    this.rows.set(id, { job_id: id, allowed, since_at: at, due_at: at + allowed + slackOf(allowed) });
    this.changed.add(id);
  }
}
