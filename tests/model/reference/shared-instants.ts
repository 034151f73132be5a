/** When a put is refused because a dependent's jobs would have no instant in common: docs/guides/dependencies.md. */
import { instantsBetween } from "./instants.js";
import { meaningOf, type Schedule } from "./terms.js";
import type { World } from "./world.js";

type Dependency = Extract<Schedule, { kind: "dependsOn" }>;

/** The scenarios' schedules all repeat well within this. */
const LOOK_AHEAD = 300_000;

function comingInstants(world: World, job: string): number[] {
  return world.jobs[job]!.triggers.flatMap((trigger) =>
    trigger.schedule.kind === "dependsOn"
      ? sharedInstants(world, trigger.schedule)
      : instantsBetween(trigger, Math.max(world.now, trigger.next - 1), world.now + LOOK_AHEAD),
  );
}

function sharedInstants(world: World, { jobs }: Dependency): number[] {
  return jobs.map((job) => comingInstants(world, job)).reduce((a, b) => a.filter((instant) => b.includes(instant)));
}

/** The dependents that need the runs of several jobs together, each under a name that stays while its list does. */
function joins(world: World): [string, Dependency][] {
  return Object.entries(world.jobs).flatMap(([name, { triggers }]) =>
    triggers.flatMap(({ schedule }): [string, Dependency][] =>
      schedule.kind === "dependsOn" && schedule.jobs.length > 1 && schedule.on !== "failure"
        ? [[`${name} ${meaningOf(schedule)}`, schedule]]
        : [],
    ),
  );
}

function isRegular(world: World, job: string): boolean {
  const { triggers } = world.jobs[job]!;
  const recurs = (schedule: Schedule) =>
    schedule.kind === "cron" || (schedule.kind === "every" && schedule.repeat === undefined);
  return triggers.length > 0 && triggers.every(({ schedule }) => recurs(schedule));
}

/** Whether the put that led from one world to the other is refused. The manual settles it for schedules that recur for ever. */
export function isRefused(before: World, after: World): boolean[] {
  const parted = joins(after).filter(([, dependency]) => sharedInstants(after, dependency).length === 0);
  if (parted.length === 0) return [false];
  const wasParted = (name: string) =>
    joins(before).some(([old, each]) => old === name && sharedInstants(before, each).length === 0);
  const isPlain = parted.some(([name, { jobs }]) => !wasParted(name) && jobs.every((job) => isRegular(after, job)));
  return isPlain ? [true] : [true, false];
}
