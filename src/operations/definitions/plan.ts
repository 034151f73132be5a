/** Works out all that a write of definitions would do, reading but not writing. A dry run stops after this. */
import { isDeepStrictEqual } from "node:util";
import sql, { empty } from "sql-template-tag";
import type { Calendar } from "../../model/calendar.js";
import { CarillonError, invalidInput, type Issue } from "../../model/errors.js";
import { type JobKey, jobLabel } from "../../model/fields.js";
import { hashText, SHARDS } from "../../model/ids.js";
import type { ParsedJob } from "../../model/job.js";
import { LIMITS } from "../../model/limits.js";
import { suggest } from "../../model/validate.js";
import { mapPaced, Pacer } from "../../runtime/pacer.js";
import { readCalendars } from "../../store/jobs/calendars.js";
import { calendarNames, definitionOf, type StoredJob } from "../../store/jobs/definitions.js";
import { EVERY_GROUP, readPausedGroups } from "../../store/jobs/paused-groups.js";
import { findJobs, keyOf, keyText } from "../../store/jobs/rows.js";
import { PAUSED_BY, readTriggers, spentDelays } from "../../store/jobs/triggers.js";
import type { Session } from "../../store/session.js";
import type { JobRow, TriggerRow } from "../../store/tables.js";
import { mayTouch } from "../calls/access.js";
import type { Actor } from "../calls/operation.js";
import { contains } from "../calls/paging.js";
import { type Edge, planDependencies } from "./dependencies.js";
import { planTriggers, type Surroundings, type TriggerPlan } from "./plan-triggers.js";
import { nameTriggers } from "./trigger-names.js";

export const OUTCOMES = ["created", "updated", "unchanged", "kept", "deleted"] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface DefinitionsRequest {
  jobs?: ParsedJob[];
  calendars?: Record<string, Calendar>;
  /** Rows of jobs to delete, already locked. */
  remove?: JobRow[];
  /** Who puts them; by hand if left out. */
  source?: string | undefined;
  /** What to do with a job that belongs to someone else. */
  onConflict: "refuse" | "keep" | "force";
  ifAbsent?: boolean;
  prune?: boolean;
  /** Takes the definitions lock alone, where the request does not show the need by itself. */
  alone?: boolean;
  /** For jobs declared by an executor, a hash of each. One that has been seen before is not applied again. */
  declarations?: string[] | undefined;
  /** Where errors say that job number `index` is; `jobs[index]` if left out. */
  pathOf?: (index: number) => Issue["path"];
}

export interface JobPlan {
  outcome: Outcome;
  /** Why it was kept. */
  reason?: string;
  old: JobRow | undefined;
  /** The same object as `old` if there is nothing to write. */
  row: JobRow;
  /** Neither is kept for a job whose definition and triggers are left alone. */
  before: StoredJob | undefined;
  after: StoredJob | undefined;
  initial?: ParsedJob["initial"];
  path: Issue["path"];
  oldTriggers?: TriggerRow[];
  /** Set if the job's triggers are to be rewritten. */
  triggers?: TriggerPlan;
}

export interface DefinitionsPlan extends Surroundings {
  /** The jobs asked for, in order, then the deleted ones. */
  jobs: JobPlan[];
  /** Jobs that are touched only because a calendar of theirs changes. */
  replanned: JobPlan[];
  calendarOutcomes: { name: string; outcome: Outcome }[];
  edges: Edge[];
}

export interface Planning {
  actor: Actor;
  now: number;
  /** The first of as many unused job numbers as the request has jobs. */
  firstNumber: number;
  lock: boolean;
}

const DECLARATIONS_KEPT = 50;

function sameDefinition(text: string, before: StoredJob | undefined): boolean {
  const unordered = (job: StoredJob): object => ({ ...job, triggers: new Map(job.triggers.map((t) => [t.name, t])) });
  return before !== undefined && isDeepStrictEqual(unordered(before), unordered(JSON.parse(text) as StoredJob));
}

function blankRow(key: JobKey, number: number, now: number): JobRow {
  return {
    job_group: key.group,
    name: key.name,
    id: number * SHARDS + (hashText(keyText(key)) % SHARDS),
    version: 0,
    definition: null,
    pool: "",
    task: "",
    paused: 0,
    source: null,
    declared: null,
    calendars: null,
    last_trigger: 0,
    created_at: now,
    updated_at: now,
  };
}

