import { carillon } from "../harness/carillon.js";
import type { Options } from "../harness/options.js";
import { compare, type Figures, format, ratio, type Target } from "../harness/report.js";
import { selectNumber } from "../harness/stores.js";
import { type Plan, trial } from "../harness/trial.js";
import { steadyPlan } from "./steady.js";

const CPU = "database CPU per fire, µs";
const WAL = "log bytes per fire";

/** These two positions are exact at once, unlike the statistics views. */
const observe: Plan["observe"] = async ({ store }, tally) => {
  const read = async (): Promise<[number, number]> => [
    await selectNumber(store.url, "SELECT pg_current_wal_insert_lsn() - '0/0'"),
    await selectNumber(store.url, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"),
  ];
  const before = await read();
  return async () => {
    const after = await read();
    tally.update();
    return { [WAL]: (after[0] - before[0]) / tally.fired, "writing transactions": after[1] - before[1] };
  };
};

export async function nodes(options: Options): Promise<Target[]> {
  const { count = 100_000, rate = 5000, seconds = 15 } = options;
  const [one, three] = [carillon(), carillon("postgres", { nodeCount: 3 })];
  const plans = { [`burst of ${format(count)}`]: { count }, [`${format(rate)} fires/s`]: steadyPlan(rate, seconds) };
  const targets: Target[] = [];
  for (const [name, plan] of Object.entries(plans)) {
    const medians = await compare(`One node and three, ${name}`, [one, three], options, async (contender) => {
      const figures: Figures = await trial(contender, { ...plan, observe }, options);
      return { ...figures, [CPU]: (1e6 * figures["database CPU, s"]!) / figures.fires! };
    });
    for (const figure of [CPU, WAL]) {
      const value = ratio(medians, figure, three.name, one.name);
      targets.push({ name: `Three nodes ÷ one, ${name}: ${figure}`, value, must: 1.2, aim: 1, atMost: true });
    }
  }
  return targets;
}
