/** What the audit log says of a write of definitions. A job's history reads these entries back. No I/O. */
import type { FieldChanges } from "../../model/field-change.js";
import { calendarOf, type CalendarRow, sourceOfCalendar } from "../../store/jobs/calendars.js";
import type { AuditEntry } from "../calls/operation.js";
import { compareCalendars, compareJobs } from "./compare.js";
import type { CalendarPlan } from "./plan-calendars.js";
import type { JobPlan } from "./plan-job.js";

/** A write of more jobs than this gets one audit entry for each group, instead of one for each job. */
export const AUDITED_SINGLY = 50;

export const EDITS = ["created", "updated", "deleted", "taken-over"] as const;
export type Edit = (typeof EDITS)[number];

export type JobDetail = FieldChanges & { job: Edit; version: number; restored?: number };
export type GroupDetail = Partial<Record<Edit, number>>;

function editOf({ outcome, old, row }: JobPlan | CalendarPlan): Edit | undefined {
  if (outcome !== "unchanged" && outcome !== "kept") return outcome;
  return row.source === old!.source ? undefined : "taken-over";
}

export function changesOfJob({ outcome, old, row, before, after }: JobPlan): FieldChanges {
  if (outcome === "created" || outcome === "deleted") return {};
  return compareJobs({ definition: before, source: old!.source }, { definition: after, source: row.source });
}

function describeJob(plan: JobPlan, restored: number | undefined): AuditEntry {
  const { job_group: group, name, version } = plan.row;
  const detail: JobDetail = { job: editOf(plan)!, version, ...(restored && { restored }), ...changesOfJob(plan) };
  return { group, target: name, detail };
}

function describeCalendar(plan: CalendarPlan): AuditEntry {
  const { old, row } = plan;
  const changes = compareCalendars(
    { definition: old && calendarOf(old), source: old ? sourceOfCalendar(old) : row.source },
    { definition: calendarOf(row), source: row.source },
  );
  return { target: row.name, detail: { calendar: editOf(plan)!, version: row.version, ...changes } };
}

export function describeDeletedCalendar(row: CalendarRow): AuditEntry[] {
  const changes = compareCalendars({ definition: calendarOf(row) }, { definition: undefined });
  return [{ target: row.name, detail: { calendar: "deleted", version: row.version, ...changes } }];
}

/** Is told of each job of one write, and keeps only what the entries need. */
export class AuditTally {
  private edited = 0;
  private readonly first: JobPlan[] = [];
  /** An entry is read by whoever may see its group, so one that sums up many jobs must keep to one group. */
  private readonly groups = new Map<string, GroupDetail>();

  add(plan: JobPlan): void {
    const edit = editOf(plan);
    if (!edit) return;
    if (++this.edited <= AUDITED_SINGLY) this.first.push(plan);
    const detail = this.groups.get(plan.row.job_group) ?? { created: 0, updated: 0, deleted: 0 };
    detail[edit] = (detail[edit] ?? 0) + 1;
    this.groups.set(plan.row.job_group, detail);
  }

  /**
   * Each entry has the very time that the write put on its jobs' rows. That is how a job's version is matched with the
   * entry for its group, so that a bulk write need store nothing more for each job, and compares none.
   */
  entries(calendars: CalendarPlan[], at: number, restored: number | undefined): AuditEntry[] {
    const entries = [
      ...calendars.filter(editOf).map(describeCalendar),
      ...(this.edited > AUDITED_SINGLY
        ? [...this.groups].map(([group, detail]) => ({ group, detail }))
        : this.first.map((job) => describeJob(job, restored))),
    ];
    return entries.map((entry) => ({ ...entry, at }));
  }
}
