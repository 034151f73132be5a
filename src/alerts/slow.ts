/** Runs that take far longer than usual. What is usual is looked up only for a run that has lasted a minute. */
import { SHARDS } from "../model/ids.js";
import { readOpenAlerts } from "../store/alerts/alerts.js";
import { readLatestRunTimes, readRunningSince, type RunTimes } from "../store/alerts/subjects.js";
import type { Session } from "../store/session.js";
import { MINUTE } from "../time/civil.js";
import { aboutRun, type Note, type Subject, subjectOf } from "./notes.js";

const RUNS_READ = 50;
const FEWEST_SUCCESSES = 3;
const LOOKUPS_PER_PASS = 200;
const REMEMBER_FOR = 10 * MINUTE;

interface Usual {
  median: number;
  limit: number;
  readAt: number;
}

/**
 * The limit is above the second longest run, so that a job with both short and long runs raises no alert. Going by the
 * longest would let one freak run raise the limit.
 */
function usualOf(runs: RunTimes[], readAt: number): Usual {
  const sorted = runs.map((run) => run.finished_at - run.started_at!).sort((a, b) => a - b);
  if (sorted.length < FEWEST_SUCCESSES) return { median: 0, limit: Infinity, readAt };
  const median = sorted[sorted.length >> 1]!;
  return { median, limit: Math.max(3 * median, median + MINUTE, 1.5 * sorted.at(-2)!), readAt };
}

async function readSuccesses(db: Session, jobId: number): Promise<RunTimes[]> {
  const rows = await readLatestRunTimes(db, jobId, RUNS_READ);
  return rows.filter((row) => row.state === "succeeded" && row.started_at !== null);
}

/** History holds one-off runs by shard and not by task, so the latest of every shard are read. */
async function readOneOffs(db: Session): Promise<Map<Subject, RunTimes[]>> {
  const bySubject = new Map<Subject, RunTimes[]>();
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
    const running = await readRunningSince(db, now - MINUTE);
    const alerts = await readOpenAlerts(db, ["slow"]);
    const open = new Map(alerts.map((alert) => [alert.subject, alert.run_id!]));
    const ids = new Set(running.map((run) => run.id));
    const notes: Note[] = [];
    for (const [subject, id] of open) if (!ids.has(id)) notes.push({ type: "cleared", kind: "slow", subject, at: now });

    const oldest = new Map(running.map((run) => [subjectOf(run), run]));
    this.usual = new Map(
      [...this.usual].filter(([subject, { readAt }]) => oldest.has(subject) && now < readAt + REMEMBER_FOR),
    );
    let oneOffs: Map<Subject, RunTimes[]> | undefined;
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
