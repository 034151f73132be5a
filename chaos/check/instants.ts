/** Every instant that a trigger owes is exactly one record, and goes without a run of its own only for a reason. */
import type { Run } from "../../src/index.js";
import type { Series } from "../history.js";
import { type Facts, groupBy, millisecondsOf, nameOf, STORED_AHEAD, timeOf } from "./facts.js";

/** No fault lasts that long, so only something stuck can cause such a delay. */
const THRESHOLD = 60_000;

const iso = (time: number): string => new Date(time).toISOString();

/** Whether two of the instants from `first` to `last` came due during one run of the job. */
function overran(facts: Facts, { job, period }: Series, first: number, last: number): boolean {
  return facts.runsOf(job).some((run) => {
    const from = Math.max(first, facts.earliest(timeOf(run.startedAt ?? run.scheduledAt)));
    if (from + period > last) return false;
    // Giving a run up takes seconds, which a late result wipes from the record.
    const doubtful = run.attempts.some((attempt) => facts.wasCutOff(attempt, run));
    return from + period <= facts.latest(timeOf(run.finishedAt)) + (doubtful ? THRESHOLD : 0);
  });
}

/**
 * An edit may record as misfired only the instants that were overdue when it was made. Due work goes earliest first, so
 * none is overdue if the job has started a run for a later instant, of a trigger that is at least as frequent.
 */
function checkChanged(facts: Facts, { job, period, began, ended }: Series, run: Run, first: number): void {
  if (!ended || run.state !== "misfired") return facts.report("lost", `${nameOf(run)} was changed by no edit`);
  const since = Math.max(first + period, facts.latest(began.acknowledged) + STORED_AHEAD);
  const later = facts
    .runsOf(job)
    .find((each) => timeOf(each.scheduledAt) > since && facts.actsOf(each).some(({ start }) => start < ended.sent));
  if (later)
    facts.report("lost", `${nameOf(run)} drops ${run.missed + 1} instants, but ${later.id} ran before the edit`);
}

function checkMisfire(facts: Facts, series: Series, run: Run, first: number): void {
  const { triggers = [], overlap = "wait" } = facts.policyOf(run);
  const { misfire = "once" } = triggers.find(({ name }) => series.triggers.includes(name!)) ?? {};
  const last = timeOf(run.scheduledAt);
  const paused = facts.history.pauses.some(
    (pause) =>
      pause.job === run.job &&
      pause.paused.sent <= facts.latest(timeOf(run.finishedAt)) &&
      first <= facts.latest(pause.resumed.acknowledged),
  );
  const backlog =
    run.missed > 0 && (misfire === "skip" || (overlap !== "allow" && overran(facts, series, first, last)));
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

function recordsOf(facts: Facts, { job, triggers }: Series): Run[] {
  return facts.runsOf(job).filter((run) => triggers.includes(run.trigger!) && !run.part?.index);
}

/** How many records stand for each instant. */
function countInstants(facts: Facts, all: Series[]): Map<number, number> {
  const counts = new Map<number, number>();
  for (const series of all) {
    for (const { scheduledAt, missed } of recordsOf(facts, series)) {
      for (let i = missed; i >= 0; i--) {
        const instant = timeOf(scheduledAt) - i * series.period;
        counts.set(instant, (counts.get(instant) ?? 0) + 1);
      }
    }
  }
  return counts;
}

const isOnGrid = ({ anchor, period }: Series, time: number): boolean => (time - anchor) % period === 0;

/** Each instant of the span that is on every one of these schedules has exactly one record among them. */
function checkEachOnce(facts: Facts, all: Series[], counts: Map<number, number>, from: number, until: number): void {
  const { job, triggers, anchor, period } = all[0]!;
  for (let instant = anchor + Math.ceil((from - anchor) / period) * period; instant <= until; instant += period) {
    const count = counts.get(instant) ?? 0;
    if (count !== 1 && all.every((series) => isOnGrid(series, instant)))
      facts.report(count ? "doubled" : "lost", `${job} has ${count} records of ${iso(instant)} (${triggers[0]})`);
  }
}

function checkSeries(facts: Facts, series: Series): void {
  const { job, period, began, ended, successor } = series;
  const lastOwed = ended ? facts.latest(ended.acknowledged) + STORED_AHEAD : Infinity;
  for (const run of recordsOf(facts, series)) {
    const last = timeOf(run.scheduledAt);
    const first = last - run.missed * period;
    if (!isOnGrid(series, last) || first < facts.earliest(began.sent) || last > lastOwed)
      facts.report("wrong", `${nameOf(run)} is for an instant that was never owed`);
    if (run.cause === "changed") checkChanged(facts, series, run, first);
    else if (run.missed > 0 || run.state === "misfired") checkMisfire(facts, series, run, first);
  }
  // The ends of the series are known only roughly, but there is no gap between its first record and its last.
  const counts = countInstants(facts, [series]);
  const recorded = [...counts.keys()];
  const from = Math.min(facts.latest(began.acknowledged) + STORED_AHEAD, recorded[0] ?? Infinity);
  const until = Math.max(ended ? facts.earliest(ended.sent) : facts.history.until, recorded.at(-1) ?? 0);
  checkEachOnce(facts, [series], counts, from, until);

  // An instant that both schedules have is owed whenever the edit took effect, and only once.
  const next = facts.history.series.find((each) => each.job === job && each.triggers[0] === successor);
  if (!ended || !next) return;
  const beforeNextEdit = next.ended ? facts.earliest(next.ended.sent) : Infinity;
  const shared = [series, next];
  const since = Math.max(from, facts.earliest(ended.sent));
  checkEachOnce(facts, shared, countInstants(facts, shared), since, Math.min(lastOwed, beforeNextEdit));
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
    // The others may rightly wait, for their job's place or a limit's, until a dead executor's runs are given up.
    if (facts.policyOf(run).overlap !== "allow" || run.task in facts.history.taskLimits) continue;
    const late = facts.timeIn({ from: timeOf(run.scheduledAt), until: facts.actsOf(run)[0]?.start ?? 0 });
    if (late > THRESHOLD) facts.report("stuck", `${nameOf(run)} started ${late} ms late`);
  }
}
