/** The one way that jobs and calendars are put and deleted: planned, then written in a single transaction. */
import { noteEdits } from "../../alerts/notes.js";
import { noticeJobs } from "../../store/changes.js";
import { keyOf } from "../../store/job-records.js";
import type { Session } from "../../store/session.js";
import { calendars, dependencies, jobs, jobStates, jobVersions, runs, triggers } from "../../store/tables.js";
import { byGroup } from "../access.js";
import type { AuditEntry, Context } from "../operation.js";
import { hasDependencies } from "./dependencies.js";
import { lockDefinitions } from "./lock.js";
import { earliestWake } from "./plan-triggers.js";
import { type DefinitionsPlan, type DefinitionsRequest, type JobPlan, planDefinitions } from "./plan.js";

const JOB_COLUMNS = Object.keys(jobs.columns).filter(
  (name) => !jobs.key.includes(name),
) as (keyof typeof jobs.columns)[];
const AUDITED_SINGLY = 50;

async function writePlan(tx: Session, plan: DefinitionsPlan): Promise<void> {
  const { now } = plan;
  const changedCalendars = plan.calendarOutcomes.filter(({ outcome }) => outcome !== "unchanged");
  await tx.insert(
    calendars,
    changedCalendars.map(({ name }) => ({
      name,
      definition: JSON.stringify(plan.calendars.get(name)),
      updated_at: now,
    })),
    { replace: ["definition", "updated_at"] },
  );

  const all = [...plan.jobs, ...plan.replanned];
  // If another writer creates one of these first, the duplicate key makes this transaction start again.
  await tx.insert(
    jobs,
    all.filter(({ old }) => !old).map(({ row }) => row),
  );
  await tx.update(
    jobs,
    all.filter(({ old, row }) => old && row !== old).map(({ row }) => row),
    { set: JOB_COLUMNS },
  );

  const rewritten = all.filter((job) => job.triggers);
  const replaced = rewritten.filter(({ old, row }) => old?.definition && old.version !== row.version);
  await tx.insert(
    jobVersions,
    replaced.map(({ old, oldTriggers }) => ({
      job_id: old!.id,
      version: old!.version,
      from_at: old!.updated_at,
      until_at: now,
      definition: old!.definition!,
      triggers: JSON.stringify(
        oldTriggers!.map(({ name, number, anchor, restart }) => ({ name, number, anchor, restart })),
      ),
    })),
  );
  const deleted = replaced.filter(({ after }) => !after);
  await tx.update(
    jobStates,
    deleted.map(({ row }) => ({ job_id: row.id, state: null })),
    { set: ["state"] },
  );

  const gone = rewritten.flatMap(({ oldTriggers, triggers: planned }) =>
    oldTriggers!.some((old) => !planned!.rows.some((row) => row.number === old.number))
      ? [oldTriggers![0]!.job_id]
      : [],
  );
  await tx.delete(triggers, gone);
  await tx.insert(
    triggers,
    rewritten.flatMap((job) => job.triggers!.rows),
    {
      replace: ["name", "version", "next_at", "wake_at", "paused", "error"],
    },
  );
  await tx.insert(
    runs,
    rewritten.flatMap((job) => job.triggers!.owed),
    {},
  );

  await tx.delete(
    dependencies,
    replaced.filter(({ before }) => !before || hasDependencies(before)).map(({ row }) => row.id),
  );
  await tx.insert(dependencies, plan.edges);
  const watched = rewritten.filter(({ before, after }) => !after || after.succeedWithin || before?.succeedWithin);
  await noteEdits(
    tx,
    watched.map(({ row }) => row.id),
    now,
  );
  await noticeJobs(tx, [
    ...rewritten.map((job): [number, number | null] => [job.row.id, earliestWake(job.triggers!.rows)]),
    ...[...new Set(plan.edges.map((edge) => edge.upstream_id))].map((id): [number, null] => [id, null]),
  ]);
}

const isChange = (job: JobPlan): job is JobPlan & { outcome: "created" | "updated" | "deleted" } =>
  job.outcome !== "unchanged" && job.outcome !== "kept";

function describe(plan: DefinitionsPlan): AuditEntry[] {
  const changed = plan.jobs.filter(isChange);
  const count = (some: JobPlan[], outcome: string): number => some.filter((job) => job.outcome === outcome).length;
  return [
    ...plan.calendarOutcomes
      .filter(({ outcome }) => outcome !== "unchanged")
      .map(({ name, outcome }) => ({ target: name, detail: { calendar: outcome } })),
    ...(changed.length > AUDITED_SINGLY
      ? byGroup(changed, (job) => job.row.job_group).map(([group, some]) => ({
          group,
          detail: { created: count(some, "created"), updated: count(some, "updated"), deleted: count(some, "deleted") },
        }))
      : changed.map(({ row, outcome }) => ({
          group: row.job_group,
          target: row.name,
          detail: { job: outcome, version: row.version },
        }))),
  ];
}

/** Plans without locks, so that it blocks nothing. */
export function previewDefinitions(context: Context, request: DefinitionsRequest): Promise<DefinitionsPlan> {
  // Numbers that no stored job has; they are never written.
  return planDefinitions(context.db, request, {
    actor: context.actor,
    now: context.now(),
    firstNumber: 2 ** 45,
    lock: false,
  });
}

/** `complete` adds what must be read inside the transaction, such as the job that is being edited. */
export async function writeDefinitions(
  context: Context,
  request: DefinitionsRequest,
  complete?: (tx: Session) => Promise<Partial<DefinitionsRequest>>,
): Promise<DefinitionsPlan> {
  const firstNumber = await context.reserveJobs(request.jobs?.length ?? 0);
  const wide =
    request.alone ||
    request.prune ||
    Object.keys(request.calendars ?? {}).length > 0 ||
    request.jobs?.some(hasDependencies);
  const plan = await context.write(async (tx) => {
    await lockDefinitions(tx, wide ? "alone" : "shared");
    const whole = { ...request, ...(await complete?.(tx)) };
    const planned = await planDefinitions(tx, whole, {
      actor: context.actor,
      now: context.now(),
      firstNumber,
      lock: true,
    });
    await writePlan(tx, planned);
    return planned;
  }, describe);
  for (const job of plan.jobs) if (isChange(job)) context.events.emit(`job:${job.outcome}`, keyOf(job.row));
  return plan;
}
