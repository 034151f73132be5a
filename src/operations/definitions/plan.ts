/** Works out all that a write of definitions would do, reading but not writing. A dry run stops after this. */
import { CarillonError, invalidInput } from "../../model/errors.js";
import { jobLabel } from "../../model/fields.js";
import { mapPaced, Pacer } from "../../runtime/pacer.js";
import { readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames } from "../../store/jobs/definitions.js";
import type { Edge } from "../../store/jobs/dependencies.js";
import { readPausedGroups } from "../../store/jobs/paused-groups.js";
import { findJobs, keyOf, keyText, readJobsOfSource } from "../../store/jobs/rows.js";
import { readTriggers, spentDelays } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import { holderOf, mayTouch } from "../calls/access.js";
import { planDependencies } from "./dependencies.js";
import { readEarlierFires } from "./earlier-fires.js";
import { changesCalendar, planCalendars, type PlannedCalendars, requireCalendars } from "./plan-calendars.js";
import { type JobPlan, planDeletion, planJob } from "./plan-job.js";
import { pausesOf, planTriggers, type TriggerContext } from "./plan-triggers.js";
import type { DefinitionsRequest, PlanOptions } from "./request.js";
import { requireSharedInstants } from "./shared-instants.js";

export interface DefinitionsPlan extends TriggerContext, PlannedCalendars {
  /** The jobs asked for, in order, then the deleted ones. */
  jobs: JobPlan[];

  edges: Edge[];
}

export async function planDefinitions(
  session: Session,
  request: DefinitionsRequest,
  options: PlanOptions,
): Promise<DefinitionsPlan> {
  const { actor, now, lock } = options;
  const asked = request.jobs ?? [];
  const keys = new Set<string>();
  await mapPaced(asked, (job, i) => {
    if (keys.size === keys.add(keyText(job)).size) {
      throw invalidInput([{ path: ["jobs", i, "name"], message: `${jobLabel(job)} is given twice` }]);
    }
  });

  const [found, pausedGroups] = await Promise.all([findJobs(session, asked, lock), readPausedGroups(session)]);
  const owned = request.prune ? await readJobsOfSource(session, request.source!, lock) : [];
  const toDelete = [...(request.remove ?? []), ...owned.filter((row) => !keys.has(keyText(keyOf(row))))];
  // A prune finds its jobs only here, so they cannot have been checked before.
  if (toDelete.some((row) => !mayTouch(actor, row.job_group))) {
    throw new CarillonError("forbidden", `this would delete jobs in a group that ${holderOf(actor)} may not use`);
  }
  const jobs = [
    ...(await mapPaced(asked, (job, i) => planJob(request, i, found.get(keyText(job)), options))),
    ...(await mapPaced(toDelete, (row) => planDeletion(row, now))),
  ];
  const edits = jobs.filter((plan) => plan.row.version !== plan.old?.version);

  const { calendarPlans, replanned } = await planCalendars(session, request, edits, options);
  const given = calendarPlans
    .filter(changesCalendar)
    .map(({ row }) => [row.name, request.calendars![row.name]!] as const);

  const rewritten = [...edits, ...replanned];
  // A job's row says whether it uses a calendar, which saves going through the triggers of most jobs.
  const excluding = rewritten.filter(({ old, row }) => old?.calendars ?? row.calendars);
  const oldCalendars = await readCalendars(
    session,
    calendarNames(excluding.flatMap(({ before, after }) => [...(before?.triggers ?? []), ...(after?.triggers ?? [])])),
  );
  const context = { now, oldCalendars, calendars: new Map([...oldCalendars, ...given]) };
  const pacer = new Pacer();
  const rows = await readTriggers(
    session,
    rewritten.flatMap(({ old }) => (old ? [old.id] : [])),
    lock,
  );
  // A job with no row has had no trigger lately, so only a start in the past can meet an earlier job's fires.
  const mayRepeat = edits.filter(({ old, after, initial }) => old ?? initial ?? after!.triggers.some(({ at }) => at));
  const earlier = await readEarlierFires(
    session,
    mayRepeat.flatMap(({ after }) => after ?? []),
    now,
  );
  for (const plan of rewritten) {
    if (pacer.isDue) await pacer.rest();
    const { row, before, after, initial, path } = plan;
    if (row.calendars) await requireCalendars(session, plan, context);
    const paused = pausesOf(row, pausedGroups);
    plan.oldTriggers = rows.get(row.id) ?? [];
    const job = plan.old?.definition ? plan.old : row;
    const spent = before && after ? await spentDelays(session, before, plan.oldTriggers) : [];
    const earlierFires = after && earlier.get(after);
    plan.triggers = planTriggers(
      { job, before, after: after?.triggers ?? [], rows: plan.oldTriggers, spent, earlierFires, paused, initial, path },
      context,
    );
    // Only an edit adds triggers, and its row is a new object.
    if (row !== plan.old) row.last_trigger = plan.triggers.lastNumber;
  }
  const edges = await planDependencies(session, edits, options);
  await requireSharedInstants(session, rewritten, context, actor);
  return { ...context, jobs, replanned, calendarPlans, edges };
}
