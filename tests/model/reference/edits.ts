/** What puts, deletions and pauses do: "What a put changes" and "Pausing" in docs/jobs.md. */
import { isDeepStrictEqual } from "node:util";
import { instantAfter } from "./instants.js";
import { afterPause } from "./misfires.js";
import { cancel, finish, fire } from "./runs.js";
import type { JobDefinition, Scope, TriggerDefinition } from "./terms.js";
import { EVERY_GROUP, isPaused, type Job, type Trigger, type World } from "./world.js";

/** A new or changed schedule counts from now. `replaced` are the triggers that the same edit takes away. */
function newTrigger(world: World, definition: TriggerDefinition, replaced: Trigger[]): Trigger {
  const { now } = world;
  const { schedule, name } = definition;
  const waits = replaced.length > 0 && (schedule.kind === "every" || schedule.kind === "delay");
  const anchor = waits ? now + schedule.period : now;
  const heir = replaced.find((old) => old.name === name) ?? (replaced.length === 1 ? replaced[0] : undefined);
  const startsNow = schedule.kind === "every" && (schedule.startAt ?? anchor) === now;
  // An instant that was stored ahead of its time has fired, for the schedule that takes over too.
  const after = Math.max(startsNow ? now - 1 : now, (heir?.last ?? -Infinity) > now ? heir!.last : -Infinity);
  const next =
    schedule.kind === "at"
      ? schedule.time
      : schedule.kind === "delay"
        ? anchor
        : instantAfter({ schedule, anchor }, after);
  const never = { last: -Infinity, seenAt: -Infinity, missedThrough: -Infinity, doubtfulThrough: -Infinity };
  return { ...definition, ...never, id: ++world.triggersMade, anchor, next, paused: heir?.paused ?? false };
}

function recordOwed(world: World, job: Job, removed: Trigger[]) {
  for (const trigger of removed)
    if (trigger.next <= world.now) finish(world, fire(world, job, trigger, true), "misfired");
}

function addVersion(world: World, job: string) {
  const triggers = world.jobs[job]?.triggers.map((trigger) => ({ ...trigger }));
  world.versions = [...world.versions, { job, from: world.now, triggers }];
}

const upstreamsOf = ({ triggers }: JobDefinition) =>
  triggers.flatMap(({ schedule }) => (schedule.kind === "dependsOn" ? schedule.jobs : []));

export function put(world: World, definition: JobDefinition): string {
  if (upstreamsOf(definition).some((name) => !world.jobs[name])) return "invalid";
  const old = world.jobs[definition.name];
  const left = [...(old?.triggers ?? [])];
  const take = (wanted: TriggerDefinition, byName: boolean) => {
    const index = left.findIndex(
      ({ name, schedule }) => (!byName || name === wanted.name) && isDeepStrictEqual(schedule, wanted.schedule),
    );
    return index < 0 ? undefined : left.splice(index, 1)[0];
  };
  const triggers = definition.triggers
    .map((wanted) => take(wanted, true))
    .map((kept, i) => kept ?? take(definition.triggers[i]!, false))
    .map((kept, i) =>
      kept ? { ...kept, ...definition.triggers[i]! } : newTrigger(world, definition.triggers[i]!, left),
    );

  const job = (world.jobs[definition.name] = { definition, triggers, paused: old?.paused ?? false });
  for (const each of triggers)
    if (each.next <= world.now) each.doubtfulThrough = Math.max(each.doubtfulThrough, world.now); // FAULT room
  recordOwed(world, job, left);
  addVersion(world, definition.name);
  return "ok";
}

export function remove(world: World, name: string): string {
  const job = world.jobs[name]!;
  if (Object.values(world.jobs).some(({ definition }) => upstreamsOf(definition).includes(name))) return "conflict";
  delete world.jobs[name];
  recordOwed(world, job, job.triggers);
  addVersion(world, name);
  for (const run of world.open) if (run.job === name && run.state === "pending") cancel(world, run);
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
