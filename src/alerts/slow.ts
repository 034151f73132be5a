/** Runs that take far longer than usual. What is usual is looked up only for a run that has lasted a minute. */
import sql from "sql-template-tag";
import { runIdRange, SHARDS } from "../model/ids.js";
import { MINUTE } from "../time/civil.js";
import type { Session } from "../store/session.js";
import type { FinishedRunRow } from "../store/tables.js";
import { aboutRun, type Note, type RunNames, type Subject, subjectOf } from "./notes.js";

const RUNS_READ = 50;
const FEWEST_SUCCESSES = 3;
const LOOKUPS_PER_PASS = 200;
const REMEMBER_FOR = 10 * MINUTE;

type Past = RunNames & Pick<FinishedRunRow, "state" | "started_at" | "finished_at">;

interface Usual {
  median: number;
  limit: number;
  readAt: number;
}

/** The second longest keeps a job with both short and long runs quiet, without one freak run raising the limit. */
function usualOf(runs: Past[], readAt: number): Usual {
  const sorted = runs.map((run) => run.finished_at - run.started_at!).sort((a, b) => a - b);
  if (sorted.length < FEWEST_SUCCESSES) return { median: 0, limit: Infinity, readAt };
  const median = sorted[sorted.length >> 1]!;
  return { median, limit: Math.max(3 * median, median + MINUTE, 1.5 * sorted.at(-2)!), readAt };
}

async function readSuccesses(db: Session, jobId: number): Promise<Past[]> {
  const [low, high] = runIdRange(jobId);
  const rows = await db.all<Past>(sql`SELECT id, job_group, job_name, pool, task, state, started_at, finished_at
    FROM {runs} WHERE id > ${low} AND id < ${high} ORDER BY id DESC LIMIT ${RUNS_READ}`);
  return rows.filter((row) => row.state === "succeeded" && row.started_at !== null);
}

/** One-off work is filed by shard, all tasks together. */
async function readOneOffs(db: Session): Promise<Map<Subject, Past[]>> {
  const bySubject = new Map<Subject, Past[]>();
  for (let shard = 0; shard < SHARDS; shard++) {
    for (const run of await readSuccesses(db, shard)) {
      const subject = subjectOf(run);
      if (!bySubject.get(subject)?.push(run)) bySubject.set(subject, [run]);
    }
  }
  return bySubject;
}

function inWords(milliseconds: number): string {
  if (milliseconds < 1000) return `${milliseconds} ms`;
  return milliseconds < 2 * MINUTE
    ? `${Math.round(milliseconds / 1000)} s`
    : `${Math.round(milliseconds / MINUTE)} min`;
}

export class SlowRuns {
  /** Only for subjects that have a long run now. */
  private usual = new Map<Subject, Usual>();

  /** The notes that bring the alerts in line with what is running. */
  async check(db: Session, now: number): Promise<Note[]> {
    const running = await db.all<
      RunNames & { started_at: number }
    >(sql`SELECT id, job_group, job_name, pool, task, started_at
      FROM {open_runs} WHERE wake_at = 0 AND state = 'running' AND started_at < ${now - MINUTE} ORDER BY started_at DESC`);
    const alerts = await db.all<{ subject: Subject; run_id: string }>(
      sql`SELECT subject, run_id FROM {alerts} WHERE kind = 'slow' AND recovered_at IS NULL`,
    );
    const open = new Map(alerts.map((alert) => [alert.subject, alert.run_id]));
    const ids = new Set(running.map((run) => run.id));
    const notes: Note[] = [];
    for (const [subject, id] of open) if (!ids.has(id)) notes.push({ type: "cleared", kind: "slow", subject, at: now });

    const oldest = new Map(running.map((run) => [subjectOf(run), run]));
    this.usual = new Map(
      [...this.usual].filter(([subject, { readAt }]) => oldest.has(subject) && now < readAt + REMEMBER_FOR),
    );
    let oneOffs: Map<Subject, Past[]> | undefined;
    let lookups = 0;
    for (const [subject, run] of oldest) {
      if (ids.has(open.get(subject)!)) continue;
      if (!this.usual.has(subject)) {
        if (++lookups > LOOKUPS_PER_PASS) continue;
        const past =
          run.job_name === null
            ? (oneOffs ??= await readOneOffs(db)).get(subject)
            : await readSuccesses(db, Number(subject));
        this.usual.set(subject, usualOf(past ?? [], now));
      }
      const { median, limit } = this.usual.get(subject)!;
      if (now - run.started_at <= limit) continue;
      const message = `Still running after ${inWords(now - run.started_at)}; it usually takes ${inWords(median)}`;
      notes.push({ type: "trouble", kind: "slow", ...aboutRun(run), at: now, count: 1, message, runId: run.id });
    }
    return notes;
  }
}
