/** How quickly the cluster recovers, measured with one fault at a time. */
import { setTimeout as sleep } from "node:timers/promises";
import { groupBy } from "./check/facts.js";
import { type Cluster, until } from "./cluster.js";
import { ofNode } from "./faults.js";
import { type Act, type Fault, NODES } from "./history.js";
import { every, several } from "./jobs.js";
import type { Workload } from "./workload.js";

/** Milliseconds, one for each trial. */
export type Figures = Record<"kill-node" | "stop-node" | "kill-executor", number[]>;

const PROBE_PERIOD = 50;
const PROBES = several(18, "probe", (i) => ({
  overlap: "allow",
  data: { probe: i },
  triggers: [every(PROBE_PERIOD, i)],
}));

/** The longest time for which any probe started no run. It overstates a failover by up to the probes' period. */
function longestSilence(all: Act[], from: number, to: number): number {
  const acts = all.filter(({ data, start }) => "probe" in data && start > from && start < to);
  const byProbe = groupBy(acts, (act) => act.data.probe);
  const gaps = PROBES.flatMap((_, probe) => {
    const starts = [from, ...(byProbe.get(probe) ?? []).map((act) => act.start), to].sort((a, b) => a - b);
    return starts.slice(1).map((start, i) => start - starts[i]!);
  });
  return Math.max(...gaps);
}

export async function measure(
  cluster: Cluster,
  workload: Workload,
  trials: number,
  record: (fault: Fault) => void,
): Promise<Figures> {
  const figures: Figures = { "kill-node": [], "stop-node": [], "kill-executor": [] };
  if (trials === 0) return figures;
  const watched: [kind: keyof Figures, from: number, to: number][] = [];
  await workload.put(PROBES);
  for (let trial = 0; trial < trials; trial++) {
    const victim = trial % NODES.length;
    const api = cluster.clients[(victim + 1) % NODES.length]!;
    for (const [kind, signal] of [
      ["kill-node", "SIGKILL"],
      ["stop-node", "SIGTERM"],
    ] as const) {
      await cluster.whole();
      await sleep(1000);
      const from = Date.now();
      await cluster.end(cluster.nodes[victim]!, signal);
      await until("a takeover", async () => (await api.nodes.list()).length === NODES.length - 1);
      await sleep(1500);
      watched.push([kind, from, Date.now()]);
      await cluster.startNode(victim);
      record({ kind, target: `node ${victim}`, from, until: Date.now(), severs: ofNode(victim), obstructs: [] });
    }

    await cluster.whole();
    const { id } = cluster.lives.findLast(({ slot }) => slot === victim)!;
    const running = async () =>
      (await api.runs.list({ state: "running", limit: 1000 })).items.filter((run) => run.executor === id);
    let round = 0;
    await until(
      "a long run on the executor",
      async () => {
        const runId = await workload.schedule(`long-${trial}-${round++}`, { takes: 4000 }, 0);
        await sleep(300);
        return (await running()).some((run) => run.id === runId);
      },
      0,
    );
    const from = Date.now();
    await cluster.end(cluster.executors[victim]!, "SIGKILL");
    await until("the executor's runs to be given up", async () => (await running()).length === 0, 100);
    figures["kill-executor"].push(Date.now() - from);
    await cluster.startExecutor(victim);
    record({ kind: "kill-executor", target: `executor ${victim}`, from, until: Date.now(), severs: [], obstructs: [] });
  }
  await workload.put(PROBES.map((probe) => ({ ...probe, triggers: [] })));
  // Only now, because reading the files holds up the proxies.
  const acts = cluster.acts();
  for (const [kind, from, to] of watched) figures[kind].push(longestSilence(acts, from, to));
  return figures;
}
