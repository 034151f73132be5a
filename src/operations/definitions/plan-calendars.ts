/** What a write does to calendars, and which jobs that affects. */
import { invalidInput } from "../../model/errors.js";
import { jobLabel } from "../../model/job-label.js";
import { suggest } from "../../model/validate.js";
import { type CalendarRow, hasUnknownSource, readCalendarNames, readCalendarRows } from "../../store/jobs/calendars.js";
import { definitionOf } from "../../store/jobs/definitions.js";
import { readJobsUsingCalendar } from "../../store/jobs/rows.js";
import { readDeletedCalendarVersions } from "../../store/security/audit.js";
import type { Session } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { newOwnerOfUnchanged, ownerOf, requireVersion, whyKept } from "./ownership.js";
import type { JobPlan, Outcome } from "./plan-job.js";
import type { TriggerContext } from "./plan-triggers.js";
import type { DefinitionsRequest, PlanOptions } from "./request.js";

export interface CalendarPlan {
  outcome: Outcome;
  /** For `kept`: why the stored calendar was left as it is. */
  reason?: string;
  old: CalendarRow | undefined;
  /** The same object as `old` if there is nothing to write. */
  row: CalendarRow;
}

export interface PlannedCalendars {
  calendarPlans: CalendarPlan[];
  /** By id, the jobs that use a calendar which changes. */
  users: Map<number, JobRow>;
}

export const changesCalendar = ({ outcome }: CalendarPlan): boolean => outcome === "created" || outcome === "updated";

/** `fresh` is the row to store if the calendar is to change. */
function planCalendar(request: DefinitionsRequest, old: CalendarRow | undefined, fresh: CalendarRow): CalendarPlan {
  const label = `the calendar "${fresh.name}"`;
  if (request.ifVersion !== undefined) requireVersion(label, old?.version ?? 0, request.ifVersion);
  if (!old) return { outcome: "created", old, row: fresh };
  const isFree = hasUnknownSource(old);
  if (old.definition === fresh.definition) {
    const owner = newOwnerOfUnchanged(old, request, isFree);
    return { outcome: "unchanged", old, row: owner ? { ...old, ...owner } : old };
  }
  const reason = isFree ? undefined : whyKept(label, old, request);
  return reason ? { outcome: "kept", reason, old, row: old } : { outcome: "updated", old, row: fresh };
}

/** Calendars' rows need no locks of their own, as a write of any has the definitions lock to itself. */
export async function planCalendars(
  session: Session,
  request: DefinitionsRequest,
  { now, lock }: PlanOptions,
): Promise<PlannedCalendars> {
  const given = Object.entries(request.calendars ?? {});
  const users = new Map<number, JobRow>();
  if (given.length === 0) return { calendarPlans: [], users };
  const names = given.map(([name]) => name);
  const stored = new Map((await readCalendarRows(session, names)).map((row) => [row.name, row]));
  // A new calendar counts on from a deleted one of its name, so that an `ifVersion` read from that one cannot fit it.
  const deleted = await readDeletedCalendarVersions(
    session,
    names.filter((name) => !stored.has(name)),
  );
  const calendarPlans = given.map(([name, calendar]) => {
    const old = stored.get(name);
    const version = (old?.version ?? deleted.get(name) ?? 0) + 1;
    const definition = JSON.stringify(calendar);
    return planCalendar(request, old, { name, definition, version, updated_at: now, ...ownerOf(request) });
  });
  for (const { name } of calendarPlans.filter(changesCalendar).map(({ row }) => row)) {
    for (const row of await readJobsUsingCalendar(session, name, lock)) users.set(row.id, row);
  }
  return { calendarPlans, users };
}

/** For a job that is touched only because a calendar of its changes. A damaged one has no plan. */
export function planForCalendar(row: JobRow): JobPlan | undefined {
  const job = definitionOf(row);
  return job && { outcome: "unchanged", old: row, row, before: job, after: job, path: [jobLabel(job)] };
}

/** Throws if a trigger of the job excludes a calendar that does not exist. */
export async function requireCalendars(
  session: Session,
  { after, path }: JobPlan,
  context: TriggerContext,
): Promise<void> {
  for (const [t, trigger] of after!.triggers.entries()) {
    const at = (trigger.exclude ?? []).findIndex((each) => typeof each === "string" && !context.calendars.has(each));
    if (at < 0) continue;
    const name = trigger.exclude![at] as string;
    const hint = suggest(name, [...context.calendars.keys(), ...(await readCalendarNames(session))]);
    throw invalidInput([
      { path: [...path, "triggers", t, "exclude", at], message: `there is no calendar "${name}"${hint}` },
    ]);
  }
}