function planJob(request: DefinitionsRequest, index: number, old: JobRow | undefined, planning: Planning): JobPlan {
  const { initial, ...given } = request.jobs![index]!;
  const path = request.pathOf?.(index) ?? ["jobs", index];
  const after: StoredJob = { ...given, triggers: nameTriggers(given.triggers, [...path, "triggers"]) };
  const definition = JSON.stringify(after);
  if (Buffer.byteLength(definition) > LIMITS.definition) {
    throw invalidInput([{ path, message: `the job's definition is over the limit of ${LIMITS.definition} bytes` }]);
  }

  const exists = Boolean(old?.definition);
  const identical = definition === old?.definition;
  const before = old && !identical ? definitionOf(old) : undefined;
  const source = request.source ?? null;
  const hash = request.declarations?.[index];
  const seen = old?.declared ? (JSON.parse(old.declared) as string[]) : [];
  const known = hash !== undefined && seen.includes(hash);
  const declared = hash && !known ? JSON.stringify([...seen, hash].slice(-DECLARATIONS_KEPT)) : (old?.declared ?? null);
  const leave = (outcome: Outcome, row: JobRow, reason?: string): JobPlan => ({
    outcome,
    reason,
    old,
    row,
    before: undefined,
    after: undefined,
    path,
  });

  if (exists && (identical || sameDefinition(definition, before))) {
    // A source adopts a job that it agrees with, if nobody else has a claim.
    const owner = source !== null && (old!.source === null || request.onConflict === "force") ? source : old!.source;
    return leave(
      "unchanged",
      owner === old!.source && declared === old!.declared ? old! : { ...old!, source: owner, declared },
    );
  }
  if (exists && request.ifAbsent) return leave("kept", old!, "it exists");
  if (known)
    return leave(
      "kept",
      old!,
      "this definition was declared before, and has since been replaced or deleted; to go back to it, change the task's revision",
    );
  if (exists && old!.source !== source && request.onConflict !== "force") {
    const reason = old!.source === null ? "it was last put by hand" : `it belongs to the source "${old!.source}"`;
    if (request.onConflict === "keep") return leave("kept", old!, reason);
    throw new CarillonError(
      "conflict",
      `cannot change ${jobLabel(after)}: ${reason}; use force (--force) to take it over`,
    );
  }

  const base = old ?? blankRow(after, planning.firstNumber + index, planning.now);
  const calendars = calendarNames(after.triggers);
  const row: JobRow = {
    ...base,
    version: base.version + 1,
    definition,
    pool: after.executor,
    task: after.task ?? after.name,
    paused: exists ? base.paused : Number(initial?.paused ?? false),
    source,
    declared,
    calendars: calendars.length > 0 ? JSON.stringify(calendars) : null,
    created_at: exists ? base.created_at : planning.now,
    updated_at: planning.now,
  };
  return {
    outcome: exists ? "updated" : "created",
    old,
    row,
    before,
    after,
    initial: exists ? undefined : initial,
    path,
  };
}

function planDeletion(old: JobRow, now: number): JobPlan {
  const row = {
    ...old,
    version: old.version + 1,
    definition: null,
    source: null,
    calendars: null,
    paused: 0,
    updated_at: now,
  };
  return { outcome: "deleted", old, row, before: definitionOf(old), after: undefined, path: [] };
}

export function usersOfCalendar(session: Session, name: string, lock = false): Promise<JobRow[]> {
  return session
    .all<JobRow>(sql`SELECT * FROM {jobs} t WHERE calendars IS NOT NULL AND ${contains("calendars", JSON.stringify(name))}
      ${lock ? session.dialect.forUpdate : empty}`)
    .then((rows) => rows.filter((row) => (JSON.parse(row.calendars!) as string[]).includes(name)));
}

async function requireCalendars(session: Session, { after, path }: JobPlan, world: Surroundings): Promise<void> {
  for (const [t, trigger] of after!.triggers.entries()) {
    const at = (trigger.exclude ?? []).findIndex((each) => typeof each === "string" && !world.calendars.has(each));
    if (at < 0) continue;
    const name = trigger.exclude![at] as string;
    const stored = await session.all<{ name: string }>(sql`SELECT name FROM {calendars}`);
    const hint = suggest(name, [...world.calendars.keys(), ...stored.map((row) => row.name)]);
    throw invalidInput([
      { path: [...path, "triggers", t, "exclude", at], message: `there is no calendar "${name}"${hint}` },
    ]);
  }
}

