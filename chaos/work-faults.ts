/** The faults that come from the work itself, or are timed by it: tasks that do harm, bursts, and rows that are held. */
import { randomUUID } from "node:crypto";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { TestProcess } from "../tests/support/process.js";
import { type Cluster, until } from "./cluster.js";
import { ALL, linksOf, ofExecutor, ofNode, type Plan } from "./faults.js";
import { EXECUTORS, NODES_WITH_TASKS } from "./history.js";
import { HELD, INSIDE_POOL, TICKS } from "./jobs.js";
import type { Random } from "./random.js";
import type { Workload } from "./workload.js";

/** A process that runs tasks. */
interface Host {
  /** Also the name of the task that only it has. */
  name: string;
  pool: string;
  process(): TestProcess;
  start(): Promise<void>;
}

/** What about a hundred quick runs write. */
const WELL_INTO_A_BURST = 25_000;
/** Due work goes earliest first, so a run that is long overdue does not wait behind a burst. */
const AHEAD_OF_THE_QUEUE = -600_000;

export function planWorkFaults(cluster: Cluster, workload: Workload, random: Random): Record<string, Plan> {
  const [n, e] = [random.pick(NODES_WITH_TASKS), random.pick(EXECUTORS)];
  const node: Host = {
    name: `node-${n}`,
    pool: INSIDE_POOL,
    process: () => cluster.nodes[n]!,
    start: () => cluster.startNode(n),
  };
  const executor: Host = {
    name: `executor-${e}`,
    pool: "default",
    process: () => cluster.executors[e]!,
    start: () => cluster.startExecutor(e),
  };
  // On either side of the 7 s after which a silent node's tasks would be given up.
  const long = random.between(2500, 10_000);
  const kills = random.pick([1, 1, 2]);
  const { name: job } = random.pick(HELD);
  const table = random.pick(["triggers", "open_runs", "job_states"] as const);
  const key = `harm-${randomUUID()}`;
  const armed = join(cluster.options.folder, key);

  const harm = ({ name, pool }: Host, harms: { blocks?: number }): Promise<unknown> => {
    writeFileSync(armed, "");
    return workload.schedule(key, { harms: { armed, ...harms } }, AHEAD_OF_THE_QUEUE, { task: name, pool });
  };
  const block = (host: Host) => async () => {
    await harm(host, { blocks: long });
    await until(`a task to block ${host.name}`, async () => !existsSync(armed), 50);
  };
  const killByTask = (host: Host) => async () => {
    cluster.dismiss(host.process());
    await harm(host, {});
    for (let kill = 1; ; kill++) {
      await until(`a task to kill ${host.name}`, async () => !host.process().running, 50);
      if (kill === kills) return host.start();
      writeFileSync(`${armed}.wait`, "");
      await host.start();
      cluster.dismiss(host.process());
      renameSync(`${armed}.wait`, armed);
    }
  };
  const killInBurst = (hosts: Host[], pool: string) => async () => {
    await sleep(Math.max(0, (await workload.burst(pool, 1000)) - Date.now()));
    const watched = (pool === node.pool ? node : executor).process();
    const goal = cluster.bytesRecordedBy(watched) + WELL_INTO_A_BURST;
    // Other faults may send the burst elsewhere.
    for (let wait = 0; wait < 400 && cluster.bytesRecordedBy(watched) < goal; wait++) await sleep(5);
    await Promise.all(hosts.map((host) => cluster.end(host.process(), "SIGKILL")));
    await Promise.all(hosts.map((host) => host.start()));
  };
  /** The job's rows stay held until other jobs are seen to have gone on, so a slow machine only makes it last longer. */
  const hold = (how: "locked" | "refused", holding: (meanwhile: () => Promise<void>) => Promise<void>): Plan => ({
    needs: [`job ${job}`],
    async inflict() {
      const from = Date.now();
      await holding(async () => {
        await sleep(long);
        await workload.firedPast(TICKS, Date.now(), `while the rows of ${job} were ${how}`).catch(workload.noteStuck);
      });
      workload.requests.holds.push({ job, how, from, until: Date.now() });
    },
  });

  const onNode = { needs: [`node ${n}`], severs: ofNode(n) };
  const onExecutor = { needs: [`executor ${e}`], obstructs: ofExecutor(e) };
  const { store } = workload;
  return {
    "block-executor": { ...onExecutor, inflict: block(executor) },
    // Its own tasks stay alive. It may hold SQLite's one write lock.
    "block-node": {
      ...onNode,
      severs: linksOf(n),
      obstructs: cluster.database ? ofNode(n) : ALL,
      inflict: block(node),
    },
    "task-kills-executor": { ...onExecutor, inflict: killByTask(executor) },
    "task-kills-node": { ...onNode, inflict: killByTask(node) },
    "kill-executor-in-burst": { ...onExecutor, inflict: killInBurst([executor], executor.pool) },
    "kill-node-in-burst": { ...onNode, inflict: killInBurst([node], random.pick([node, executor]).pool) },
    // As when their machine fails.
    "kill-both-in-burst": {
      ...onNode,
      ...onExecutor,
      needs: [...onNode.needs, ...onExecutor.needs],
      inflict: killInBurst([node, executor], executor.pool),
    },
    "refuse-rows": hold("refused", (meanwhile) => store.refusing(job, meanwhile)),
    "lock-rows": cluster.database
      ? hold("locked", (meanwhile) => store.locking(job, table, meanwhile))
      : { needs: ["database"], obstructs: ALL, inflict: () => store.locking(job, table, () => sleep(long)) },
  };
}
