/** Turns saved runs into notes for alerts. It is on the firing path, so the success of a healthy job writes nothing. */
import { LRUCache } from "lru-cache";
import { type AlertKind, RUN_ALERT_KINDS } from "../model/alert.js";
import { fireOfRun, shardOf } from "../model/ids.js";
import { isFailure, type MissCause } from "../model/run.js";
import { isRetryByHand, type JobFacts, type RunRecord } from "../runs/lifecycle.js";
import type { EndedRun, RunObserver, SavedRuns } from "../runs/observer.js";
import { cut } from "../runtime/cut.js";
import { readOpenAlerts } from "../store/alerts/alerts.js";
import type { Session } from "../store/session.js";
import { parseDuration } from "../time/duration.js";
import { aboutRun, jobIdsAmong, type Note, type ProblemNote, readNotes, subjectOf, writeNotes } from "./notes.js";
import { slackOf } from "./watches.js";

const MESSAGE_LENGTH = 300;
/** Past this many notes in one commit, a repeat of a job's last failure goes uncounted, so that applying them keeps up. */
const MANY_NOTES = 100;

/** Instants missed through a pause or an edit were missed on purpose, and raise no alert. */
const MISSED_BECAUSE: Partial<Record<MissCause, string>> = {
  downtime: "no scheduler was firing",
  "long-run": "an earlier run was still going",
  "no-executor": "no executor had the task",
  backlog: "fires came faster than they could start",
};

/** A job's latest problem. Both fields are missing if an earlier owner of its shard saw it. */
interface Problem {
  kind?: AlertKind;
  runId?: string;
}

/** What the observer knows of the notes that have been committed. */
interface Memory {
  /** By id, the jobs whose next success must be noted, because it ends an alert. */
  problems: Map<number, Problem>;
  /** Until when the successes of a watched job need no note. Forgetting one only costs a note. */
  quietUntil: LRUCache<string, number>;
}

/** The notes of one transaction. What they change in the memory is kept apart until `commit`. */
class NoteList {
  /** One note of each sort about a subject, in the place of the last. */
  readonly notes = new Map<string, Note>();
  private readonly problems = new Map<number, Problem | undefined>();
  private readonly quietUntil = new Map<string, number>();

  constructor(
    private readonly memory: Memory,
    private readonly now: number,
  ) {}

  addMisfire(run: RunRecord): void {
    const { detail } = run;
    const why = detail?.cause && run.isNewFire && !detail.part?.index && MISSED_BECAUSE[detail.cause];
    if (!why) return;
    const count = (detail.missed ?? 0) + 1;
    this.addProblem(run, "misfired", this.now, `${count} ${count === 1 ? "fire" : "fires"} not on time, as ${why}`);
  }

  addEnding(run: EndedRun): void {
    const { row, detail, job } = run;
    if (isFailure(row.state)) {
      this.addProblem(run, row.state, row.finished_at, detail?.error?.message || "It gave no reason");
    } else if (row.state === "succeeded" && (job ? this.isJobNews(run, job) : isRetryByHand(run))) {
      // A one-off run makes up only for its own failure.
      const subject = subjectOf(row);
      this.add(subject, { type: "success", subject, at: row.finished_at });
    }
  }

  addCorrection({ row }: RunRecord): void {
    if (row.state !== "succeeded") return;
    this.add(row.id, { type: "success", subject: subjectOf(row), at: row.finished_at, lateRun: row.id });
  }

  commit(): void {
    for (const [id, problem] of this.problems) {
      if (problem) this.memory.problems.set(id, problem);
      else this.memory.problems.delete(id);
    }
    for (const [key, until] of this.quietUntil) this.memory.quietUntil.set(key, until);
  }

  private problemOf(jobId: number): Problem | undefined {
    return this.problems.has(jobId) ? this.problems.get(jobId) : this.memory.problems.get(jobId);
  }

  /** Returns false during a quiet period. Otherwise one begins. */
  private beginQuiet(key: string, at: number, length: number): boolean {
    if (at < (this.quietUntil.get(key) ?? this.memory.quietUntil.get(key) ?? 0)) return false;
    this.quietUntil.set(key, at + length);
    return true;
  }

  private isJobNews(run: EndedRun, { id, succeedWithin }: JobFacts): boolean {
    const { row } = run;
    const problem = this.problemOf(id);
    if (problem) {
      const { kind, runId = row.id } = problem;
      // One part of a broadcast does not make up for another, which has failed or may yet fail.
      if (run.hasUnfinishedSiblings) return false;
      if (kind !== "misfired" && runId !== row.id && fireOfRun(runId) === fireOfRun(row.id)) return false;
      this.problems.set(id, undefined);
    }
    // During the quiet period a success does not move the job's `succeedWithin` deadline, which saves a write for each run.
    const movesDeadline =
      succeedWithin !== undefined &&
      this.beginQuiet(`${id} ${succeedWithin}`, row.finished_at, slackOf(parseDuration(succeedWithin)));
    return movesDeadline || problem !== undefined;
  }

  private addProblem(run: RunRecord, kind: AlertKind, at: number, message: string): void {
    const { job, row } = run;
    if (job) {
      const isRepeat = kind !== "misfired" && this.problemOf(job.id)?.kind === kind;
      this.problems.set(job.id, { kind, runId: row.id });
      if (isRepeat && this.notes.size >= MANY_NOTES) return;
    }
    const about = aboutRun(row, run.detail?.host);
    const key = `${about.subject} ${kind}`;
    const earlier = this.notes.get(key) as ProblemNote | undefined;
    const count = 1 + (earlier?.count ?? 0);
    const firstAt = earlier && Math.min(earlier.firstAt ?? earlier.at, at);
    this.add(key, {
      type: "trouble",
      ...about,
      kind,
      at,
      firstAt,
      count,
      message: cut(message, MESSAGE_LENGTH),
      runId: row.id,
    });
  }

  private add(key: string, note: Note): void {
    this.notes.delete(key);
    this.notes.set(key, note);
  }
}

export class AlertObserver implements RunObserver {
  private readonly memory: Memory = {
    problems: new Map(),
    quietUntil: new LRUCache({ maxSize: 100_000, sizeCalculation: () => 1 }),
  };

  /** Learns which jobs of a node's shards have a problem. Call it whenever the node gains shards, before it fires them. */
  async adopt(db: Session, owns: (shard: number) => boolean): Promise<void> {
    // Notes first: one that is applied between the two readings is then seen twice, rather than never.
    const notes = await readNotes(db);
    const open = await readOpenAlerts(db, RUN_ALERT_KINDS);
    const subjects = [...notes.filter((note) => note.type === "trouble"), ...open].map((each) => each.subject);
    this.memory.problems.clear();
    this.memory.quietUntil.clear();
    for (const id of jobIdsAmong(subjects)) if (owns(shardOf(id))) this.memory.problems.set(id, {});
  }

  saving(tx: Session, { open, ended, corrected, now }: SavedRuns): Promise<void> {
    const list = new NoteList(this.memory, now);
    for (const run of ended) {
      list.addMisfire(run);
      list.addEnding(run);
    }
    for (const run of corrected) list.addCorrection(run);
    for (const run of open) list.addMisfire(run);
    tx.afterCommit(() => list.commit());
    return writeNotes(tx, [...list.notes.values()]);
  }
}
