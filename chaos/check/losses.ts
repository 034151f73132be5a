/** What an executor's death, or its absence, may cost. */
import type { Run } from "../../src/index.js";
import { type Act, CONCURRENCY, type Life, type Span } from "../history.js";
import { type Attempt, type Facts, groupBy, nameOf, timeOf } from "./facts.js";

/** With no fault in its way, a result is committed within this. An executor that is stopping waits as long for that. */
const DELIVERY = 10_000;
/** A result cannot be overtaken by that of a task which starts this much later. */
const HEAD_START = 1000;

/** A run's id starts with a number that gives its shard. */
const shardOf = (runId: string): number => parseInt(runId, 36) % 120;

/** The times in which a fault lay between this executor and the store, or the job's rows were held. */
function obstacles({ history }: Facts, { slot }: Life, run: Run): Span[] {
  const inTheWay = history.faults.filter(({ severs, obstructs }) =>
    [...severs, ...obstructs].some(([, executor]) => executor === slot),
  );
  return [...inTheWay, ...history.holds.filter(({ job }) => job === run.job)].sort((a, b) => a.from - b.from);
}

/** Whether the way was clear for long enough, at some time in the span. */
function wasClear(facts: Facts, blocked: Span[], { from, until }: Span): boolean {
  let clearSince = from;
  for (const each of blocked) {
    if (facts.timeIn({ from: clearSince, until: Math.min(each.from, until) }) >= DELIVERY) return true;
    clearSince = Math.max(clearSince, each.until);
  }
  return facts.timeIn({ from: clearSince, until }) >= DELIVERY;
}

/** A later result that went the same way, from the same executor to the owner of the same shard, and was stored. */
function overtaker(facts: Facts, run: Run, act: Act): Act | undefined {
  const held = facts.history.holds.some(({ job, until }) => job === run.job && until + DELIVERY > act.end!);
  if (held) return undefined;
  return facts
    .actsOn(act.executor)
    .find(
      (later) =>
        later.start > act.end! + HEAD_START &&
        shardOf(later.runId) === shardOf(act.runId) &&
        facts.attemptOf(later)?.state === "succeeded",
    );
}

/** Why this attempt should not be `lost`, if it should not. */
function objection(facts: Facts, run: Run, attempt: Attempt): string | undefined {
  const life = facts.lives.get(attempt.executor);
  if (!life) return "its executor is unknown";
  const act = facts.actOf(run, attempt);
  const verdict = facts.latest(timeOf(attempt.finishedAt));
  const cutOff = facts.wasCutOff(attempt, run, verdict);
  // It never started.
  if (cutOff && !act) return undefined;
  if (life.ended === undefined || (!cutOff && verdict < life.ended)) return "its executor was alive";

  const blocked = obstacles(facts, life, run);
  if (act?.end === undefined) {
    // One that stops in good order hands back what it has not started, unless a fault keeps that from being stored.
    const unheard = blocked.some(({ from, until }) => from < verdict && until + DELIVERY > life.ended!);
    return life.killed || unheard ? undefined : "its executor stopped in good order";
  }
  const later = overtaker(facts, run, act);
  if (later) return `the later result of ${later.runId} was stored`;
  if (wasClear(facts, blocked, { from: act.end, until: life.ended })) return "there was time to store its result";
  if (!life.killed && life.ended - act.end < DELIVERY - HEAD_START) return "its executor left without waiting";
  return undefined;
}

interface Loss {
  run: Run;
  attempt: Attempt;
}

/** Each time that an executor dies or is given up, no more than twice its concurrency of runs are lost, whatever else fails with it. */
function checkNumber(facts: Facts, life: Life, losses: Loss[]): void {
  const occasions = [...facts.absencesOf(life.id).map(({ from }) => from), life.ended ?? Infinity];
  // Where occasions follow closely, a loss may belong to an earlier one, so each may use what those before it have left.
  for (const [i] of occasions.entries()) {
    const next = occasions[i + 1] ?? Infinity;
    const soFar = losses.filter(({ attempt }) => facts.latest(timeOf(attempt.finishedAt)) < next);
    const most = 2 * CONCURRENCY * (i + 1);
    if (soFar.length > most)
      return facts.report("lost", `the executor ${life.id} lost ${soFar.length} runs, and may lose ${most}`);
  }
}

export function checkLosses(facts: Facts): void {
  const losses = facts.history.runs.flatMap((run) =>
    run.attempts.filter(({ state }) => state === "lost").map((attempt) => ({ run, attempt })),
  );
  for (const { run, attempt } of losses) {
    const why = objection(facts, run, attempt);
    if (why) facts.report("lost", `${nameOf(run)} #${attempt.attempt} is lost, but ${why}`);
  }
  const byExecutor = groupBy(losses, ({ attempt }) => attempt.executor);
  for (const life of facts.history.lives) checkNumber(facts, life, byExecutor.get(life.id) ?? []);
}
