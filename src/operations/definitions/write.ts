/** The one way that jobs and calendars are put and deleted: planned and written in a single transaction. */
import { Pacer } from "../../runtime/pacer.js";
import { lockDefinitions, lockDependencies } from "../../store/jobs/lock.js";
import type { Session } from "../../store/session.js";
import type { Context } from "../calls/operation.js";
import { hasDependencies } from "./dependencies.js";
import { type DefinitionsPlan, planDefinitions } from "./plan.js";
import type { JobPlan } from "./plan-job.js";
import type { DefinitionsRequest } from "./request.js";
import { DefinitionsWriter } from "./writer.js";

/** Adds what must be read inside the transaction, such as the job that is being edited. */
type Complete = (tx: Session) => Promise<Partial<DefinitionsRequest>>;

/** Plans without locks, so that it blocks nothing. */
export function previewDefinitions<View>(
  context: Context,
  request: DefinitionsRequest,
  view: (plan: JobPlan) => View,
): Promise<DefinitionsPlan<View>> {
  // Numbers that no stored job has; they are never written.
  const options = { actor: context.actor, now: context.now(), firstNumber: 2 ** 45, lock: false };
  return planDefinitions(context.db, request, options, view);
}

/** For a write that may be large. Of each job's plan it keeps only what `view` gives. */
export async function writeAndView<View>(
  context: Context,
  request: DefinitionsRequest,
  view: (plan: JobPlan) => View,
  complete?: Complete,
): Promise<DefinitionsPlan<View>> {
  const firstNumber = await context.reserveJobs(request.jobs?.length ?? 0);
  const exclusive = request.exclusive || request.prune || Object.keys(request.calendars ?? {}).length > 0;
  let addsDependencies = false;
  await new Pacer().each(request.jobs ?? [], (job) => (addsDependencies ||= hasDependencies(job)));
  const written = await context.write(
    async (tx) => {
      await lockDefinitions(tx, exclusive ? "exclusive" : "shared");
      if (addsDependencies) await lockDependencies(tx);
      const whole = { ...request, ...(await complete?.(tx)) };
      const options = { actor: context.actor, now: context.now(), firstNumber, lock: true };
      const writer = new DefinitionsWriter(tx, context.recorder, options.now);
      return { writer, plan: await planDefinitions(tx, whole, options, view, writer) };
    },
    ({ writer, plan }) => writer.audit.entries(plan.calendarPlans, writer.now, request.restored),
    ({ writer }) => writer.firstDue,
  );
  await new Pacer().each(written.writer.changed, ({ group, name, outcome }) =>
    context.events.emit(`job:${outcome}`, { group, name }),
  );
  return written.plan;
}

export function writeDefinitions(
  context: Context,
  request: DefinitionsRequest,
  complete?: Complete,
): Promise<DefinitionsPlan<JobPlan>> {
  return writeAndView(context, request, (plan) => plan, complete);
}
