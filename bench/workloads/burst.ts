import { CARILLON, carillon } from "../harness/carillon.js";
import type { Options } from "../harness/options.js";
import { BULLMQ, GRAPHILE, peers, PG_BOSS, QUARTZ, QUARTZ_RAM } from "../harness/peers.js";
import { compare, format, ratio, type Target } from "../harness/report.js";
import { trial } from "../harness/trial.js";

export async function burst(options: Options): Promise<Target[]> {
  const { count = 100_000, store: stores = ["postgres"], uncapped } = options;
  const rivals = [
    ...(stores.includes("postgres") ? [QUARTZ, BULLMQ, GRAPHILE, PG_BOSS] : []),
    ...(stores.includes("memory") ? [QUARTZ_RAM] : []),
  ];
  const contenders = [...stores.map((store) => carillon(store)), ...peers(rivals, options)];
  const medians = await compare(`Burst of ${format(count)}`, contenders, options, (contender) =>
    trial(contender, { count: uncapped ? count : Math.min(count, contender.largestBurst ?? count) }, options),
  );
  const target = (ours: string, theirs: string, must: number, aim?: number): Target => ({
    name: `Burst, fires/s: ${ours} ÷ ${theirs}`,
    value: ratio(medians, "fires/s", ours, theirs),
    must,
    aim,
  });
  return [
    target(CARILLON.postgres, QUARTZ, 100),
    target(CARILLON.postgres, BULLMQ, 10),
    target(CARILLON.postgres, GRAPHILE, 1, 2),
    target(CARILLON.postgres, PG_BOSS, 1),
    target(CARILLON.mariadb, CARILLON.postgres, 0.5, 1),
    target(CARILLON.sqlite, CARILLON.postgres, 0.5, 1),
    target(CARILLON.memory, QUARTZ_RAM, 1, 2),
  ];
}
