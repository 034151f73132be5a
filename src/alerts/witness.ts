/** The part of alerts that is on the firing path. The success of a healthy job costs two comparisons and no write. */
import { LRUCache } from "lru-cache";
import { cut } from "../runtime/cut.js";
import { type AlertKind, RUN_ALERT_KINDS } from "../model/alert.js";
import { fireOfRun, shardOf } from "../model/ids.js";
import { isFailure, type MissCause } from "../model/run.js";
import { parseDuration } from "../time/duration.js";
import type { CachedJob, OpenRun } from "../scheduler/firing/cache.js";
import { readOpenAlerts } from "../store/alerts/alerts.js";
import type { Session } from "../store/session.js";
import type { FinishedRunRow } from "../store/tables.js";
import { aboutRun, jobIdsAmong, type Note, readNotes, subjectOf, writeNotes } from "./notes.js";
import { slackOf } from "./watches.js";

const MESSAGE_LENGTH = 300;
/** Past this many notes in a batch, a repeat of a job's last failure goes uncounted, so that folding keeps up. */
const FLOOD = 100;
/** One-off work may have failed on another node, so its successes are noted now and then whatever this one knows. */
const ONE_OFF_SUCCESS_EVERY = 10_000;

/** Instants missed through a pause or an edit were missed on purpose. */
const MISSED_BECAUSE: Partial<Record<MissCause, string>> = {
  downtime: "no scheduler was firing",
  "long-run": "an earlier run was still going",
  "no-executor": "no executor had the task",
  backlog: "fires came faster than they could start",
};

const taskKey = ({ row }: OpenRun): string => `${row.job_group}\n${row.task}`;

/** It lives for one term, so it may change before a commit: if that fails, it is thrown away with the cache. */
export class Witness {
  /** The jobs whose next success is news, each with its last trouble if this term saw it. */
  private readonly ailing = new Map<number, { kind: AlertKind; runId: string } | undefined>();
  /** Until when successes need no note. */
  private readonly quietTasks = new LRUCache<string, number>({ max: 1000 });
  private readonly notes = new Map<string, Note>();

  /** Learns which jobs were ailing under the shards' last owners. */
  async adopt(db: Session, owned: ReadonlyMap<number, unknown>): Promise<void> {
    // Notes first: one that is folded between the two readings is then seen twice, rather than never.
    const notes = await readNotes(db);
    const open = await readOpenAlerts(db, RUN_ALERT_KINDS);
    const subjects = [...notes.filter((note) => note.type === "trouble"), ...open].map((each) => each.subject);
    this.ailing.clear();
    for (const id of jobIdsAmong(subjects)) if (owned.has(shardOf(id))) this.ailing.set(id, undefined);
  }

  /** The notes to commit with these runs. */
  observe(runs: OpenRun[], now: number): Note[] {
    for (const run of runs) {
      const { row, detail } = run;
      const why = detail?.cause && run.firedBy && !detail.part?.index && MISSED_BECAUSE[detail.cause];
      if (why) {
        const count = (detail.missed ?? 0) + 1;
        this.trouble(run, "misfired", now, `${count} ${count === 1 ? "fire" : "fires"} not on time, as ${why}`);
      }
      if (!run.finished) continue;
      if (row.state === "succeeded") {
        if (run.job ? this.isJobNews(run, run.job) : this.isTaskNews(run, now)) this.success(run);
      } else if (isFailure(row.state)) {
        this.trouble(run, row.state as AlertKind, row.finished_at, detail?.error?.message || "It gave no reason");
      }
    }
    const notes = [...this.notes.values()];
    this.notes.clear();
    return notes;
  }

  private isJobNews({ row }: OpenRun, job: CachedJob): boolean {
    const { id, policy } = job;
    let news = false;
    if (this.ailing.size > 0 && this.ailing.has(id)) {
      const last = this.ailing.get(id);
      // One part of a broadcast does not make up for another.
      if (last && last.kind !== "misfired" && last.runId !== row.id && fireOfRun(last.runId) === fireOfRun(row.id))
        return false;
      news = this.ailing.delete(id);
    }
    if (!policy?.succeedWithin || row.finished_at < (job.quietUntil ?? 0)) return news;
    job.quietUntil = row.finished_at + slackOf(parseDuration(policy.succeedWithin));
    return true;
  }

  private isTaskNews(run: OpenRun, now: number): boolean {
    const key = taskKey(run);
    if (now < (this.quietTasks.get(key) ?? 0)) return false;
    this.quietTasks.set(key, now + ONE_OFF_SUCCESS_EVERY);
    return true;
  }

  /** A batch keeps one note of each sort about a subject, in the place of the last. */
  private add(key: string, note: Note): void {
    this.notes.delete(key);
    this.notes.set(key, note);
  }

  private success({ row }: OpenRun): void {
    const subject = subjectOf(row);
    this.add(subject, { type: "success", subject, at: row.finished_at });
  }

  private trouble(run: OpenRun, kind: AlertKind, at: number, message: string): void {
    const { job, row } = run;
    if (job) {
      const repeat = kind !== "misfired" && this.ailing.get(job.id)?.kind === kind;
      this.ailing.set(job.id, { kind, runId: row.id });
      if (repeat && this.notes.size >= FLOOD) return;
    } else {
      this.quietTasks.delete(taskKey(run));
    }
    const about = aboutRun(row);
    const key = `${about.subject} ${kind}`;
    const earlier = this.notes.get(key);
    const count = 1 + (earlier?.type === "trouble" ? earlier.count : 0);
    this.add(key, { type: "trouble", ...about, kind, at, count, message: cut(message, MESSAGE_LENGTH), runId: row.id });
  }
}

/** For runs that were recorded as lost, and whose results have turned up. */
export function noteLateResults(tx: Session, rows: FinishedRunRow[]): Promise<void> {
  return writeNotes(
    tx,
    rows
      .filter((row) => row.state === "succeeded")
      .map((row) => ({ type: "success", subject: subjectOf(row), at: row.finished_at, lateRun: row.id })),
  );
}
