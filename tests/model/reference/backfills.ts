/** Which instants a backfill runs, and at what pace: docs/guides/backfill.md and docs/reference/guarantees.md. */
import { instantsBetween } from "./instants.js";
import { cancel } from "./runs.js";
import type { Call } from "./terms.js";
import { addRun, type Backfill, runsOf, type Trigger, type World } from "./world.js";

type Request = Extract<Call, { call: "backfill" }>;

/** The default rate is ten runs a second. */
const SPACING = 100;
const MOST_DOWNSTREAM = 10;

const hasInstants = ({ schedule }: Trigger) => schedule.kind !== "delay" && schedule.kind !== "dependsOn";

/** For times when the job did not exist: an `every` without `startAt` or `repeat` goes back in the same steps. */
function extendedBack(trigger: Trigger): Trigger {
  const { schedule, anchor } = trigger;
  const goesBack = schedule.kind === "every" && schedule.startAt === undefined && schedule.repeat === undefined;
  return goesBack ? { ...trigger, anchor: anchor - 10_000 * schedule.period } : trigger;
}

/** The stretches of time in the range, each with the triggers that count for it. An edit's own moment is the last of its stretch. */
function stretchesOf(world: World, job: string, from: number, to: number) {
  const versions = [{ from: -Infinity, triggers: undefined }, ...world.versions.filter((each) => each.job === job)];
  return versions
    .map((version, i) => ({
      after: Math.max(from - 1, version.from),
      until: Math.min(to, versions[i + 1]?.from ?? Infinity),
      triggers: version.triggers ?? world.jobs[job]!.triggers.map(extendedBack),
    }))
    .filter(({ after, until }) => after < until);
}

/** A backfill may be refused if nothing in its range, or in the job as it is, has instants of its own. */
export function lacksInstants(world: World, { job, from, to }: Request): boolean {
  const triggers =
    world.jobs[job] && [world.jobs[job], ...stretchesOf(world, job, from, to)].flatMap((each) => each.triggers);
  return triggers !== undefined && !triggers.some(hasInstants);
}

export function startBackfill(world: World, { job, from, to, all, force }: Request): string {
  // A job that was first put after that time has lost nothing.
  const firstPut = world.versions.find((version) => version.job === job)!.from;
  if (Math.max(from, firstPut) < world.prunedBefore && !force) return "conflict";
  const present = world.jobs[job]!.triggers;
  const stretches = stretchesOf(world, job, from, to);
  const named = stretches.flatMap((each) => each.triggers);

  if (world.backfills.some((other) => other.running && other.job === job && other.from <= to && from <= other.to))
    return "conflict";

  const served = runsOf(world, job).filter(
    (run) => run.finishedAt === undefined || (run.state === "succeeded" && !all),
  );
  const left = stretches
    .flatMap(({ after, until, triggers }) =>
      triggers.flatMap((trigger) => instantsBetween(trigger, after, until).map((instant) => ({ instant, trigger }))),
    )
    .map(({ instant, trigger }) => ({ instant, trigger: named.findLast(({ id }) => id === trigger.id)! }))
    .filter(({ instant, trigger }) => {
      const owed = present.some(({ id, next }) => id === trigger.id && next <= instant);
      const isFor = (run: (typeof served)[number]) => run.trigger === trigger.id || run.source === trigger.name;
      return !owed && !served.some((run) => run.scheduledAt === instant && isFor(run));
    })
    .sort((a, b) => a.instant - b.instant);
  world.backfills.push({ job, from, to, left, running: left.length > 0, nextAt: -Infinity });
  return `${left.length} instants`;
}

export function cancelBackfill(world: World, index: number) {
  const backfill = world.backfills[index]!;
  if (!backfill.running) return;
  backfill.running = false;
  for (const run of ownRuns(world, index)) if (run.holdsSince === undefined) cancel(world, run);
}

export const ownRuns = (world: World, index: number) =>
  world.open.filter((run) => run.backfill === index && run.origin === "backfill" && !run.retriedByHand);

/** Whether it can queue its next run, or has ended. */
export function canGoOn(world: World, { job, running, left }: Backfill, index: number): boolean {
  if (!running) return false;
  const own = ownRuns(world, index).length;
  if (left.length === 0) return own === 0;
  const downstream = world.open.filter((run) => run.backfill === index && run.origin === "dependency").length;
  const atOnce = world.jobs[job]!.definition.overlap === "allow" ? Math.min(10, Math.floor(world.slots / 2)) : 1;
  return own < Math.max(1, atOnce) && downstream < MOST_DOWNSTREAM;
}

/** The places in its list of what may be next. Triggers that share an instant go in any order. */
export const nextChoices = ({ left }: Backfill) =>
  left.length === 0 ? [0] : left.flatMap(({ instant }, i) => (instant === left[0]!.instant ? [i] : []));

export function goOn(world: World, index: number, choice: number) {
  const backfill = world.backfills[index]!;
  const next = backfill.left[choice];
  backfill.left = backfill.left.toSpliced(choice, 1);
  backfill.running = next !== undefined;
  if (!next) return;
  const dueAt = Math.max(world.now, backfill.nextAt);
  backfill.nextAt = dueAt + SPACING;
  const { instant, trigger } = next;
  const facts = { source: trigger.name, trigger: trigger.id, scheduledAt: instant, dueAt, backfill: index };
  addRun(world, { job: backfill.job, origin: "backfill", ...facts });
}
