/** The one way that jobs and calendars are put and deleted: planned, then written in a single transaction. */
import { noteEdits } from "../../alerts/notes.js";
import { mapPaced, Pacer } from "../../runtime/pacer.js";
import { noticeJobs } from "../../store/changes.js";
import { lockDefinitions } from "../../store/jobs/lock.js";
import { keyOf } from "../../store/jobs/rows.js";
import type { Session } from "../../store/session.js";
import { calendars, dependencies, jobs, jobStates, jobVersions, runs, triggers } from "../../store/tables.js";
import { writeInSlices } from "../../store/write-in-slices.js";
import { byGroup } from "../calls/access.js";
import type { AuditEntry, Context } from "../calls/operation.js";
import { hasDependencies } from "./dependencies.js";
import { type DefinitionsPlan, type DefinitionsRequest, type JobPlan, planDefinitions } from "./plan.js";
import { earliestWake } from "./plan-triggers.js";

const JOB_COLUMNS = Object.keys(jobs.columns).filter(
  (name) => !jobs.key.includes(name),
) as (keyof typeof jobs.columns)[];
export const AUDITED_SINGLY = 50;
/** Each slice makes a change row for every shard, so these are longer than others. */
const NOTICES_AT_ONCE = 10_000;

const idsOf = (plans: JobPlan[]): number[] => plans.map(({ row }) => row.id);

/** The statements run in the order in which they stand here. */
function writeJobs(tx: Session, all: JobPlan[], now: number): Promise<unknown> {
  const created = all.filter(({ old }) => !old).map(({ row }) => row);
  const updated = all.filter(({ old, row }) => old && row !== old).map(({ row }) => row);
  const rewritten = all.filter((job) => job.triggers);
  const replaced = rewritten.filter(({ old, row }) => old?.definition && old.version !== row.version);
  const versions = replaced.map(({ old, oldTriggers }) => ({
    job_id: old!.id,
    version: old!.version,
    from_at: old!.updated_at,
    until_at: now,
    definition: old!.definition!,
    triggers: JSON.stringify(
      oldTriggers!.map(({ name, number, anchor, restart }) => ({ name, number, anchor, restart })),
    ),
  }));
  const cleared = replaced.filter(({ after }) => !after).map(({ row }) => ({ job_id: row.id, state: null }));
  const shrunk = rewritten.filter(({ oldTriggers, triggers: planned }) =>
    oldTriggers!.some((old) => !planned!.rows.some((row) => row.number === old.number)),
  );
  const triggerRows = rewritten.flatMap((job) => job.triggers!.rows);
  const owed = rewritten.flatMap((job) => job.triggers!.owed);
  const unlinked = replaced.filter(({ before }) => !before || hasDependencies(before));
  const watched = rewritten.filter(({ before, after }) => !after || after.succeedWithin || before?.succeedWithin);

  return Promise.all([
    // If another writer creates one of these first, the duplicate key makes this transaction start again.
    tx.insert(jobs, created),
    tx.update(jobs, updated, { set: JOB_COLUMNS }),
    tx.insert(jobVersions, versions),
    tx.update(jobStates, cleared, { set: ["state"] }),
    tx.delete(triggers, idsOf(shrunk)),
    tx.insert(triggers, triggerRows, { replace: ["name", "version", "next_at", "wake_at", "paused", "error"] }),
    tx.insert(runs, owed, {}),
    tx.delete(dependencies, idsOf(unlinked)),
    noteEdits(tx, idsOf(watched), now),
  ]);
}

async function writePlan(tx: Session, plan: DefinitionsPlan): Promise<void> {
  const { now } = plan;
  const changedCalendars = plan.calendarOutcomes
    .filter(({ outcome }) => outcome !== "unchanged")
    .map(({ name }) => ({ name, definition: JSON.stringify(plan.calendars.get(name)), updated_at: now }));
  await tx.insert(calendars, changedCalendars, { replace: ["definition", "updated_at"] });

  const all = [...plan.jobs, ...plan.replanned];
  const notices = await mapPaced(
    all.filter((job) => job.triggers),
    (job): [number, number | null] => [job.row.id, earliestWake(job.triggers!.rows)],
  );
  for (const id of new Set(plan.edges.map((edge) => edge.upstream_id))) notices.push([id, null]);
  await Promise.all([
    writeInSlices(notices, (some) => noticeJobs(tx, some), NOTICES_AT_ONCE),
    writeInSlices(all, (some) => writeJobs(tx, some, now)),
  ]);
  await writeInSlices(plan.edges, (some) => tx.insert(dependencies, some));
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

/** A change to what exists is urgent, as the job's owner may be acting on it. So is a large one. */
function firstDue({ jobs: asked, replanned, edges }: DefinitionsPlan): number {
  if (asked.length > AUDITED_SINGLY || replanned.length + edges.length > 0) return -Infinity;
  const changed = asked.filter(isChange);
  if (changed.some((job) => job.old)) return -Infinity;
  return changed.reduce((first, job) => Math.min(first, earliestWake(job.triggers!.rows) ?? Infinity), Infinity);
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
  const plan = await context.write(
    async (tx) => {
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
    },
    describe,
    firstDue,
  );
  await new Pacer().each(plan.jobs.filter(isChange), (job) =>
    context.events.emit(`job:${job.outcome}`, keyOf(job.row)),
  );
  return plan;
}