export async function planDefinitions(
  session: Session,
  request: DefinitionsRequest,
  planning: Planning,
): Promise<DefinitionsPlan> {
  const { actor, now, lock } = planning;
  const asked = request.jobs ?? [];
  const keys = new Set<string>();
  await mapPaced(asked, (job, i) => {
    if (keys.size === keys.add(keyText(job)).size) {
      throw invalidInput([{ path: ["jobs", i, "name"], message: `${jobLabel(job)} is given twice` }]);
    }
  });

  const [found, pausedGroups] = await Promise.all([findJobs(session, asked, lock), readPausedGroups(session)]);
  const owned = request.prune
    ? await session.all<JobRow>(
        sql`SELECT * FROM {jobs} t WHERE source = ${request.source} ${lock ? session.dialect.forUpdate : empty}`,
      )
    : [];
  const doomed = [...(request.remove ?? []), ...owned.filter((row) => !keys.has(keyText(keyOf(row))))];
  // A prune finds its jobs only here, so they cannot have been checked before.
  if (doomed.some((row) => !mayTouch(actor, row.job_group))) {
    throw new CarillonError("forbidden", "this would delete jobs in a group that this token may not use");
  }
  const jobs = [
    ...(await mapPaced(asked, (job, i) => planJob(request, i, found.get(keyText(job)), planning))),
    ...(await mapPaced(doomed, (row) => planDeletion(row, now))),
  ];
  const edits = jobs.filter((plan) => plan.row.version !== plan.old?.version);

  const given = Object.entries(request.calendars ?? {});
  const stored = await readCalendars(
    session,
    given.map(([name]) => name),
  );
  const calendarOutcomes = given.map(([name, calendar]): { name: string; outcome: Outcome } => ({
    name,
    outcome: !stored.has(name)
      ? "created"
      : JSON.stringify(stored.get(name)) === JSON.stringify(calendar)
        ? "unchanged"
        : "updated",
  }));
  const touched = new Set(given.length > 0 ? edits.map((plan) => plan.row.id) : []);
  const replanned: JobPlan[] = [];
  const pacer = new Pacer();
  for (const { name } of calendarOutcomes.filter(({ outcome }) => outcome !== "unchanged")) {
    for (const row of await usersOfCalendar(session, name, lock)) {
      if (pacer.isDue) await pacer.rest();
      const job = definitionOf(row);
      if (!job || touched.has(row.id)) continue;
      touched.add(row.id);
      replanned.push({ outcome: "unchanged", old: row, row, before: job, after: job, path: [jobLabel(job)] });
    }
  }

  const rewritten = [...edits, ...replanned];
  // A job's row lists its calendars, so most jobs need no look at their triggers.
  const excluding = rewritten.filter(({ old, row }) => old?.calendars ?? row.calendars);
  const oldCalendars = await readCalendars(
    session,
    calendarNames(excluding.flatMap(({ before, after }) => [...(before?.triggers ?? []), ...(after?.triggers ?? [])])),
  );
  const world = { now, oldCalendars, calendars: new Map([...oldCalendars, ...given]) };
  const rows = await readTriggers(
    session,
    rewritten.flatMap(({ old }) => (old ? [old.id] : [])),
    lock,
  );
  for (const plan of rewritten) {
    if (pacer.isDue) await pacer.rest();
    const { row, before, after, initial, path } = plan;
    if (row.calendars) await requireCalendars(session, plan, world);
    const paused =
      (row.paused ? PAUSED_BY.job : 0) |
      (pausedGroups.has(row.job_group) ? PAUSED_BY.group : 0) |
      (pausedGroups.has(EVERY_GROUP) ? PAUSED_BY.all : 0);
    plan.oldTriggers = rows.get(row.id) ?? [];
    const job = plan.old?.definition ? plan.old : row;
    const spent = before && after ? await spentDelays(session, before, plan.oldTriggers) : [];
    plan.triggers = planTriggers(
      { job, before, after: after?.triggers ?? [], rows: plan.oldTriggers, spent, paused, initial, path },
      world,
    );
    if (row.last_trigger !== plan.triggers.lastNumber) plan.row = { ...row, last_trigger: plan.triggers.lastNumber };
  }
  return { ...world, jobs, replanned, calendarOutcomes, edges: await planDependencies(session, edits, actor) };
}
