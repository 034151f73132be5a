/** The kinds of fault. Each is over, and its process started again, when `inflict` resolves. */
import { setTimeout as sleep } from "node:timers/promises";
import type { TestProcess } from "../tests/support/process.js";
import type { TcpProxy } from "../tests/support/proxy.js";
import type { Server } from "../tests/support/servers/index.js";
import type { Cluster } from "./cluster.js";
import { EXECUTORS, INSIDE, NODES, type Pair } from "./history.js";
import type { Random } from "./random.js";

export interface Plan {
  /** What it needs for itself. Faults that need the same thing take turns. */
  needs: string[];
  severs?: Pair[];
  obstructs?: Pair[];
  inflict: () => Promise<void>;
}

export const linksOf = (node: number): Pair[] => EXECUTORS.map((executor) => [node, executor]);
export const ofNode = (node: number): Pair[] => [...linksOf(node), [node, INSIDE]];
export const ofExecutor = (executor: number): Pair[] => NODES.map((node) => [node, executor]);
export const ALL = NODES.flatMap(ofNode);
const linkName = ([node, executor]: Pair): string => `link ${node}-${executor}`;

/** Every kind of fault that this cluster's processes and links can have, each on a target and for a time that `random` picks. */
export function planFaults(cluster: Cluster, random: Random): Record<string, Plan> {
  const node = random.pick(NODES);
  const executor = random.pick(EXECUTORS);
  const pair: Pair = [node, executor];
  const brief = random.between(0, 2000);
  // On either side of the 5 s after which an executor is dead, and always past a node's lease.
  const long = random.between(2500, 7500);
  const latency = random.between(20, 200);
  const clockError = random.pick([-60_000, 60_000]);
  const store = cluster.storeLinks[node]!;
  const linkOf = ([n, e]: Pair): TcpProxy => cluster.links[n]![e]!;

  const disturb = (proxies: TcpProxy[], how: (proxy: TcpProxy) => void, lasts: number) => async () => {
    proxies.forEach(how);
    await sleep(lasts);
    for (const proxy of proxies) proxy.heal();
  };
  const refuse = (proxy: TcpProxy): void => proxy.refuse();
  const blackHole = (proxy: TcpProxy): void => proxy.blackHole();
  const delay = (proxy: TcpProxy): void => proxy.delay(latency);
  const freeze = (processes: TestProcess[], index: number) => async () => {
    processes[index]!.signal("SIGSTOP");
    await sleep(long);
    processes[index]!.signal("SIGCONT");
  };
  const restartNode = (signal: "SIGKILL" | "SIGTERM", error = 0): Plan => ({
    needs: [`node ${node}`],
    severs: ofNode(node),
    async inflict() {
      await cluster.end(cluster.nodes[node]!, signal);
      await sleep(brief);
      await cluster.startNode(node, error);
    },
  });
  const restartExecutor = (signal: "SIGKILL" | "SIGTERM"): Plan => ({
    needs: [`executor ${executor}`],
    obstructs: ofExecutor(executor),
    async inflict() {
      await cluster.end(cluster.executors[executor]!, signal);
      await sleep(brief);
      await cluster.startExecutor(executor);
    },
  });
  const restartServer = (name: string, server: Server, how: "crash" | "shutDown"): Plan => ({
    needs: [name],
    obstructs: ALL,
    async inflict() {
      await server[how]();
      await sleep(brief);
      await server.start();
    },
  });
  const onStore = { needs: [`store ${node}`], severs: ofNode(node) };
  const onLink = { needs: [linkName(pair)], obstructs: [pair] };

  const plans: Record<string, Plan> = {
    "kill-node": restartNode("SIGKILL"),
    "stop-node": restartNode("SIGTERM"),
    "skew-node": restartNode("SIGKILL", clockError),
    "freeze-node": {
      needs: [`node ${node}`],
      severs: ofNode(node),
      // It may hold SQLite's one write lock.
      obstructs: cluster.database ? [] : ALL,
      inflict: freeze(cluster.nodes, node),
    },
    "kill-executor": restartExecutor("SIGKILL"),
    "stop-executor": restartExecutor("SIGTERM"),
    "freeze-executor": {
      needs: [`executor ${executor}`],
      obstructs: ofExecutor(executor),
      inflict: freeze(cluster.executors, executor),
    },
    "cut-link": { ...onLink, severs: [pair], inflict: disturb([linkOf(pair)], refuse, 3 * brief) },
    "black-hole-link": { ...onLink, inflict: disturb([linkOf(pair)], blackHole, long) },
    "delay-link": { ...onLink, inflict: disturb([linkOf(pair)], delay, long) },
    "cut-executor-off": {
      needs: ofExecutor(executor).map(linkName),
      severs: ofExecutor(executor),
      inflict: disturb(ofExecutor(executor).map(linkOf), refuse, long + 1000),
    },
  };
  if (cluster.database) {
    Object.assign(plans, {
      "crash-database": restartServer("database", cluster.database, "crash"),
      "restart-database": restartServer("database", cluster.database, "shutDown"),
      "cut-store": { ...onStore, inflict: disturb([store], refuse, 2 * brief) },
      "black-hole-store": { ...onStore, inflict: disturb([store], blackHole, long) },
      "delay-store": { needs: onStore.needs, obstructs: ofNode(node), inflict: disturb([store], delay, long) },
      "cut-commit": {
        needs: onStore.needs,
        inflict: disturb([store], (proxy) => void proxy.cutAfter((chunk) => chunk.includes("COMMIT")), 500),
      },
      // It adopts its own shards again, and sends its backlog before the executors have said what they hold.
      "cut-store-on-slow-links": {
        needs: [...onStore.needs, ...linksOf(node).map(linkName)],
        severs: ofNode(node),
        async inflict() {
          const links = disturb(linksOf(node).map(linkOf), (proxy) => proxy.delay(400), 4000);
          await Promise.all([links(), disturb([store], refuse, 1000)()]);
        },
      },
      // Its last dispatches are held back, and arrive when others have long had its shards.
      "black-hole-node": {
        needs: [...onStore.needs, ...linksOf(node).map(linkName)],
        severs: ofNode(node),
        async inflict() {
          const links = disturb(linksOf(node).map(linkOf), blackHole, long + 1000)();
          await sleep(1000);
          await Promise.all([links, disturb([store], blackHole, long)()]);
        },
      },
    } satisfies Record<string, Plan>);
  }
  if (cluster.zookeeper) {
    const index = random.between(0, cluster.registryLinks.length - 1);
    plans["crash-zookeeper"] = restartServer("zookeeper", cluster.zookeeper, "crash");
    plans["black-hole-zookeeper"] = {
      needs: [`registry ${index}`],
      obstructs: ALL,
      inflict: disturb([cluster.registryLinks[index]!], blackHole, long),
    };
  }
  return plans;
}
