/** One state that a correct scheduler could be in. */
import type { Use } from "./limits.js";
import {
  type Ending,
  groupOf,
  type JobDefinition,
  type RecordFacts,
  type TriggerDefinition,
  type Work,
} from "./terms.js";

export interface Trigger extends TriggerDefinition {
  /** Stays while the schedule does, whatever the name. */
  id: number;
  /** When the schedule began. */
  anchor: number;
  /** The oldest instant that is not in history; Infinity if there is none. */
  next: number;
  /** The latest instant that is. */
  last: number;
  paused: boolean;
  /** When it was last seen unpaused by a live scheduler. Later instants have not begun to wait. */
  seenAt: number;
  /** The misfire policy must decide about instants up to the first of these times, and may up to the second. */
  missedThrough: number;
  doubtfulThrough: number;
  /** When a run of its job last ended that had kept it waiting. */
  behindOwnRunAt: number;
  outageEndedAt: number;
}

export interface Job {
  definition: JobDefinition;
  paused: boolean;
  triggers: Trigger[];
}

/** The triggers that a job had from one edit to the next. */
export interface Version {
  job: string;
  from: number;
  /** Undefined while it was deleted. */
  triggers: readonly Trigger[] | undefined;
}

export interface Attempt {
  work: Work;
  uses: readonly Use[];
  /** Undefined until the task has been called. */
  endsAt?: number;
  stopped?: "cancelled" | "timed-out" | "lost";
}

export interface Run extends RecordFacts {
  group: string;
  trigger?: number;
  /** When it may next start. */
  dueAt: number;
  /** Undefined where the manual gives it none. */
  priority?: number;
  /** Only one-off work has its own. */
  work?: Work;
  task?: string;
  key?: string;
  upstream?: unknown[];
  backfill?: number;
  /** Since when it has held its job's place. */
  holdsSince?: number;
  /** When its task was first called since then. */
  startedAt?: number;
  /** When its latest attempt began, or is to begin. */
  sentAt?: number;
  /** It has held its place through a restart. */
  adopted?: boolean;
  /** When a fire with limits got this run, to wait as. */
  joinedAt?: number;
  current?: Readonly<Attempt>;
  recoveries?: number;
  cancelled?: boolean;
  /** Its job was deleted while it ran. */
  orphaned?: boolean;
  retriedByHand?: boolean;
  /** Its latest attempt waits for a step, or has. While that is for children, it is due at Infinity. */
  postponed?: boolean;
  hasRunStep?: boolean;
  sleepsUntil?: number;
  parent?: Readonly<{ label: string; index: number }>;
  /** Its parent has been cancelled. */
  isToBeCancelled?: boolean;
}

export interface Key {
  task: string;
  label: string;
  expiresAt: number;
}

export interface Backfill {
  job: string;
  from: number;
  to: number;
  running: boolean;
  left: readonly { instant: number; trigger: Trigger }[];
  nextAt: number;
}

/** What is `readonly` is shared between copies, so it is replaced and never changed. */
export interface World {
  now: number;
  /** The pool's concurrency; 0 while the scheduler stops. */
  slots: number;
  jobs: Record<string, Job>;
  open: Run[];
  backfills: Backfill[];
  history: readonly Readonly<Run>[];
  versions: readonly Version[];
  pausedGroups: readonly string[];
  keys: Readonly<Record<string, Readonly<Key>>>;
  /** The starts that may still count against a rate. */
  starts: readonly { count: string; countsUntil: number }[];
  /** By a limit's name. */
  overrides: Readonly<Record<string, number | undefined>>;
  /** By a parent's label: how each of its children has ended. */
  calls: Readonly<Record<string, Readonly<{ endings: readonly (Ending | undefined)[]; changedAt: number }>>>;
  /** Dependent jobs that have yet to look at an instant. */
  notices: readonly { job: string; instant: number }[];
  /** Every fire of a dependent. Like the next two, it outlasts history. */
  dependentFires: readonly { series: string; trigger: number; instant: number }[];
  /** For each waiting dependent and instant, the ended runs of its upstream jobs. */
  keptRuns: Readonly<Record<string, readonly Run[]>>;
  /** The last instant of each trigger that has been removed. */
  lastFires: readonly { job: string; instant: number }[];
  /** History before this time may have been deleted. */
  prunedBefore: number;
  triggersMade: number;
  /** The calls of tasks and ends of runs that have yet to be compared with the scheduler's. */
  events: readonly string[];
}

export function emptyWorld(slots: number): World {
  return {
    now: 0,
    slots,
    jobs: {},
    open: [],
    backfills: [],
    history: [],
    versions: [],
    pausedGroups: [],
    keys: {},
    starts: [],
    overrides: {},
    calls: {},
    notices: [],
    dependentFires: [],
    keptRuns: {},
    lastFires: [],
    prunedBefore: -Infinity,
    triggersMade: 0,
    events: [],
  };
}

export function copyOf(world: World): World {
  const jobs: World["jobs"] = {};
  for (const [name, job] of Object.entries(world.jobs))
    jobs[name] = { ...job, triggers: job.triggers.map((trigger) => ({ ...trigger })) };
  const open = world.open.map((run) => ({ ...run }));
  return { ...world, jobs, open, backfills: world.backfills.map((backfill) => ({ ...backfill })) };
}

export const EVERY_GROUP = "*";

export const isGroupPaused = (world: World, group: string) =>
  world.pausedGroups.includes(group) || world.pausedGroups.includes(EVERY_GROUP);

export const isJobPaused = (world: World, job: Job) => job.paused || isGroupPaused(world, groupOf(job.definition.name));

export const isPaused = (world: World, job: Job, trigger: Trigger) => trigger.paused || isJobPaused(world, job);

export const jobOf = (world: World, run: Run): Job | undefined => world.jobs[run.job ?? ""];

/** A job's run goes by the job's present definition, and has none once that is deleted. */
export const workOf = (world: World, run: Run): Work | undefined => run.work ?? jobOf(world, run)?.definition.work;

export const runsOf = (world: World, job: string) => [...world.open, ...world.history].filter((run) => run.job === job);

export function addRun(world: World, facts: Pick<Run, "job" | "source" | "origin" | "scheduledAt"> & Partial<Run>) {
  const group = facts.group ?? groupOf(facts.job!);
  const run: Run = {
    group,
    missed: 0,
    attempt: 0,
    state: "pending",
    finishedAt: undefined,
    dueAt: world.now,
    ...facts,
  };
  world.open.push(run);
  return run;
}
