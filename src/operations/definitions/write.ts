/** The one way that jobs and calendars are put and deleted: planned, then written in a single transaction. */
import { noteEdits } from "../../alerts/notes.js";
import { isFinished } from "../../runs/lifecycle.js";
import { type RunRecorder, saveRuns } from "../../runs/save.js";
import { cancelRunsOfDeletedJobs } from "../../runs/submit.js";
import { mapPaced, Pacer } from "../../runtime/pacer.js";
import { noticeJobs, noticePendingRuns } from "../../store/changes.js";
import { putCalendars } from "../../store/jobs/calendars.js";
import { deleteDependenciesOfJobs, insertDependencies, readDependenciesOfJobs } from "../../store/jobs/dependencies.js";
import { addFiredInstants, copyFiredInstants } from "../../store/jobs/fired.js";
import { lockDefinitions, lockDependencies } from "../../store/jobs/lock.js";
import { insertJobs, keyOf, updateJobs } from "../../store/jobs/rows.js";
import { clearSavedStates } from "../../store/jobs/states.js";
import { deleteTriggersOfJobs, putTriggers } from "../../store/jobs/triggers.js";
import { archiveVersions } from "../../store/jobs/versions.js";
import { ROWS_PER_TURN, type Session, slices } from "../../store/session.js";
import { writeInSlices } from "../../store/write-in-slices.js";
import type { Context } from "../calls/operation.js";
import { AUDITED_SINGLY, describeDefinitions } from "./audit-entries.js";
import { hasDependencies } from "./dependencies.js";
import { type DefinitionsPlan, planDefinitions } from "./plan.js";
import type { JobPlan } from "./plan-job.js";
import { earliestWake } from "./plan-triggers.js";
import type { DefinitionsRequest } from "./request.js";

/** Each slice makes a change row for every shard, so these are longer than others. */
const NOTICES_AT_ONCE = 10_000;

const idsOf = (plans: JobPlan[]): number[] => plans.map(({ row }) => row.id);

const isReplaced = ({ triggers, old, row }: JobPlan): boolean =>
  Boolean(triggers && old?.definition) && old!.version !== row.version;

/** Those that it still needs are written again. */
const losesItsEdges = (job: JobPlan): boolean => isReplaced(job) && (!job.before || hasDependencies(job.before));

/** The statements run in the order in which they are listed, though none is awaited before the next is sent. */
function writeJobs(tx: Session, all: JobPlan[], recorder: RunRecorder, now: number): Promise<unknown> {
  const created = all.filter(({ old }) => !old).map(({ row }) => row);
  const updated = all.filter(({ old, row }) => old && row !== old).map(({ row }) => row);
  const rewritten = all.filter((job) => job.triggers);
  const replaced = all.filter(isReplaced);
  const versions = replaced.map(({ old, oldTriggers }) => ({ job: old!, triggers: oldTriggers! }));
  const deleted = replaced.filter(({ after }) => !after);
  const shrunk = rewritten.filter(({ oldTriggers, triggers: planned }) =>
    oldTriggers!.some((old) => !planned!.rows.some((row) => row.number === old.number)),
  );
  const triggerRows = rewritten.flatMap((job) => job.triggers!.rows);
  const owed = rewritten.flatMap((job) => job.triggers!.owed);
  const watched = rewritten.filter(({ before, after }) => !after || after.succeedWithin || before?.succeedWithin);

  return Promise.all([
    insertJobs(tx, created),
    updateJobs(tx, updated),
    archiveVersions(tx, versions, now),
    clearSavedStates(tx, idsOf(deleted)),
    deleteTriggersOfJobs(tx, idsOf(shrunk)),
    putTriggers(tx, triggerRows),
    saveRuns(tx, owed, recorder, now),
    noticePendingRuns(
      tx,
      owed.filter((run) => !isFinished(run)).map(({ row }) => row),
    ),
    deleteDependenciesOfJobs(tx, idsOf(all.filter(losesItsEdges))),
    noteEdits(tx, idsOf(watched), now),
  ]);
}

async function writePlan(tx: Session, plan: DefinitionsPlan, recorder: RunRecorder): Promise<void> {
  const { now } = plan;
  await putCalendars(
    tx,
    plan.calendarPlans.filter(({ old, row }) => row !== old).map(({ row }) => row),
  );

  const all = [...plan.jobs, ...plan.replanned];
  const notices = await mapPaced(
    all.filter((job) => job.triggers),
    (job): [number, number | null] => [job.row.id, earliestWake(job.triggers!.rows)],
  );
  // A cached job has the list of its dependents, so it is read again when it gains or loses one.
  const formerEdges = await readDependenciesOfJobs(tx, idsOf(all.filter(losesItsEdges)));
  for (const id of new Set([...plan.edges, ...formerEdges].map((edge) => edge.upstream_id))) notices.push([id, null]);
  await Promise.all([
    writeInSlices(notices, (some) => noticeJobs(tx, some), NOTICES_AT_ONCE),
    writeInSlices(all, (some) => writeJobs(tx, some, recorder, now)),
  ]);
  await writeInSlices(plan.edges, (some) => insertDependencies(tx, some));
  await cancelRunsOfDeletedJobs(tx, idsOf(plan.jobs.filter(({ outcome }) => outcome === "deleted")), now);
  const planned = all.flatMap((job) => job.triggers ?? []);
  const lastFires = planned.flatMap((each) => each.lastFires);
  for (const some of slices(lastFires, ROWS_PER_TURN)) await addFiredInstants(tx, some);
  for (const [from, to] of planned.flatMap(({ movedSeries }) => movedSeries)) await copyFiredInstants(tx, from, to);
}

const isChange = (job: JobPlan): job is JobPlan & { outcome: "created" | "updated" | "deleted" } =>
  job.outcome !== "unchanged" && job.outcome !== "kept";

/**
 * When the nodes must know of this write. That is at once if it changes an existing job, which a node may be about to
 * fire, or if it is large. Otherwise it is at the first fire of the new jobs.
 */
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
  const exclusive = request.exclusive || request.prune || Object.keys(request.calendars ?? {}).length > 0;
  const plan = await context.write(
    async (tx) => {
      await lockDefinitions(tx, exclusive ? "exclusive" : "shared");
      if (request.jobs?.some(hasDependencies)) await lockDependencies(tx);
      const whole = { ...request, ...(await complete?.(tx)) };
      const planned = await planDefinitions(tx, whole, {
        actor: context.actor,
        now: context.now(),
        firstNumber,
        lock: true,
      });
      await writePlan(tx, planned, context.recorder);
      return planned;
    },
    (planned) => describeDefinitions(planned, request.restored),
    firstDue,
  );
  await new Pacer().each(plan.jobs.filter(isChange), (job) =>
    context.events.emit(`job:${job.outcome}`, keyOf(job.row)),
  );
  return plan;
}
