/** Turns a request, such as "rename a's first trigger", into the call that it means at this point of a scenario. */
import { JOBS, type Request, type TriggerChoice } from "./operations.js";
import { type Call, groupOf, historyLine, type RecordFacts, type Schedule, type Scope } from "./reference/terms.js";
import { EVERY_GROUP, type World } from "./reference/world.js";

function placed(choice: TriggerChoice, name: string, job: string, world: World) {
  const { now } = world;
  const base = now - (now % 10_000);
  let schedule: Schedule = choice.schedule;
  if (schedule.kind === "at") schedule = { ...schedule, time: base + schedule.time };
  if (schedule.kind === "every" && schedule.startAt !== undefined)
    schedule = { ...schedule, startAt: base + schedule.startAt };
  if (schedule.kind === "dependsOn") {
    // A job depends only on earlier ones, so there is no cycle.
    const earlier = JOBS.filter((other) => other < job && (world.jobs[other] || job === "b"));
    const jobs = [...new Set(schedule.jobs.map((other) => nth(earlier, JOBS.indexOf(other))!))];
    schedule = earlier.length > 0 ? { ...schedule, jobs } : { kind: "cron", period: 20_000 };
  }
  return { ...choice, name, schedule };
}

function pausedScopes(world: World): Scope[] {
  return [
    ...world.pausedGroups.map((group): Scope => (group === EVERY_GROUP ? "cluster" : { group })),
    ...Object.entries(world.jobs).flatMap(([job, { paused, triggers }]) => [
      ...(paused ? [{ job }] : []),
      ...triggers.filter((trigger) => trigger.paused).map(({ name }) => ({ job, trigger: name })),
    ]),
  ];
}

const nth = <T>(items: T[], pick: number): T | undefined => items[pick % items.length];

/** Most requests for a job that does not exist go to one that does, so that few are merely refused. */
function existing(world: World, job: string): string {
  return world.jobs[job] || job === "d" ? job : (nth(Object.keys(world.jobs), JOBS.indexOf(job)) ?? job);
}

/** The latest first, and in the same order every time. */
function linesOf(runs: RecordFacts[]): string[] {
  const order = (a: RecordFacts, b: RecordFacts) =>
    b.scheduledAt - a.scheduledAt || historyLine(a).localeCompare(historyLine(b));
  return runs.toSorted(order).map(historyLine);
}

/** Undefined if there is nothing for it to act on. `label` names a run that the call makes. */
export function callFor(request: Request, world: World, label: string): Call | undefined {
  const { now } = world;
  if ("job" in request && request.do !== "put") request = { ...request, job: existing(world, request.job) };
  const definition = "job" in request ? world.jobs[request.job]?.definition : undefined;
  switch (request.do) {
    case "put": {
      const { job: name, overlap, work } = request;
      const triggers = request.triggers.map((choice, i) => placed(choice, `t${i}`, name, world));
      return { call: "put", job: { name, overlap, work, triggers } };
    }
    case "edit":
      return definition && { call: "put", job: { ...definition, ...request.change } };
    case "reschedule":
    case "rename": {
      if (!definition?.triggers.length) return undefined;
      const index = request.index % definition.triggers.length;
      const old = definition.triggers[index]!;
      const trigger =
        request.do === "rename"
          ? { ...old, name: `${old.name[0] === "t" ? "u" : "t"}${index}` }
          : placed(request.trigger, old.name, request.job, world);
      return { call: "put", job: { ...definition, triggers: definition.triggers.with(index, trigger) } };
    }
    case "delete":
      return { call: "delete", job: request.job };
    case "run":
      return { call: "run", job: request.job, label };
    case "pause": {
      const { job, scope } = request;
      if (scope === "cluster" || scope === "group")
        return { call: "pause", scope: scope === "group" ? { group: groupOf(job) } : scope };
      const trigger = scope === "trigger" ? definition?.triggers[0]?.name : undefined;
      return definition && { call: "pause", scope: { job, trigger } };
    }
    case "resume": {
      const scope = nth(pausedScopes(world), request.pick);
      return scope && { call: "resume", scope };
    }
    case "cancel":
    case "retry": {
      const unsuccessful = world.history.filter(({ state }) => state !== "succeeded");
      const retriable = request.pick < 4 && unsuccessful.length > 0 ? unsuccessful : [...world.history];
      const run = nth(linesOf(request.do === "cancel" ? world.open : retriable), request.pick);
      return run === undefined ? undefined : { call: request.do, run };
    }
    case "schedule":
      return { call: "schedule", oneOff: { ...request.oneOff, label } };
    case "cancelByKey":
    case "getByKey":
      return { call: request.do, group: request.group, key: request.key };
    case "override":
      return { call: "override", name: request.name, kind: request.kind, amount: request.amount };
    case "backfill": {
      const { job, ago, length, all, force } = request;
      return { call: "backfill", job, from: now - ago - length, to: now - ago, all, force };
    }
    case "cancelBackfill": {
      const running = world.backfills.flatMap((backfill, i) => (backfill.running ? [i] : []));
      const index = nth(running, request.pick);
      return index === undefined ? undefined : { call: "cancelBackfill", index };
    }
  }
}
