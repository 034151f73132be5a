/** When `dependsOn` triggers fire: docs/dependencies.md. */
import { finish } from "./runs.js";
import { isFailure, resultOf } from "./terms.js";
import { addRun, isPaused, type Run, runsOf, type World } from "./world.js";

interface Verdict {
  state: "absent" | "unfinished" | "succeeded" | "failed" | "ended";
  run?: Run;
}

const latest = (runs: Run[]) => runs.reduce((a, b) => (b.finishedAt! > a.finishedAt! ? b : a));

function verdictOn(world: World, job: string, instant: number): Verdict {
  const runs = runsOf(world, job).filter((run) => run.scheduledAt === instant);
  const successes = runs.filter((run) => run.state === "succeeded");
  if (successes.length > 0) return { state: "succeeded", run: latest(successes) };
  if (runs.length === 0) return { state: "absent" };
  if (runs.some((run) => run.finishedAt === undefined)) return { state: "unfinished" };
  return { state: runs.some((run) => isFailure(run.state)) ? "failed" : "ended", run: latest(runs) };
}

export function fireDependents(world: World, name: string, instant: number) {
  const job = world.jobs[name];
  for (const trigger of job?.triggers ?? []) {
    const { schedule } = trigger;
    const fire = `${trigger.id} ${instant}`;
    if (schedule.kind !== "dependsOn" || world.dependentFires.includes(fire)) continue;
    const verdicts = schedule.jobs.map((upstream) => verdictOn(world, upstream, instant));
    const some = (state: Verdict["state"]) => verdicts.some((verdict) => verdict.state === state);
    const holds = {
      success: verdicts.every(({ state }) => state === "succeeded"),
      failure: some("failed") && !some("unfinished"),
      any: !some("absent") && !some("unfinished"),
    };
    if (!holds[schedule.on]) continue;

    world.dependentFires = [...world.dependentFires, fire];
    const run = addRun(world, {
      job: name,
      source: trigger.name,
      trigger: trigger.id,
      origin: "dependency",
      scheduledAt: instant,
      priority: trigger.priority,
      upstream: verdicts.map(({ state, run: ended }) => (state === "succeeded" ? resultOf(ended!) : null)),
      backfill: latest(verdicts.flatMap((verdict) => verdict.run ?? [])).backfill,
    });
    if (isPaused(world, job!, trigger)) finish(world, run, "misfired");
  }
}
