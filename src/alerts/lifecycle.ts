/**
 * The life of an alert: it opens, recurs, recovers and is closed.
 * Destinations are told when it opens, when it has recurred for hours, and when its recovery has lasted. That is `news`.
 */
import { type Alert, type AlertKind, RUN_ALERT_KINDS } from "../model/alert.js";
import { isoTime } from "../model/run.js";
import { deleteAlertsAbout, readAlertsAbout, saveAlerts } from "../store/alerts/alerts.js";
import type { Session } from "../store/session.js";
import type { AlertRow } from "../store/tables.js";
import { HOUR } from "../time/civil.js";
import { isOneOff, type ProblemNote, readStored, type Subject } from "./notes.js";

/** A recovery is announced once it has lasted this long, so a job that fails now and again stays one alert. */
const RECOVERY_HOLD = 60_000;
const REMIND_AFTER = 6 * HOUR;
/** Each failure of one-off work is of different work, so those that follow the first are told sooner, and always. */
const TELL_ONE_OFFS_AFTER = HOUR;
/** How often a node says again that work has no executor. */
export const RENEW_EVERY = HOUR / 6;

const isRunAlert = (kind: string): boolean => (RUN_ALERT_KINDS as readonly string[]).includes(kind);

/** When an alert that has neither recurred nor recovered is dropped. */
function expiryOf({ kind, job_id: job, last_at: last }: AlertRow): number | null {
  if (kind === "overdue" || kind === "slow") return null;
  if (kind === "no-executor") return last + 3 * RENEW_EVERY;
  return last + (job === null ? 24 : 40 * 24) * HOUR;
}

export function viewAlert(row: AlertRow): Alert {
  return {
    kind: row.kind as AlertKind,
    group: row.job_group,
    job: row.job_name,
    pool: row.pool,
    task: row.task,
    host: row.host,
    message: readStored<string>(row.message) ?? "",
    runId: row.run_id,
    count: row.total,
    openedAt: isoTime(row.opened_at),
    lastAt: isoTime(row.last_at),
    recoveredAt: isoTime(row.recovered_at),
  };
}

/** The alerts of some subjects, changed in memory and saved at once. */
export class AlertSet {
  readonly news: Alert[] = [];
  private readonly rows = new Map<Subject, Map<string, AlertRow>>();
  private readonly changed = new Set<Subject>();
  /** Rows are deleted by subject, so `save` deletes all the alerts of these and writes back those that remain. */
  private readonly withRemovals = new Set<Subject>();

  static async read(tx: Session, subjects: Iterable<Subject>): Promise<AlertSet> {
    const set = new AlertSet();
    for (const row of await readAlertsAbout(tx, [...new Set(subjects)])) set.of(row.subject).set(row.kind, row);
    return set;
  }

  raise({ subject, kind, at, firstAt = at, ...note }: ProblemNote): void {
    this.settleDue(subject, at);
    const old = this.of(subject).get(kind);
    const isFailedOneOff = isOneOff(subject) && isRunAlert(kind);
    const isNews = !old || at - old.told_at >= (isFailedOneOff ? TELL_ONE_OFFS_AFTER : REMIND_AFTER);
    const row: AlertRow = {
      subject,
      kind,
      job_id: note.job === null ? null : Number(subject),
      job_group: note.group,
      job_name: note.job,
      pool: note.pool,
      task: note.task,
      host: note.host ?? null,
      run_id: note.runId,
      message: JSON.stringify(note.message),
      total: Math.max(1, (old?.total ?? 0) + note.count),
      opened_at: Math.min(old?.opened_at ?? at, firstAt, at),
      last_at: Math.max(at, old?.last_at ?? at),
      told_at: isNews ? at : old.told_at,
      recovered_at: null,
      due_at: null,
    };
    row.due_at = isFailedOneOff && !isNews ? row.told_at + TELL_ONE_OFFS_AFTER : expiryOf(row);
    this.of(subject).set(kind, row);
    this.changed.add(subject);
    if (isNews) this.news.push(viewAlert(row));
  }

  /** The alerts about a subject that its runs opened, and that have not recovered. */
  openedByRuns(subject: Subject): AlertRow[] {
    return [...this.of(subject).values()].filter((row) => isRunAlert(row.kind) && row.recovered_at === null);
  }

  /** With `runId`, only an alert about that very run recovers. */
  recover(subject: Subject, kinds: readonly AlertKind[], at: number, runId?: string): void {
    for (const row of this.rows.get(subject)?.values() ?? []) {
      if (!kinds.includes(row.kind as AlertKind) || row.recovered_at !== null) continue;
      if (runId !== undefined && row.run_id !== runId) continue;
      row.recovered_at = Math.max(at, row.last_at);
      row.due_at = row.recovered_at + RECOVERY_HOLD;
      this.changed.add(subject);
    }
  }

  /** Closes alerts without telling anyone: their job is paused or deleted, which is no recovery. */
  withdraw(subject: Subject, kinds: readonly AlertKind[]): void {
    for (const row of this.rows.get(subject)?.values() ?? []) {
      if (kinds.includes(row.kind as AlertKind) && row.recovered_at === null) this.remove(row);
    }
  }

  /** Announces recoveries that have lasted and failures not told yet, and drops alerts that have expired. */
  settleDue(subject: Subject, now: number): void {
    for (const row of this.rows.get(subject)?.values() ?? []) {
      if (row.due_at === null || row.due_at > now) continue;
      const hasExpired = row.recovered_at === null && row.due_at === expiryOf(row);
      if (!hasExpired) this.news.push(viewAlert(row));
      if (hasExpired || row.recovered_at !== null) {
        this.remove(row);
      } else {
        row.told_at = now;
        row.due_at = expiryOf(row);
        this.changed.add(subject);
      }
    }
  }

  async save(tx: Session): Promise<void> {
    await deleteAlertsAbout(tx, [...this.withRemovals]);
    const rows = [...this.changed].flatMap((subject) => [...this.of(subject).values()]);
    await saveAlerts(tx, rows);
  }

  private remove({ subject, kind }: AlertRow): void {
    this.of(subject).delete(kind);
    this.changed.add(subject);
    this.withRemovals.add(subject);
  }

  private of(subject: Subject): Map<string, AlertRow> {
    let rows = this.rows.get(subject);
    if (!rows) this.rows.set(subject, (rows = new Map()));
    return rows;
  }
}
