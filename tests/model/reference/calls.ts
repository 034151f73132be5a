/** What each call of the API does, and what it answers: "ok", what it reports, or an error's code. */
import { cancelBackfill, lacksInstants, startBackfill } from "./backfills.js";
import { put, remove, setPaused, waitingCounts } from "./edits.js";
import { setOverride } from "./limits.js";
import { cancel, putBack, setKeyExpiry } from "./runs.js";
import { isRefused } from "./shared-instants.js";
import { afterRetryByHand } from "./task-steps.js";
import { type Call, historyLine, type JobDefinition, type OneOff } from "./terms.js";
import { addRun, copyOf, jobOf, type Run, type World } from "./world.js";

interface Outcome {
  world: World;
  answer: string;
}

function holderOf(world: World, group: string, key: string | undefined) {
  const holder = world.keys[`${group}/${key}`];
  return holder && holder.expiresAt > world.now ? holder : undefined;
}

function takeKey(world: World, group: string, key: string, holder: { task: string; label: string }) {
  world.keys = { ...world.keys, [`${group}/${key}`]: { ...holder, expiresAt: Infinity } };
}

function runOfKey(world: World, group: string, key: string | undefined) {
  const label = holderOf(world, group, key)?.label;
  return [...world.open, ...world.history].find(({ source }) => source === label);
}

function schedule(world: World, { label, task, group, key, replaces, in: wait, priority, work }: OneOff): string {
  const holder = holderOf(world, group, key);
  if (holder && holder.task !== task) return "conflict";
  if (holder && !replaces) return `duplicate of ${holder.label}`;
  const held = runOfKey(world, group, key);
  if (key) takeKey(world, group, key, { task, label });
  const at = world.now + wait;
  const given = { source: label, scheduledAt: at, dueAt: at, priority, work };
  if (held?.state === "pending" && held.attempt === 0) {
    Object.assign(held, given);
    return `duplicate of ${holder!.label}`;
  }
  addRun(world, { job: undefined, origin: "one-off", group, task, key, ...given });
  return "ok";
}

function cancelByKey(world: World, group: string, key: string): string {
  const run = runOfKey(world, group, key);
  if (!run) return "nothing";
  if (world.open.includes(run)) cancel(world, run);
  if (run.attempt === 0)
    world.keys = Object.fromEntries(Object.entries(world.keys).filter(([, held]) => held.label !== run.source));
  return run.source;
}

function retry(world: World, finished: Run): string {
  if (world.open.includes(finished)) return "conflict";
  if (finished.job && !jobOf(world, finished)) return "not-found";
  world.history = world.history.filter((run) => run !== finished);
  const run = { ...finished, finishedAt: undefined, cancelled: undefined, orphaned: undefined, retriedByHand: true };
  putBack(run, world.now);
  world.open.push(run);
  setKeyExpiry(world, run, Infinity);
  if (run.key && !holderOf(world, run.group, run.key))
    takeKey(world, run.group, run.key, { task: run.task!, label: run.source });
  afterRetryByHand(world, run);
  return "ok";
}

function answer(world: World, call: Exclude<Call, { call: "put" }>, run: Run | undefined): string {
  if ("job" in call && !world.jobs[call.job]) return "not-found";
  switch (call.call) {
    case "delete":
      return remove(world, call.job);
    case "schedule":
      return schedule(world, call.oneOff);
    case "cancelByKey":
      return cancelByKey(world, call.group, call.key);
    case "getByKey":
      return runOfKey(world, call.group, call.key)?.source ?? "nothing";
    case "override":
      return setOverride(world, call.name, call.amount);
    case "retry":
      return retry(world, run!);
    case "backfill":
      return startBackfill(world, call);
    case "pause":
    case "resume":
      setPaused(world, call.scope, call.call === "pause");
      return "ok";
    case "run":
      addRun(world, { job: call.job, source: call.label, origin: "manual", scheduledAt: world.now, priority: 5 });
      return "ok";
    case "cancel":
      if (world.open.includes(run!)) cancel(world, run!);
      return "ok";
    case "cancelBackfill":
      cancelBackfill(world, call.index);
      return "ok";
  }
}

function outcomesOfPut(before: World, job: JobDefinition): Outcome[] {
  return waitingCounts(before, job).flatMap((waiting) => {
    const world = copyOf(before);
    const outcome = { world, answer: put(world, job, waiting) };
    return isRefused(before, world).map((refused) => (refused ? { world: before, answer: "invalid" } : outcome));
  });
}

/** What may come of a call. A line of history can fit several runs, and then the call may mean any of them. */
export function outcomesOf(before: World, call: Call): Outcome[] {
  if (call.call === "put") return outcomesOfPut(before, call.job);
  const all = (world: World) => [...world.open, ...world.history];
  const meant = "run" in call ? all(before).flatMap((run, i) => (historyLine(run) === call.run ? [i] : [])) : [-1];
  const outcomes = meant.map((index) => {
    const world = copyOf(before);
    return { world, answer: answer(world, call, all(world)[index]) };
  });
  if (call.call === "backfill" && lacksInstants(before, call)) outcomes.push({ world: before, answer: "invalid" });
  return outcomes;
}
