/**
 * The steps of a task, and its children: docs/guides/steps.md. When a call of the task has taken its time, it goes through the
 * steps that its `Work` asks for: a `run`, a `call` if the run has a label of its own, and a `sleep`.
 */
import { childLabel, childWork, type Ending, stepLine } from "./terms.js";
import { addRun, type Run, type World } from "./world.js";

/** How a call of the task leaves its steps. A number is the time until which it sleeps. */
export type AfterSteps = "passed" | "child-failed" | "children" | "stopped" | number;

export const hasSteps = ({ current }: Run) => Boolean(current?.work.sleeps ?? current?.work.children);

function setCall(world: World, label: string, endings: readonly (Ending | undefined)[]) {
  world.calls = { ...world.calls, [label]: { endings, changedAt: world.now } };
}

function makeChildren(world: World, run: Run, children: readonly number[]) {
  setCall(
    world,
    run.source,
    children.map(() => undefined),
  );
  children.forEach((fails, index) => {
    const facts = { job: undefined, source: childLabel(run.source, index), scheduledAt: world.now, priority: 5 };
    const parent = { label: run.source, index };
    addRun(world, { ...facts, origin: "one-off", group: run.group, work: childWork(fails, index), parent });
  });
}

/**
 * Does those of the steps that have not been done, but no more than `most`. With `isUnaware`, the news of children that
 * have ended at this very moment has not arrived.
 */
export function goThroughSteps(world: World, run: Run, { most = Infinity, isUnaware = false }): AfterSteps {
  const { sleeps, children } = run.current!.work;
  if (!run.hasRunStep) {
    if (most-- === 0) return "stopped";
    run.hasRunStep = true;
    world.events = [...world.events, stepLine(run)];
  }
  if (children && (run.origin === "manual" || run.origin === "one-off")) {
    if (!world.calls[run.source]) {
      if (most-- === 0) return "stopped";
      makeChildren(world, run, children);
    }
    const { endings, changedAt } = world.calls[run.source]!;
    if (endings.includes(undefined) || (isUnaware && changedAt === world.now)) return "children";
    if (endings.some((ending) => ending !== "succeeded")) return "child-failed";
  }
  if (!sleeps) return "passed";
  if (run.sleepsUntil === undefined && most === 0) return "stopped";
  run.sleepsUntil ??= world.now + sleeps;
  return run.sleepsUntil > world.now ? run.sleepsUntil : "passed";
}

export const childrenHaveEnded = (world: World, run: Run) =>
  run.dueAt === Infinity && !world.calls[run.source]!.endings.includes(undefined);

/** A child's ending reaches its call, unless that has one already. A cancelled parent's reaches its unfinished children. */
export function afterEnding(world: World, { parent, source }: Run, state: Ending) {
  const endings = parent && world.calls[parent.label]!.endings;
  if (endings && endings[parent.index] === undefined) setCall(world, parent.label, endings.with(parent.index, state));
  for (const child of state === "cancelled" ? world.open : []) {
    if (child.parent?.label === source && world.calls[source]!.endings[child.parent.index] === undefined)
      child.isToBeCancelled = true;
  }
}

/** A child that had failed is waited for again. */
export function afterRetryByHand(world: World, { parent }: Run) {
  const endings = parent && world.calls[parent.label]!.endings;
  if (endings && endings[parent.index] !== "succeeded")
    setCall(world, parent.label, endings.with(parent.index, undefined));
}
