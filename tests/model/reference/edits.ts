/** What puts, deletions and pauses do: docs/guides/jobs.md, and "Edits and pauses" in docs/reference/guarantees.md. */
import { carryFires } from "./dependents.js";
import { instantAfter, overdue } from "./instants.js";
import { afterNewThreshold, afterPause, afterWaitingBehindRun } from "./misfires.js";
import { cancel, finish, fire } from "./runs.js";
import { type JobDefinition, meaningOf, type Schedule, type Scope, type TriggerDefinition } from "./terms.js";
import { EVERY_GROUP, isPaused, type Job, type Trigger, type World } from "./world.js";

/** Where a new schedule starts: from now, and never at an instant that the job's removed triggers have fired. */
function firstInstant(world: World, job: string, schedule: Schedule, replaces: boolean) {
  const { now } = world;
  const fired = world.lastFires.filter((each) => each.job === job).map(({ instant }) => instant);
  if (schedule.kind === "at") return { anchor: now, next: fired.includes(schedule.time) ? Infinity : schedule.time };
  const latest = Math.max(...fired);
  if (schedule.kind === "delay" || (schedule.kind === "every" && schedule.startAt === undefined)) {
    const earliest = replaces ? now + schedule.period : Math.max(now, latest + 1);
    return { anchor: earliest, next: earliest };
  }
  const startsNow = schedule.kind === "every" && schedule.startAt === now;
  return { anchor: now, next: instantAfter({ schedule, anchor: now }, Math.max(startsNow ? now - 1 : now, latest)) };
}

/** `replaced` are the triggers that the same edit takes away. A pause passes to the successor of the same name. */
function newTrigger(world: World, job: string, definition: TriggerDefinition, replaced: Trigger[]): Trigger {
  const predecessor = replaced.find(({ name }) => name === definition.name);
  return {
    ...definition,
    ...firstInstant(world, job, definition.schedule, replaced.length > 0),
    id: ++world.triggersMade,
    paused: predecessor?.paused ?? false,
    last: -Infinity,
    seenAt: -Infinity,
    missedThrough: -Infinity,
    doubtfulThrough: -Infinity,
    behindOwnRunAt: -Infinity,
    outageEndedAt: -Infinity,
  };
}

/** The first `waiting[i]` instants that a trigger owes still run, and the rest are recorded as misfired. */
function retire(world: World, job: Job, triggers: Trigger[], waiting: number[] = []) {
  for (const [i, trigger] of triggers.entries()) {
    for (let left = waiting[i] ?? 0; left > 0; left--) fire(world, job, trigger, false).priority = trigger.priority;
    if (trigger.next <= world.now) finish(world, fire(world, job, trigger, true), "misfired");
    world.lastFires = [...world.lastFires, { job: job.definition.name, instant: trigger.last }];
  }
}

function addVersion(world: World, job: string) {
  const triggers = world.jobs[job]?.triggers.map((trigger) => ({ ...trigger }));
  world.versions = [...world.versions, { job, from: world.now, triggers }];
}

const upstreamsOf = ({ triggers }: JobDefinition) =>
  triggers.flatMap(({ schedule }) => (schedule.kind === "dependsOn" ? schedule.jobs : []));

const sameName = (a: TriggerDefinition, b: TriggerDefinition) => a.name === b.name;
const sameSchedule = (a: TriggerDefinition, b: TriggerDefinition) => meaningOf(a.schedule) === meaningOf(b.schedule);
const bothDepend = (a: TriggerDefinition, b: TriggerDefinition) =>
  [a, b].every(({ schedule }) => schedule.kind === "dependsOn");

/** For each wanted trigger, the old one that it is. A dependent stays itself when its list is edited. */
function match(wanted: TriggerDefinition[], old: Trigger[]): (Trigger | undefined)[] {
  const kept: (Trigger | undefined)[] = wanted.map(() => undefined);
  const oldestFirst = old.toSorted((a, b) => a.id - b.id);
  for (const tests of [[sameName, sameSchedule], [sameSchedule], [sameName, bothDepend], [bothDepend]]) {
    wanted.forEach((trigger, i) => {
      kept[i] ??= oldestFirst.find((each) => !kept.includes(each) && tests.every((test) => test(each, trigger)));
    });
  }
  return kept;
}

/** For the triggers that a put replaces, each way to count the instants that were waiting for room. That is left open. */
export function waitingCounts(world: World, { name, triggers }: JobDefinition): number[][] {
  const job = world.jobs[name];
  const kept = match(triggers, job?.triggers ?? []);
  let ways: number[][] = [[]];
  if (!job || kept.every(Boolean)) return ways;
  for (const trigger of job.triggers.filter((each) => !kept.includes(each))) {
    const most = isPaused(world, job, trigger) ? 0 : overdue(trigger, world.now).length;
    ways = ways.flatMap((way) => Array.from({ length: most + 1 }, (_, count) => [...way, count]));
  }
  return ways;
}

export function put(world: World, definition: JobDefinition, waiting: number[]): string {
  const { name } = definition;
  if (upstreamsOf(definition).some((upstream) => !world.jobs[upstream])) return "invalid";
  const job = (world.jobs[name] ??= { definition, triggers: [], paused: false });
  const kept = match(definition.triggers, job.triggers);
  const removed = job.triggers.filter((trigger) => !kept.includes(trigger));
  retire(world, job, removed, waiting);
  const isBusy = world.open.some(
    (run) => run.job === name && run.holdsSince !== undefined && run.backfill === undefined,
  );
  if (isBusy && job.definition.overlap !== "allow" && definition.overlap !== job.definition.overlap)
    for (const trigger of job.triggers) afterWaitingBehindRun(trigger, world.now);
  // While overlap was allowed, no run kept an instant waiting.
  if (job.definition.overlap === "allow")
    for (const run of world.open) if (run.job === name && run.startedAt !== undefined) run.startedAt = world.now;
  job.definition = definition;
  job.triggers = definition.triggers.map((wanted, i) => {
    if (!kept[i]) return newTrigger(world, name, wanted, removed);
    carryFires(world, name, kept[i].schedule, wanted.schedule);
    const edited = { ...kept[i], ...wanted };
    if (wanted.threshold > kept[i].threshold) afterNewThreshold(edited, world.now);
    return edited;
  });

  addVersion(world, name);
  return "ok";
}

export function remove(world: World, name: string): string {
  const job = world.jobs[name]!;
  if (Object.values(world.jobs).some(({ definition }) => upstreamsOf(definition).includes(name))) return "conflict";
  delete world.jobs[name];
  retire(world, job, job.triggers);
  addVersion(world, name);
  for (const run of world.open.filter((each) => each.job === name)) {
    if (run.state === "pending") cancel(world, run);
    else run.orphaned = true;
  }
  for (const backfill of world.backfills) if (backfill.job === name) backfill.running = false;
  return "ok";
}

export function setPaused(world: World, scope: Scope, paused: boolean) {
  const pausedTriggers = () =>
    Object.values(world.jobs).flatMap((job) => job.triggers.filter((trigger) => isPaused(world, job, trigger)));
  const before = pausedTriggers();
  if (scope === "cluster" || "group" in scope) {
    const group = scope === "cluster" ? EVERY_GROUP : scope.group;
    world.pausedGroups = [...world.pausedGroups.filter((each) => each !== group), ...(paused ? [group] : [])];
  } else {
    const job = world.jobs[scope.job]!;
    (job.triggers.find(({ name }) => name === scope.trigger) ?? job).paused = paused;
  }
  const after = pausedTriggers();
  for (const trigger of before) if (!after.includes(trigger)) afterPause(trigger, world.now);
}
