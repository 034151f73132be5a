import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "./cluster.js";
import { planFaults } from "./faults.js";
import type { Fault } from "./history.js";
import type { Random } from "./random.js";
import { planWorkFaults } from "./work-faults.js";
import type { Workload } from "./workload.js";

const MOST_AT_ONCE = 4;
const LONGEST_GAP = 1800;

/** The seed fixes the faults and their order. Kinds are dealt like cards, so that a short round has many. */
export async function runNemesis(
  cluster: Cluster,
  workload: Workload,
  random: Random,
  { faults: count, only }: { faults: number; only?: string[] },
  record: (fault: Fault) => void,
): Promise<void> {
  const turns = new Map<string, Promise<void>>();
  const underWay = new Set<Promise<void>>();
  let deck: string[] = [];
  for (let i = 0; i < count; i++) {
    const plans = { ...planFaults(cluster, random), ...planWorkFaults(cluster, workload, random) };
    const unknown = only?.find((kind) => !Object.hasOwn(plans, kind));
    if (unknown)
      throw new Error(`this round has no fault "${unknown}"; its kinds are ${Object.keys(plans).join(", ")}`);
    if (deck.length === 0) deck = random.shuffle(only ?? Object.keys(plans));
    const kind = deck.pop()!;
    const { needs, severs = [], obstructs = [], inflict } = plans[kind]!;
    const over = Promise.all(needs.map(async (need) => turns.get(need))).then(async () => {
      const from = Date.now();
      await inflict();
      record({ kind, target: needs.join(", "), from, until: Date.now(), severs, obstructs });
      underWay.delete(over);
    });
    for (const need of needs) turns.set(need, over);
    underWay.add(over);
    const gap = sleep(random.between(0, LONGEST_GAP));
    // A fault that fails stays in the set, and ends the round at the next wait.
    await Promise.race([gap, ...underWay]).then(() => gap);
    if (underWay.size >= MOST_AT_ONCE) await Promise.race(underWay);
  }
  await Promise.all(underWay);
}
