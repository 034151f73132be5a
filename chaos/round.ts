/** One round: a cluster, a workload, the faults, a calm phase for the figures, and the verdict. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api, JobInput, Run } from "../src/index.js";
import { check } from "./check/index.js";
import { Cluster, type ClusterOptions, until } from "./cluster.js";
import { type Figures, measure } from "./figures.js";
import type { Fault, History, Span, Violation } from "./history.js";
import { ONE_OFF_POLICIES } from "./jobs.js";
import { runNemesis } from "./nemesis.js";
import { OwnSql } from "./own-sql.js";
import { Random } from "./random.js";
import { watchStalls } from "./stalls.js";
import { TASK_LIMITS } from "./task-limits.js";
import { Workload } from "./workload.js";
import { startWriters } from "./writers.js";

export interface RoundOptions extends ClusterOptions {
  seed: string;
  faults: number;
  /** The kinds of fault; all if left out. */
  only?: string[];
  trials: number;
  onFault?(fault: Fault): void;
}

export interface Outcome {
  history: History;
  violations: Violation[];
  figures: Figures;
  writes: number;
}

/** Late results and the last links of a chain may be on their way for this long after the last run has ended. */
const LAST_LOOKS = 10_000;

async function allRuns(api: Api): Promise<Run[]> {
  const runs: Run[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.runs.list({ cursor, limit: 1000 });
    runs.push(...page.items);
    cursor = page.cursor ?? undefined;
  } while (cursor);
  return runs;
}

/** Holds each job once it has caught up with `end`, and lets the runs finish. Slow progress is not being stuck. */
async function windDown(api: Api, workload: Workload, end: number): Promise<void> {
  const isTimed = ({ triggers = [] }: JobInput): boolean => triggers.some(({ dependsOn }) => !dependsOn);
  const behind = new Set([...workload.jobs.values()].filter(isTimed).map(({ name }) => name));
  const positions = new Map<string, number>();
  const advanced = async (): Promise<boolean> => {
    let moved = false;
    for (const { name, status } of (await api.jobs.list({ limit: 1000 })).items.filter((job) => behind.has(job.name))) {
      const position = Math.min(...status.triggers.map(({ lastFireAt }) => Date.parse(lastFireAt!) || 0));
      moved ||= positions.get(name) !== position;
      positions.set(name, position);
      if (position <= end) continue;
      // A pause of the whole job would also hold its runs that wait for a limit.
      for (const trigger of status.triggers) await api.triggers.pause(name, trigger.name);
      behind.delete(name);
    }
    return moved || behind.size === 0;
  };
  while (behind.size > 0) {
    await sleep(300);
    await until(`${[...behind].join(", ")} to catch up`, advanced);
  }
  const open = async (): Promise<string> =>
    (await api.runs.list({ state: ["pending", "running"], limit: 1000 })).items.map(({ id }) => id).join();
  for (let before = await open(); before !== ""; before = await open()) {
    await until("the last runs to end", async () => (await open()) !== before);
  }
}

async function play(cluster: Cluster, workload: Workload, stalls: Span[], options: RoundOptions): Promise<Outcome> {
  const faults: Fault[] = [];
  const record = (fault: Fault): void => {
    faults.push(fault);
    options.onFault?.(fault);
  };
  const api = cluster.clients[0]!;
  const { stuck, noteStuck: note } = workload;
  await startWriters(cluster, workload);
  await runNemesis(cluster, workload, new Random(options.seed), options, record);
  await cluster.whole().catch(note);
  await workload.stop();
  const figures = await measure(cluster, workload, options.trials, record);
  const end = Date.now();
  await windDown(api, workload, end).catch(note);

  const asked = { ...workload.requests, jobs: [...workload.jobs.values()], oneOffPolicies: ONE_OFF_POLICIES };
  const committed = await workload.store.committedOrders();
  const patience = Date.now() + LAST_LOOKS;
  for (;;) {
    await sleep(1000);
    const isLastLook = stuck.length > 0 || Date.now() > patience;
    const runs = await allRuns(api);
    const history: History = {
      ...asked,
      committed,
      taskLimits: TASK_LIMITS,
      placesTaken: await workload.store.placesTaken(),
      until: end,
      runs: runs.filter(({ task }) => task !== "parent"),
      parents: runs.filter(({ task }) => task === "parent"),
      acts: cluster.acts(),
      stepNotes: cluster.stepNotes(),
      lives: cluster.lives,
      faults,
      stalls,
    };
    const violations = check(history);
    if (violations.length > 0 && !isLastLook) continue;
    writeFileSync(join(options.folder, "history.json"), JSON.stringify(history));
    return { history, violations: [...stuck, ...violations], figures, writes: workload.writes };
  }
}

/** Rejects if a process crashes, or the cluster cannot be brought back after a fault. */
export async function runRound(options: RoundOptions): Promise<Outcome> {
  const cluster = new Cluster(options);
  const watch = watchStalls();
  let workload: Workload | undefined;
  try {
    await Promise.race([cluster.start(), cluster.crash]);
    workload = new Workload(cluster.clients, new OwnSql(cluster.store), new Random(`writes ${options.seed}`));
    return await Promise.race([play(cluster, workload, watch.stalls, options), cluster.crash]);
  } finally {
    watch.stop();
    void workload?.stop().catch(() => {});
    await cluster.stop();
  }
}
