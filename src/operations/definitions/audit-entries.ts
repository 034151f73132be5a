/** What the audit log says of a write of definitions. A job's history reads these entries back. No I/O. */
import type { FieldChanges } from "../../model/field-change.js";
import { calendarOf, type CalendarRow, sourceOfCalendar } from "../../store/jobs/calendars.js";
import { byGroup } from "../calls/access.js";
import type { AuditEntry } from "../calls/operation.js";
import { compareCalendars, compareJobs } from "./compare.js";
import type { DefinitionsPlan } from "./plan.js";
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

function describeGroup(group: string, plans: JobPlan[]): AuditEntry {
  const detail: GroupDetail = { created: 0, updated: 0, deleted: 0 };
  for (const plan of plans) {
    const edit = editOf(plan)!;
    detail[edit] = (detail[edit] ?? 0) + 1;
  }
  return { group, detail };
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

/**
 * Each entry has the very time that the write put on its jobs' rows. That is how a job's version is matched with the
 * entry for its group, so that a bulk write need store nothing more for each job, and compares none.
 */
export function describeDefinitions(plan: DefinitionsPlan, restored?: number): AuditEntry[] {
  const jobs = plan.jobs.filter(editOf);
  const entries = [
    ...plan.calendarPlans.filter(editOf).map(describeCalendar),
    ...(jobs.length > AUDITED_SINGLY
      ? byGroup(jobs, ({ row }) => row.job_group).map(([group, some]) => describeGroup(group, some))
      : jobs.map((job) => describeJob(job, restored))),
  ];
  return entries.map((entry) => ({ ...entry, at: plan.now }));
}
