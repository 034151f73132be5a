/**
 * Refuses a write after which a `dependsOn` trigger could never fire, because the jobs that it names have no instant in
 * common. A trigger that was in that state already is left alone, so that its job and theirs can still be edited.
 */
import { invalidInput, type Issue } from "../../model/errors.js";
import { Pacer } from "../../runtime/pacer.js";
import { type Calendars, readCalendars } from "../../store/jobs/calendars.js";
import {
  calendarNames,
  definitionOf,
  joinsRuns,
  type NamedTrigger,
  type StoredJob,
  upstreamsOf,
} from "../../store/jobs/definitions.js";
import { readDependents } from "../../store/jobs/dependencies.js";
import { dependentSeries } from "../../store/jobs/fired-series.js";
import { findJobs, keyOf, keyText, readLiveJobs } from "../../store/jobs/rows.js";
import { readTriggers } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import type { Actor } from "../calls/operation.js";
import { labelFor } from "./dependencies.js";
import { InstantGraph, type PlacedJob } from "./instant-graph.js";
import type { JobPlan } from "./plan-job.js";
import type { TriggerContext } from "./plan-triggers.js";

const WAY_OUT =
  "Give them schedules that meet, in one put or apply (every triggers meet if they have the same startAt), or make the later job depend on the earlier one";

function mayHaveOtherInstants({ before, after }: JobPlan): boolean {
  if (!before || !after) return false;
  return JSON.stringify(before.triggers) !== JSON.stringify(after.triggers) || calendarNames(after.triggers).length > 0;
}

/** The jobs that depend on these, however remotely. */
async function readDownstream(session: Session, ids: number[]): Promise<JobRow[]> {
  const found = new Set<number>();
  for (let edge = ids; edge.length > 0;) {
    edge = [...new Set([...(await readDependents(session, edge)).values()].flat())].filter((id) => !found.has(id));
    for (const id of edge) found.add(id);
  }
  return readLiveJobs(session, [...found]);
}

/** These jobs and all that they depend on, by key, as they are stored and as the write leaves them. */
async function readGraphs(
  session: Session,
  dependents: JobRow[],
  plans: ReadonlyMap<string, JobPlan>,
): Promise<Record<"before" | "after", Map<string, PlacedJob>>> {
  const graphs = { before: new Map<string, PlacedJob>(), after: new Map<string, PlacedJob>() };
  const seen = new Set<string>();
  for (let keys = dependents.map(keyOf); keys.length > 0;) {
    for (const key of keys) seen.add(keyText(key));
    const stored = await findJobs(
      session,
      keys.filter((key) => !plans.has(keyText(key))),
    );
    const rows = await readTriggers(
      session,
      [...stored.values()].map(({ id }) => id),
    );
    const jobs: StoredJob[] = [];
    const place = (side: "before" | "after", job: StoredJob | undefined, own: TriggerRow[] = []): void => {
      if (!job) return;
      graphs[side].set(keyText(job), { job, rows: own });
      jobs.push(job);
    };
    for (const key of keys.map(keyText)) {
      const plan = plans.get(key);
      const row = stored.get(key);
      const job = row && definitionOf(row);
      place("before", plan ? plan.before : job, plan ? plan.oldTriggers : row && rows.get(row.id));
      place("after", plan ? plan.after : job, plan ? plan.triggers!.rows : row && rows.get(row.id));
    }
    const named = jobs.flatMap((job) => job.triggers.flatMap((trigger) => upstreamsOf(job.group, trigger)));
    keys = [...new Map(named.map((key) => [keyText(key), key])).values()].filter((key) => !seen.has(keyText(key)));
  }
  return graphs;
}

function noSharedInstant(actor: Actor, job: StoredJob, trigger: NamedTrigger, verb: string): string {
  const labels = upstreamsOf(job.group, trigger).map((key) => labelFor(actor, key));
  return `${new Intl.ListFormat("en").format(labels)} ${verb} no instant in common. ${WAY_OUT}`;
}

const calendarsOf = (session: Session, jobs: PlacedJob[]): Promise<Calendars> =>
  readCalendars(session, calendarNames(jobs.flatMap(({ job }) => job.triggers)));

/** Why a stored trigger cannot fire, if its jobs never meet. 0.1.0 stored such triggers, and two edits at once can make one. */
export async function whyJobsNeverMeet(
  session: Session,
  row: JobRow,
  trigger: NamedTrigger,
  actor: Actor,
): Promise<string | undefined> {
  if (!joinsRuns(trigger)) return undefined;
  const { after: jobs } = await readGraphs(session, [row], new Map());
  const job = jobs.get(keyText(keyOf(row)))?.job;
  const graph = new InstantGraph(jobs, await calendarsOf(session, [...jobs.values()]));
  if (!job || graph.canFire(job, trigger) || !graph.eachHasInstants(job, trigger)) return undefined;
  return noSharedInstant(actor, job, trigger, "have");
}

/** `rewritten` have their triggers planned, and make no cycle. */
export async function requireSharedInstants(
  session: Session,
  rewritten: JobPlan[],
  context: TriggerContext,
  actor: Actor,
): Promise<void> {
  const moved: JobPlan[] = [];
  await new Pacer().each(rewritten, (plan) => mayHaveOtherInstants(plan) && moved.push(plan));
  const edited = rewritten.filter(({ after }) => after?.triggers.some(joinsRuns)).map(({ row }) => row);
  const downstream = await readDownstream(
    session,
    moved.map(({ row }) => row.id),
  );
  const joining = downstream.filter((row) => definitionOf(row)?.triggers.some(joinsRuns));
  const dependents = [...new Map([...joining, ...edited].map((row) => [row.id, row])).values()];
  if (dependents.length === 0) return;

  const plans = new Map(rewritten.map((plan) => [keyText(keyOf(plan.row)), plan]));
  const graphs = await readGraphs(session, dependents, plans);
  const stored = await calendarsOf(session, [...graphs.before.values(), ...graphs.after.values()]);
  const before = new InstantGraph(graphs.before, stored);
  const after = new InstantGraph(graphs.after, new Map([...stored, ...context.calendars]));

  const isStored = (job: StoredJob, trigger: NamedTrigger): boolean =>
    graphs.before
      .get(keyText(job))
      ?.job.triggers.some((old) => old.dependsOn && dependentSeries(job, old) === dependentSeries(job, trigger)) ??
    false;
  const refuse = (path: Issue["path"], job: StoredJob, trigger: NamedTrigger): never => {
    const message = `${labelFor(actor, job)} would never fire, since ${noSharedInstant(actor, job, trigger, "would have")}`;
    throw invalidInput([{ path, message }]);
  };

  await new Pacer().each(dependents, (row) => {
    const job = graphs.after.get(keyText(keyOf(row)))?.job;
    for (const [t, trigger] of job?.triggers.entries() ?? []) {
      if (!joinsRuns(trigger) || after.canFire(job!, trigger)) continue;
      if (!isStored(job!, trigger))
        refuse([...plans.get(keyText(job!))!.path, "triggers", t, "dependsOn"], job!, trigger);
      // Taking a job's schedule away is how one stops it, and what follows it.
      if (after.eachHasInstants(job!, trigger) && before.canFire(job!, trigger)) {
        const cause = moved.find((plan) => after.isUpstream(keyOf(plan.row), job!));
        refuse([...(cause?.path ?? []), "triggers"], job!, trigger);
      }
    }
  });
}
