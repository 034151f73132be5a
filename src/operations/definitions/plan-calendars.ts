/** What a write does to calendars, and which jobs that affects. */
import type { Calendar } from "../../model/calendar.js";
import { invalidInput } from "../../model/errors.js";
import { jobLabel } from "../../model/job-label.js";
import { suggest } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { readCalendarNames, readCalendars } from "../../store/jobs/calendars.js";
import { definitionOf } from "../../store/jobs/definitions.js";
import { readJobsUsingCalendar } from "../../store/jobs/rows.js";
import type { Session } from "../../store/session.js";
import type { JobPlan, Outcome } from "./plan-job.js";
import type { TriggerContext } from "./plan-triggers.js";

export interface PlannedCalendars {
  calendarOutcomes: { name: string; outcome: Outcome }[];
  /** Jobs that are touched only because a calendar of theirs changes. */
  replanned: JobPlan[];
}

function outcomeOf(stored: Calendar | undefined, given: Calendar): Outcome {
  if (!stored) return "created";
  return JSON.stringify(stored) === JSON.stringify(given) ? "unchanged" : "updated";
}

/** `edits` are the jobs whose triggers the same write plans anew in any case. */
export async function planCalendars(
  session: Session,
  given: [name: string, calendar: Calendar][],
  edits: JobPlan[],
  lock: boolean,
): Promise<PlannedCalendars> {
  const stored = await readCalendars(
    session,
    given.map(([name]) => name),
  );
  const calendarOutcomes = given.map(([name, calendar]) => ({ name, outcome: outcomeOf(stored.get(name), calendar) }));
  const touched = new Set(given.length > 0 ? edits.map((plan) => plan.row.id) : []);
  const replanned: JobPlan[] = [];
  const pacer = new Pacer();
  for (const { name } of calendarOutcomes.filter(({ outcome }) => outcome !== "unchanged")) {
    for (const row of await readJobsUsingCalendar(session, name, lock)) {
      if (pacer.isDue) await pacer.rest();
      const job = definitionOf(row);
      if (!job || touched.has(row.id)) continue;
      touched.add(row.id);
      replanned.push({ outcome: "unchanged", old: row, row, before: job, after: job, path: [jobLabel(job)] });
    }
  }
  return { calendarOutcomes, replanned };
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
