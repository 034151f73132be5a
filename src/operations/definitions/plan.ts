/**
 * Works out all that a write of definitions would do, a slice of jobs at a time, so that memory never holds the plans of
 * all. It only reads. A dry run stops after this.
 */
import { CarillonError, invalidInput } from "../../model/errors.js";
import { type JobKey, jobLabel } from "../../model/fields.js";
import { slicesOf } from "../../model/packed-list.js";
import { mapPaced, Pacer } from "../../runtime/pacer.js";
import type { Edge } from "../../store/jobs/dependencies.js";
import { findJobs, keyText, readJobKeysOfSource, readJobsOfGroup } from "../../store/jobs/rows.js";
import { ROWS_PER_TURN, type Session, slices } from "../../store/session.js";
import type { JobRow } from "../../store/tables.js";
import { holderOf, mayTouch } from "../calls/access.js";
import { planDependencies } from "./dependencies.js";
import { linkTester } from "./linked-jobs.js";
import { type CalendarPlan, changesCalendar, planCalendars, planForCalendar } from "./plan-calendars.js";
import { isEdit, type JobPlan, planDeletion, planJob } from "./plan-job.js";
import type { DefinitionsRequest, PlanOptions } from "./request.js";
import { requireSharedInstants } from "./shared-instants.js";
import { TriggerPlanner } from "./trigger-planner.js";

/** `View` is as much of each job's plan as the caller wants to have. */
export interface DefinitionsPlan<View> {
  /** The jobs asked for, in order, then the deleted ones. */
  jobs: View[];
  /** Jobs that are touched only because a calendar of theirs changes. */
  replanned: View[];
  calendarPlans: CalendarPlan[];
}

/** Takes each job's plan once. A later plan may yet be refused, which must undo all that it has done. */
export interface PlanWriter {
  /** For plans that no check will look at again. */
  write(plans: JobPlan[]): Promise<void>;
  /** For the others, once all checks have passed. `edges` are the dependencies that these jobs will have. */
  finish(plans: JobPlan[], calendars: CalendarPlan[], edges: Edge[]): Promise<void>;
}

/** `keys` are those of the jobs that the request puts. */
async function* rowsToDelete(
  session: Session,
  { remove, removeGroup, prune, source }: DefinitionsRequest,
  keys: Set<string>,
  lock: boolean,
): AsyncGenerator<JobRow[]> {
  if (remove) yield remove;
  if (removeGroup !== undefined) yield* readJobsOfGroup(session, removeGroup);
  if (!prune) return;
  const unwanted: JobKey[] = [];
  await new Pacer().each(
    await readJobKeysOfSource(session, source!),
    (key) => keys.has(keyText(key)) || unwanted.push(key),
  );
  for (const some of slices(unwanted, ROWS_PER_TURN)) yield [...(await findJobs(session, some, lock)).values()];
}

/** The plans of the jobs that the request puts or deletes, as yet without their triggers. */
async function* planRows(
  session: Session,
  request: DefinitionsRequest,
  options: PlanOptions,
  triggers: TriggerPlanner,
): AsyncGenerator<JobPlan[]> {
  const { actor, now, lock } = options;
  const keys = new Set<string>();
  for (const asked of slicesOf(request.jobs ?? [], ROWS_PER_TURN)) {
    const first = keys.size;
    for (const job of asked) {
      if (keys.size === keys.add(keyText(job)).size) {
        throw invalidInput([{ path: ["jobs", keys.size, "name"], message: `${jobLabel(job)} is given twice` }]);
      }
    }
    // The paused groups are read now, in the same trip to the database.
    const [found] = await Promise.all([findJobs(session, asked, lock), triggers.pausedGroups()]);
    yield mapPaced(asked, (job, i) => planJob(request, job, first + i, found.get(keyText(job)), options));
  }
  for await (const rows of rowsToDelete(session, request, keys, lock)) {
    // A prune finds its jobs only here, so they cannot have been checked before.
    if (rows.some((row) => !mayTouch(actor, row.job_group))) {
      throw new CarillonError("forbidden", `this would delete jobs in a group that ${holderOf(actor)} may not use`);
    }
    yield mapPaced(rows, (row) => planDeletion(row, now));
  }
}

export async function planDefinitions<View>(
  session: Session,
  request: DefinitionsRequest,
  options: PlanOptions,
  view: (plan: JobPlan) => View,
  writer?: PlanWriter,
): Promise<DefinitionsPlan<View>> {
  const { calendarPlans, users } = await planCalendars(session, request, options);
  const given = calendarPlans
    .filter(changesCalendar)
    .map(({ row }) => [row.name, request.calendars![row.name]!] as const);
  const triggers = new TriggerPlanner(session, options, new Map(given));
  const whole: DefinitionsPlan<View> = { jobs: [], replanned: [], calendarPlans };

  const findLinked = linkTester(session, request);
  /** Plans that wait for the checks of dependencies, which must see them together, and the store as it was. */
  const kept: JobPlan[] = [];
  const unsorted: JobPlan[] = [];
  const take = async (plans: JobPlan[], views: View[]): Promise<void> => {
    await new Pacer().each(plans, (plan) => views.push(view(plan)));
    // A small write keeps all its plans, and so need not ask the store which are linked.
    if (unsorted.push(...plans) < ROWS_PER_TURN) return;
    const linked = await findLinked(unsorted);
    kept.push(...linked);
    await writer?.write(unsorted.filter((plan) => !linked.has(plan)));
    unsorted.length = 0;
  };

  for await (const plans of planRows(session, request, options, triggers)) {
    const edits = plans.filter(isEdit);
    for (const { row } of edits) users.delete(row.id);
    await triggers.plan(edits);
    await take(plans, whole.jobs);
  }
  for (const rows of slicesOf(users.values(), ROWS_PER_TURN)) {
    const plans = (await mapPaced(rows, planForCalendar)).filter((plan) => plan !== undefined);
    await triggers.plan(plans);
    await take(plans, whole.replanned);
  }

  kept.push(...unsorted);
  const edges = await planDependencies(session, kept.filter(isEdit), options);
  const rewritten = kept.filter((plan) => plan.triggers);
  await requireSharedInstants(session, rewritten, triggers, options.actor);
  await writer?.finish(kept, calendarPlans, edges);
  return whole;
}
