import { Facts, groupBy, timeOf } from "./check/facts.js";
import { eachStartUnderLimit } from "./check/limits.js";
import type { Figures } from "./figures.js";
import type { History } from "./history.js";
import type { Outcome } from "./round.js";

export interface Played extends Outcome {
  title: string;
  faults: number;
}

const GOALS: Record<keyof Figures, [what: string, goal: number]> = {
  "kill-node": ["`kill -9` of a node, until its jobs fire again", 500],
  "stop-node": ["SIGTERM of a node, until its jobs fire again", 250],
  "kill-executor": ["`kill -9` of an executor, until its runs are lost or recovered", 10_000],
};
const VIOLATIONS_SHOWN = 10;

const number = (value: number): string => value.toLocaleString("en");

function table(head: string[], rows: (string | number)[][]): string {
  const cells = rows.map((row) => row.map((cell) => (typeof cell === "number" ? number(cell) : cell)));
  return [head, head.map(() => "---"), ...cells].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

function tally<T>(items: T[], keyOf: (item: T) => string): string {
  return [...groupBy(items, keyOf)].map(([key, all]) => `${number(all.length)} ${key}`).join(", ");
}

/** Tasks that were running as a node was killed or stopped, and went on to their end. */
function survivors({ acts, faults }: History): number {
  const endings = faults.filter(({ kind }) => /^(kill|stop|skew)-node/.test(kind));
  return acts.filter(({ start, end = 0 }) => endings.some(({ from }) => start < from && from < end)).length;
}

/** Shows that the limits were put to the test. */
function describeLimits(history: History): string {
  const starts: string[] = [];
  eachStartUnderLimit(new Facts(history), ({ limit }, used, most) => {
    starts.push(`${used < most ? "within" : "filling"} a ${limit.per ? "rate" : "concurrency"}`);
  });
  return tally(starts.sort(), (each) => each);
}

function describeReplacements({ replacements }: History): string {
  const runs = new Set(replacements.map(({ id }) => id)).size;
  return `${number(replacements.length)} calls made ${number(runs)} runs`;
}

export function describeRound({ title, history, violations }: Played): string {
  const { runs, faults } = history;
  // Some one-off work is overdue from the start.
  const ofJobs = runs.filter(({ job }) => job !== null);
  const latest = ofJobs.reduce((most, run) => Math.max(most, timeOf(run.startedAt) - timeOf(run.scheduledAt) || 0), 0);
  return [
    `${title}: ${violations.length === 0 ? "clean" : `VIOLATIONS: ${tally(violations, ({ kind }) => kind)}`}`,
    `  faults: ${tally(faults, ({ kind }) => kind)}`,
    `  runs: ${tally(runs, ({ state }) => state)}; the latest start of a job was ${number(latest)} ms late`,
    `  runs with steps: ${tally(history.parents, ({ state }) => state)}`,
    `  starts under limits: ${describeLimits(history)}`,
    `  replacing by key: ${describeReplacements(history)}`,
    ...violations.slice(0, VIOLATIONS_SHOWN).map(({ kind, message }) => `  ${kind}: ${message}`),
  ].join("\n");
}

/** Markdown. */
export function summarise(rounds: Played[]): string {
  const counts = table(
    ["Round", "Faults", "Runs", "API writes", "Tasks that outlived a node", "Violations"],
    rounds.map((each) => [
      each.title,
      each.faults,
      each.history.runs.length,
      each.writes,
      survivors(each.history),
      each.violations.length,
    ]),
  );
  const times = Object.entries(GOALS).flatMap(([kind, [what, goal]]) => {
    const all = rounds.flatMap(({ figures }) => figures[kind as keyof Figures]).sort((a, b) => a - b);
    return all.length === 0 ? [] : [[what, all.length, all[all.length >> 1]!, all.at(-1)!, goal]];
  });
  const head = ["Recovery", "Trials", "Median (ms)", "Worst (ms)", "Goal (ms)"];
  return times.length === 0 ? counts : `${counts}\n\n${table(head, times)}`;
}
