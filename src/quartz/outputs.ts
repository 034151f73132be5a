/** The two files that an import can write besides the jobs file. */
import { formatDuration } from "../time/duration.js";
import type { MovedJob } from "./convert.js";
import type { Settings } from "./sources/settings.js";

const LONGEST_CLUSTER = 20;

export function clusterName(schedulerName: string): string | undefined {
  const words = schedulerName.toLowerCase().match(/[a-z\d]+/g);
  return words?.join("_").slice(0, LONGEST_CLUSTER);
}

/** Only what the sources say; Carillon's own defaults hold for the rest, and wherever schedulers disagree. */
export function environmentOf(all: (Settings | undefined)[]): Record<string, string> {
  const agreed = <Key extends keyof Settings>(key: Key): Settings[Key] | undefined =>
    all.every((each) => each?.[key] === all[0]?.[key]) ? all[0]?.[key] : undefined;
  const [schedulerName, startDelay] = [agreed("schedulerName"), agreed("startDelay")];
  const threads = all.reduce((sum, each) => sum + (each?.threads ?? NaN), 0);
  const variables = {
    CARILLON_CLUSTER: schedulerName && clusterName(schedulerName),
    CARILLON_CONCURRENCY: threads && String(threads),
    CARILLON_START_DELAY: startDelay && formatDuration(startDelay),
    CARILLON_STANDBY: agreed("autoStartup") === false && "true",
  };
  return Object.fromEntries(Object.entries(variables).filter((entry): entry is [string, string] => Boolean(entry[1])));
}

/** The suffix keeps every name clear of reserved words and of the import. */
function identifierFor(task: string, taken: Set<string>): string {
  const words = task.match(/[A-Za-z\d]+/g) ?? ["unnamed"];
  const joined = words.map((word) => word[0]!.toUpperCase() + word.slice(1)).join("");
  const base = `${joined.replace(/^[A-Z]/, (letter) => letter.toLowerCase()).replace(/^\d/, "_$&")}Task`;
  const identifier = taken.has(base) ? `${base}${taken.size}` : base;
  taken.add(identifier);
  return identifier;
}

/** One stub for each task. A stub fails, so that a job that nobody has ported does not pass for done. */
export function tasksFile(jobs: MovedJob[]): string {
  const uses = new Map<string, Set<string>>();
  for (const { job, source } of jobs) {
    if (!uses.has(job.task)) uses.set(job.task, new Set());
    uses
      .get(job.task)!
      .add(`${source.className}${source.method ? `.${source.method}` : ""}, in the pool ${job.executor}`);
  }
  const taken = new Set<string>();
  const stubs = [...uses].map(([task, origins]) =>
    [
      ...[...origins].map((origin) => `// Was ${origin.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, " ")}.`),
      `export const ${identifierFor(task, taken)} = task(${JSON.stringify(task)}, async () => {`,
      `  throw new Error(${JSON.stringify(`${task} has not been ported from Quartz yet`)});`,
      "});\n",
    ].join("\n"),
  );
  return ['import { task } from "carillon";\n', ...stubs].join("\n");
}
