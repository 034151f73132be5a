/** Every instant that a trigger owes is exactly one record, and goes without a run of its own only for a reason. */
import type { Run } from "../../src/index.js";
import type { Series } from "../history.js";
import { CLOCK_ERROR, type Facts, groupBy, millisecondsOf, nameOf, timeOf } from "./facts.js";

/** The default misfire threshold. No fault lasts that long, so only something stuck can cause such a delay. */
const THRESHOLD = 60_000;

const iso = (time: number): string => new Date(time).toISOString();

/** Whether two of the instants from `first` to `last` came due during one run of the job. */
function overran(facts: Facts, { job, period }: Series, first: number, last: number): boolean {
  return facts.runsOf(job).some((run) => {
    const from = Math.max(first, timeOf(run.startedAt ?? run.scheduledAt) - CLOCK_ERROR);
    if (from + period > last) return false;
    // Giving a run up takes seconds, which a late result wipes from the record.
    const doubtful = run.attempts.some((attempt) => facts.wasCutOff(attempt, run));
    return from + period <= timeOf(run.finishedAt) + (doubtful ? THRESHOLD : CLOCK_ERROR);
  });
}

function checkMisfire(facts: Facts, series: Series, run: Run, first: number): void {
  const { triggers = [], overlap = "wait" } = facts.policyOf(run);
  const { misfire = "once" } = triggers.find(({ name }) => name === series.trigger) ?? {};
  const last = timeOf(run.scheduledAt);
  const paused = facts.history.pauses.some(
    (pause) =>
      pause.job === run.job &&
      pause.paused.sent <= timeOf(run.finishedAt) + CLOCK_ERROR &&
      first <= pause.resumed.acknowledged + CLOCK_ERROR,
  );
  const replaced = run.cause === "changed" && series.ended !== undefined;
  const backlog =
    run.missed > 0 && (misfire === "skip" || (overlap !== "allow" && overran(facts, series, first, last)));
  if (replaced) return;
  if (misfire === "all" || (run.state === "misfired") !== (misfire === "skip"))
    facts.report(
      "lost",
      `${nameOf(run)} is ${run.state} for ${run.missed + 1} instants, against the policy ${misfire}`,
    );
  else if (!paused && !backlog)
    facts.report(
      "lost",
      `${nameOf(run)} stands for ${run.missed + 1} instants that should each have run (${run.cause})`,
    );
}

function checkSeries(facts: Facts, series: Series): void {
  const { job, trigger, anchor, period, began, ended } = series;
  const records = facts.runsOf(job).filter((run) => run.trigger === trigger && !run.part?.index);
  const counts = new Map<number, number>();
  for (const run of records) {
    const last = timeOf(run.scheduledAt);
    const first = last - run.missed * period;
    for (let instant = first; instant <= last; instant += period) counts.set(instant, (counts.get(instant) ?? 0) + 1);
    if (
      (last - anchor) % period !== 0 ||
      first < began.sent - CLOCK_ERROR ||
      last > (ended?.acknowledged ?? Infinity) + CLOCK_ERROR
    )
      facts.report("wrong", `${nameOf(run)} is for an instant that was never owed`);
    if (run.missed > 0 || run.state === "misfired") checkMisfire(facts, series, run, first);
  }
  // The ends of the series are known only roughly, but there is no gap between its first record and its last.
  const recorded = [...counts.keys()];
  const from = Math.min(began.acknowledged + CLOCK_ERROR, recorded[0] ?? Infinity);
  const until = Math.max(ended ? ended.sent - CLOCK_ERROR : facts.history.until, recorded.at(-1) ?? 0);
  for (let instant = anchor + Math.ceil((from - anchor) / period) * period; instant <= until; instant += period) {
    const count = counts.get(instant) ?? 0;
    if (count !== 1)
      facts.report(count ? "doubled" : "lost", `${job} has ${count} records of ${iso(instant)} (${trigger})`);
  }
}

function checkDelay(facts: Facts, job: string, delay: number): void {
  const runs = facts.runsOf(job);
  if (!(timeOf(runs.at(-1)?.scheduledAt) >= facts.history.until)) facts.report("stuck", `${job} stopped firing`);
  for (const [i, next] of runs.slice(1).entries()) {
    const run = runs[i]!;
    if (run.attempts.some((attempt) => facts.wasCutOff(attempt, run))) continue;
    if (timeOf(next.scheduledAt) - timeOf(run.finishedAt) !== delay)
      facts.report("wrong", `${nameOf(next)} is not ${delay} ms after the end of the run before`);
  }
}

function checkDependent(facts: Facts, job: string, upstreams: string[]): void {
  const byInstant = (name: string) => groupBy(facts.runsOf(name), (run) => run.scheduledAt);
  const own = byInstant(job);
  const theirs = upstreams.map(byInstant);
  for (const instant of new Set([own, ...theirs].flatMap((runs) => [...runs.keys()]))) {
    const sources = theirs.map((runs) => runs.get(instant)?.[0]);
    const owed = Number(sources.every((run) => run?.state === "succeeded"));
    const runs = own.get(instant) ?? [];
    if (runs.length !== owed) {
      facts.report(
        runs.length > owed ? "doubled" : "lost",
        `${job} has ${runs.length} runs for ${instant}, not ${owed}`,
      );
    } else if (
      runs[0] &&
      facts.actsOf(runs[0]).some((act) => sources.some((run) => act.upstream[run!.job!] !== run!.result))
    ) {
      facts.report("wrong", `${nameOf(runs[0])} was not given the results of the jobs before it`);
    }
  }
}

function checkParts(facts: Facts, job: string): void {
  for (const [instant, parts] of groupBy(facts.runsOf(job), (run) => run.scheduledAt)) {
    const indexes = new Set(parts.map((run) => run.part?.index));
    if (parts.some(({ part }) => part?.total !== parts.length) || indexes.size !== parts.length)
      facts.report("lost", `the ${parts.length} parts of ${job} for ${instant} do not make a whole`);
  }
}

export function checkInstants(facts: Facts): void {
  const { series, jobs, runs } = facts.history;
  for (const each of series) checkSeries(facts, each);
  for (const { name, route, triggers = [] } of jobs) {
    if (route === "broadcast") checkParts(facts, name);
    for (const { delay, dependsOn } of triggers) {
      if (delay) checkDelay(facts, name, millisecondsOf(delay));
      if (dependsOn) checkDependent(facts, name, dependsOn as string[]);
    }
  }
  for (const run of runs) {
    const late = (facts.actsOf(run)[0]?.start ?? 0) - timeOf(run.scheduledAt);
    if (late > THRESHOLD && facts.policyOf(run).overlap === "allow")
      facts.report("stuck", `${nameOf(run)} started ${late} ms late`);
  }
}
