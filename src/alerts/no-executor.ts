/** Alerts for work that is due and has no executor. Only the owner of its shard can see such work. */
import { describeLackOfExecutor, type Placement } from "../model/placement.js";
import { readNoExecutorAlerts } from "../store/alerts/alerts.js";
import { definitionOf } from "../store/jobs/definitions.js";
import { readLiveJobs } from "../store/jobs/rows.js";
import { readRuns } from "../store/runs/by-id.js";
import { parseDetail } from "../store/runs/record.js";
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
  placement: Placement | undefined;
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
    for (const { jobId, placement, ...work } of waiting) {
      const key = jobId ?? `${work.group}\n${work.task}`;
      if (next.has(key)) continue;
      const at = this.reportAt.get(key) ?? now + GRACE;
      next.set(key, at > now ? at : now + RENEW_EVERY);
      if (at > now) continue;
      const subject = jobId === undefined ? oneOffSubject(work.group, work.task) : String(jobId);
      const message = describeLackOfExecutor(work.pool, work.task, placement);
      notes.push({ type: "trouble", kind: "no-executor", subject, ...work, at: now, count: 0, message });
    }
    await writeNotes(db, notes);
    this.reportAt = next;
  }
}

export type ExecutorTest = (pool: string, task: string, placement: Placement) => boolean;

/** The notes that clear the alerts whose work now has an executor. */
export async function noteExecutorsFound(db: Session, hasExecutor: ExecutorTest, at: number): Promise<Note[]> {
  // Placements are read only for the alerts that may be over, as a pool that is down can have very many.
  const served = (await readNoExecutorAlerts(db)).filter(({ pool, task }) => hasExecutor(pool, task, {}));
  const jobs = await readLiveJobs(
    db,
    served.flatMap((alert) => alert.job_id ?? []),
  );
  const oneOffs = await readRuns(
    db,
    served.flatMap((alert) => (alert.job_id === null ? (alert.run_id ?? []) : [])),
  );
  const placements = new Map<number | string | null, Placement | undefined>([
    ...jobs.map((job) => [job.id, definitionOf(job)] as const),
    ...oneOffs.map((run) => [run.id, run.state === "pending" ? parseDetail(run.detail).policy : undefined] as const),
  ]);
  return served
    .filter((alert) => hasExecutor(alert.pool, alert.task, placements.get(alert.job_id ?? alert.run_id) ?? {}))
    .map(({ subject }) => ({ type: "cleared", kind: "no-executor", subject, at }));
}
