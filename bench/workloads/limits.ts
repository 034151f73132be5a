import { CARILLON, carillon } from "../harness/carillon.js";
import type { Contender, Keys, Running } from "../harness/contender.js";
import { choose, type Options } from "../harness/options.js";
import { GRAPHILE, peers, PG_BOSS } from "../harness/peers.js";
import { compare, type Figures, format, ratio, type Target } from "../harness/report.js";
import { trial } from "../harness/trial.js";
import { memoryOf } from "../harness/usage.js";

const RUNS_PER_KEY = 100;
/** For graphile-worker key by key, where it slows as the backlog grows. More would make the command much longer. */
const CAPPED_COUNT = 20_000;
/** Until the last result is stored. Work with no limits starts sooner than that shows, as it may record its results afterwards. */
const RATE = "runs/s";

/** Each key's runs are scheduled one after another, as by a tenant who sends a batch. Otherwise the keys take turns. */
const KEY_BY_KEY = "key by key";
const AT_RANDOM = "at random";

type Entrant = Contender & { keys: Keys };

const peakMemory =
  async ({ roles }: Running) =>
  async (): Promise<Figures> => ({
    "scheduler peak, MB": memoryOf(roles.scheduler!, "VmHWM"),
  });

export async function limits(options: Options): Promise<Target[]> {
  const { count = 100_000, store: [store = "postgres"] = [], uncapped } = options;
  const keys = { count: Math.ceil(count / RUNS_PER_KEY), inRow: 1 };
  const ours = (task: string, what: string, over: Keys = keys): Entrant => ({
    ...carillon(store, { task, oneOffs: true }),
    name: `${CARILLON[store]}, ${what}`,
    keys: over,
  });
  const [free, limited] = [ours("unlimited", "no limits"), ours("limited", "with limits")];
  const more = [10, 100].map((times) =>
    ours("limited", `${times} times the keys`, { ...keys, count: times * keys.count }),
  );
  const keyByKey = ours("limited", KEY_BY_KEY, { ...keys, inRow: RUNS_PER_KEY });
  const atRandom = ours("limited", AT_RANDOM, { ...keys, inRow: AT_RANDOM });
  const rivals = peers([GRAPHILE, PG_BOSS], options).flatMap((peer): Entrant[] => {
    if (peer.name === PG_BOSS) return [{ ...peer, keys }];
    return [
      { ...peer, keys },
      { ...peer, name: `${peer.name}, ${AT_RANDOM}`, keys: atRandom.keys },
      { ...peer, name: `${peer.name}, ${KEY_BY_KEY}`, keys: keyByKey.keys, largestBurst: CAPPED_COUNT },
    ];
  });
  const entrants = choose([free, limited, atRandom, keyByKey, ...more, ...rivals], options.only);
  const measure = async (each: Entrant): Promise<Figures> => {
    const size = uncapped ? count : Math.min(count, each.largestBurst ?? count);
    const figures = await trial(each, { count: size, keys: each.keys, observe: peakMemory }, options);
    return { [RATE]: size / figures["recorded, s"]!, ...figures };
  };
  const title = `${format(count)} one-offs over ${format(keys.count)} keys, two at once for each`;
  const medians = await compare(title, entrants, options, measure);
  const target = (of: Contender, to: string, must: number): Target => ({
    name: `Runs/s: ${of.name} ÷ ${to}`,
    value: ratio(medians, RATE, of.name, to),
    must,
  });
  return [
    target(limited, free.name, 0.5),
    target(limited, PG_BOSS, 2),
    target(limited, GRAPHILE, 2),
    target(atRandom, `${GRAPHILE}, ${AT_RANDOM}`, 2),
    target(keyByKey, `${GRAPHILE}, ${KEY_BY_KEY}`, 2),
    // The runs stay as many, so these would be a tenth if time grew with the keys alone.
    target(more[0]!, limited.name, 0.1),
    target(more[1]!, more[0]!.name, 0.1),
    {
      name: `The scheduler's peak: ${more[1]!.name} ÷ ${more[0]!.name}`,
      value: ratio(medians, "scheduler peak, MB", more[1]!.name, more[0]!.name),
      must: 10,
      atMost: true,
    },
  ];
}
