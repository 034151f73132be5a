/** When `dependsOn` triggers fire: docs/guides/dependencies.md and docs/reference/guarantees.md. */
import { finish } from "./runs.js";
import { isFailure, meaningOf, resultOf, type Schedule } from "./terms.js";
import { addRun, isPaused, type Run, runsOf, type World } from "./world.js";

interface Verdict {
  state: "absent" | "unfinished" | "succeeded" | "failed" | "ended";
  run?: Run;
}

const latest = (runs: Run[]) => runs.reduce((a, b) => (b.finishedAt! > a.finishedAt! ? b : a));

/** A run that was kept stands in for those that history has lost. A kept success stands whatever came after. */
function verdictOn(world: World, job: string, instant: number, kept: Run | undefined): Verdict {
  const runs = runsOf(world, job).filter((run) => run.scheduledAt === instant);
  if (kept && (runs.length === 0 || kept.state === "succeeded")) runs.push(kept);
  const successes = runs.filter((run) => run.state === "succeeded");
  if (successes.length > 0) return { state: "succeeded", run: latest(successes) };
  if (runs.length === 0) return { state: "absent" };
  if (runs.some((run) => run.finishedAt === undefined)) return { state: "unfinished" };
  return { state: runs.some((run) => isFailure(run.state)) ? "failed" : "ended", run: latest(runs) };
}

const seriesOf = (job: string, schedule: Schedule) => `${job} ${meaningOf(schedule)}`;

/** A dependent whose list is edited has still fired for the instants that it had. */
export function carryFires(world: World, job: string, from: Schedule, to: Schedule) {
  if (meaningOf(from) === meaningOf(to)) return;
  const fires = world.dependentFires.filter(({ series }) => series === seriesOf(job, from));
  world.dependentFires = [...world.dependentFires, ...fires.map((fire) => ({ ...fire, series: seriesOf(job, to) }))];
}

/** Only such a dependent keeps the runs that have ended, and only while it waits are they used. */
const waitsForAll = (schedule: Schedule) =>
  schedule.kind === "dependsOn" && schedule.jobs.length > 1 && schedule.on !== "failure";

export function fireDependents(world: World, name: string, instant: number) {
  const job = world.jobs[name];
  const fires = world.dependentFires.filter((fire) => fire.instant === instant);
  const unfired = (job?.triggers ?? []).filter(
    ({ id, schedule }) => !fires.some((fire) => fire.series === seriesOf(name, schedule) || fire.trigger === id),
  );
  const kept = (unfired.some(({ schedule }) => waitsForAll(schedule)) && world.keptRuns[`${name} ${instant}`]) || [];
  const toKeep: Run[] = [];
  for (const trigger of unfired) {
    const { schedule } = trigger;
    if (schedule.kind !== "dependsOn") continue;
    const series = seriesOf(name, schedule);
    const verdicts = schedule.jobs.map((upstream) =>
      verdictOn(
        world,
        upstream,
        instant,
        kept.find((run) => run.job === upstream),
      ),
    );
    const ended = verdicts.flatMap((verdict) => verdict.run ?? []);
    const some = (state: Verdict["state"]) => verdicts.some((verdict) => verdict.state === state);
    const holds = {
      success: verdicts.every(({ state }) => state === "succeeded"),
      failure: some("failed") && !some("unfinished"),
      any: !some("absent") && !some("unfinished"),
    };
    if (!holds[schedule.on]) {
      if (waitsForAll(schedule)) toKeep.push(...ended);
      continue;
    }

    world.dependentFires = [...world.dependentFires, { series, trigger: trigger.id, instant }];
    const run = addRun(world, {
      job: name,
      source: trigger.name,
      trigger: trigger.id,
      origin: "dependency",
      scheduledAt: instant,
      priority: trigger.priority,
      upstream: verdicts.map((verdict) => (verdict.state === "succeeded" ? resultOf(verdict.run!) : null)),
      backfill: latest(ended).backfill,
    });
    if (isPaused(world, job!, trigger)) finish(world, run, "misfired");
  }
  if (kept.length + toKeep.length > 0) world.keptRuns = { ...world.keptRuns, [`${name} ${instant}`]: toKeep };
}
