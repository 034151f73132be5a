import { CARILLON, carillon } from "../harness/carillon.js";
import { choose, type Options } from "../harness/options.js";
import { BULLMQ, GRAPHILE, peers, PG_BOSS, QUARTZ, QUARTZ_RAM } from "../harness/peers.js";
import { compare, type Figures, format, ratio, type Target } from "../harness/report.js";
import { trial } from "../harness/trial.js";

const STARTED = "fires/s";
const RECORDED = "recorded/s";
const PER_CPU = "fires per CPU s";

type Bound = [figure: string, ours: string, theirs: string, must: number, aim?: number];

interface Burst {
  name: string;
  cold: boolean;
  /** The peers that are run beside PostgreSQL. */
  rivals: string[];
  bounds: Bound[];
}

const { postgres, mariadb, sqlite, memory } = CARILLON;

const BURSTS: Burst[] = [
  {
    name: "Warm",
    cold: false,
    rivals: [QUARTZ, BULLMQ, GRAPHILE, PG_BOSS],
    bounds: [
      [STARTED, postgres, QUARTZ, 100],
      [STARTED, postgres, BULLMQ, 10],
      [STARTED, postgres, GRAPHILE, 2, 3],
      [RECORDED, postgres, GRAPHILE, 1, 2],
      [PER_CPU, postgres, GRAPHILE, 1, 2],
      [STARTED, postgres, PG_BOSS, 1],
      [RECORDED, mariadb, postgres, 0.8, 1],
      [RECORDED, sqlite, postgres, 1],
      [STARTED, memory, QUARTZ_RAM, 1, 2],
    ],
  },
  { name: "Cold", cold: true, rivals: [GRAPHILE], bounds: [[STARTED, postgres, GRAPHILE, 1.5, 2]] },
];

function measure({ name, cold, rivals }: Burst, options: Options): Promise<Map<string, Figures>> {
  const { count = 100_000, store: stores = ["postgres"], uncapped } = options;
  const names = [
    ...(stores.includes("postgres") ? rivals : []),
    ...(stores.includes("memory") && !cold ? [QUARTZ_RAM] : []),
  ];
  const contenders = [...stores.map((store) => carillon(store)), ...peers(names, options)];
  return compare(`${name} burst of ${format(count)}`, contenders, options, async (contender) => {
    const size = uncapped ? count : Math.min(count, contender.largestBurst ?? count);
    const figures = await trial(contender, { count: size, cold }, options);
    return { ...figures, [RECORDED]: size / figures["recorded, s"]! };
  });
}

export async function burst(options: Options): Promise<Target[]> {
  const targets: Target[] = [];
  for (const each of choose(BURSTS, options.only)) {
    const medians = await measure(each, options);
    for (const [figure, ours, theirs, must, aim] of each.bounds) {
      const name = `${each.name} burst, ${figure}: ${ours} ÷ ${theirs}`;
      targets.push({ name, value: ratio(medians, figure, ours, theirs), must, aim });
    }
  }
  return targets;
}
