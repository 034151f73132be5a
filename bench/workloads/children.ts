import { CARILLON, carillon } from "../harness/carillon.js";
import { type Contender, scoped } from "../harness/contender.js";
import { FireLog } from "../harness/fires.js";
import type { Options } from "../harness/options.js";
import { BULLMQ, peers } from "../harness/peers.js";
import { compare, type Figures, format, ratio, type Target } from "../harness/report.js";
import { timed } from "../harness/time.js";
import { memoryOf, meterCpu } from "../harness/usage.js";

const WARM_UP = 2000;

/** From asking for the parent until its result is known to whoever asked. Each child returns its index. */
function measure(contender: Contender, count: number, options: Options): Promise<Figures> {
  return scoped(async (defer) => {
    const running = await contender.start({ options, log: new FireLog(), defer });
    const runParent = async (size: number): Promise<void> => {
      const total = await running.runParent!(size);
      if (total !== (size * (size - 1)) / 2) throw new Error(`${size} children of ${contender.name} gave ${total}`);
    };
    await runParent(Math.min(count, WARM_UP));
    await running.store.tidy();
    await running.toggleProfile?.();
    const readCpu = meterCpu({ ...running.roles, ...running.store.roles });
    const seconds = (await timed(() => runParent(count))) / 1000;
    const cpu = Object.entries(readCpu()).map(([role, time]) => [`${role} CPU, s`, time]);
    const memory = Object.entries(running.roles).map(([role, pids]) => [`${role} peak, MB`, memoryOf(pids, "VmHWM")]);
    await running.toggleProfile?.();
    return { seconds, "children/s": count / seconds, ...Object.fromEntries([...cpu, ...memory]) };
  });
}

export async function children(options: Options): Promise<Target[]> {
  const { count = 10_000, store: stores = ["postgres"] } = options;
  const ours = CARILLON[stores[0]!];
  const larger = { ...carillon(stores[0]), name: `${ours}, ${format(10 * count)} children` };
  const entrants = [...stores.map((store) => carillon(store)), ...peers([BULLMQ], options), larger];
  const medians = await compare(`A parent of ${format(count)} children`, entrants, options, (each) =>
    measure(each, each === larger ? 10 * count : count, options),
  );
  return [
    { name: `Children/s: ${ours} ÷ ${BULLMQ}`, value: ratio(medians, "children/s", ours, BULLMQ), must: 1 },
    {
      name: "Children/s at ten times as many ÷ before",
      value: ratio(medians, "children/s", larger.name, ours),
      must: 0.9,
    },
    {
      name: "The scheduler's peak at ten times as many, MB",
      value: medians.get(larger.name)!["scheduler peak, MB"]!,
      must: 300,
      atMost: true,
    },
  ];
}
