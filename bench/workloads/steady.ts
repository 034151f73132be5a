import { CARILLON, carillon, KEPT } from "../harness/carillon.js";
import type { Contender } from "../harness/contender.js";
import { LATE } from "../harness/fires.js";
import type { Options } from "../harness/options.js";
import { BULLMQ, GRAPHILE, peers, PG_BOSS, QUARTZ } from "../harness/peers.js";
import { compare, type Figures, format, progress, ratio, type Target } from "../harness/report.js";
import { type Plan, trial } from "../harness/trial.js";

const SCOUTING_SECONDS = 8;
const LOWEST_RATE = 50;
/** The search ends when a rate that held and one that did not are this close. */
const RESOLUTION = 1.2;
/** Percent. Retention that keeps up leaves about a sixth, and a rate at which it falls behind could not last. */
const MOST_KEPT = 50;

/** History is kept so briefly that for most of the load runs are deleted as fast as they are made. */
export function steadyPlan(rate: number, seconds: number): Plan {
  return { count: rate, seconds, keepSeconds: Math.ceil(seconds / 6) };
}

function atRate(plan: Plan, rivals: string[], options: Options): Promise<Map<string, Figures>> {
  const title = `${format(plan.count)} fires/s for ${plan.seconds} s`;
  return compare(title, [carillon(), ...peers(rivals, options)], options, (contender) =>
    trial(contender, plan, options),
  );
}

export async function steady(options: Options): Promise<Target[]> {
  const { rate = 20_000, seconds = 60 } = options;
  // Setting Quartz up for a rate that it has no hope of would take minutes.
  const rivals = [...(rate <= 5000 || options.uncapped ? [QUARTZ] : []), BULLMQ, GRAPHILE, PG_BOSS];
  const ours = (await atRate(steadyPlan(rate, seconds), rivals, options)).get(CARILLON.postgres)!;
  const value = ours.missing === 0 ? ours["p99, ms"]! : Infinity;
  return [
    { name: `Steady at ${format(rate)}/s, p99 lateness, ms`, value, must: LATE, atMost: true },
    { name: `Steady at ${format(rate)}/s, ${KEPT}`, value: ours[KEPT] ?? NaN, must: MOST_KEPT, atMost: true },
  ];
}

export async function latency(options: Options): Promise<Target[]> {
  const { rate = 100, seconds = 20 } = options;
  const medians = await atRate({ count: rate, seconds }, [QUARTZ, BULLMQ, GRAPHILE, PG_BOSS], options);
  const value = ratio(medians, "p99, ms", CARILLON.postgres, QUARTZ);
  return [{ name: `${format(rate)} fires/s, p99 lateness: Carillon ÷ Quartz`, value, must: 1, aim: 0.5, atMost: true }];
}

const rounded = (rate: number): number => Number(rate.toPrecision(2));

/** Brackets the rate with short loads, then comes down from there until a load of the full length holds. */
async function highestRate(contender: Contender, start: number, seconds: number, options: Options): Promise<Figures> {
  async function hold(rate: number, length: number): Promise<Figures | undefined> {
    const figures = await trial(contender, { ...steadyPlan(rate, length), giveUp: true }, options);
    const isBehind = !options.keepRuns && (figures[KEPT] ?? 0) > MOST_KEPT;
    const held = figures.missing === 0 && figures["p99, ms"]! < LATE && !isBehind;
    progress(`  ${contender.name} ${held ? "held" : "did not hold"} ${format(rate)}/s for ${length} s`, figures);
    return held ? { "highest rate": rate, ...figures } : undefined;
  }

  let best: Figures | undefined;
  let [low, high] = [0, Infinity];
  for (let rate = start; high > low * RESOLUTION && high > LOWEST_RATE;) {
    const held = await hold(rate, Math.min(seconds, SCOUTING_SECONDS));
    if (held) [low, best] = [rate, held];
    else high = rate;
    rate = Math.ceil(rounded(high === Infinity ? low * 2 : low === 0 ? high / 2 : Math.sqrt(low * high)));
  }
  if (seconds > SCOUTING_SECONDS) {
    best = undefined;
    for (let rate = low; !best && rate >= LOWEST_RATE; rate = rounded(rate / RESOLUTION))
      best = await hold(rate, seconds);
  }
  return best ?? { "highest rate": 0 };
}

export async function maxRate(options: Options): Promise<Target[]> {
  const { seconds = 60 } = options;
  const ours = carillon();
  // pg-boss polls at most twice a second, so at no rate is its p99 under the limit.
  const contenders = [ours, ...peers([QUARTZ, BULLMQ, GRAPHILE], options)];
  const starts = new Map([[ours, options.rate]]);
  const title = `Highest rate held for ${seconds} s with p99 lateness under ${LATE} ms`;
  const medians = await compare(title, contenders, options, async (contender) => {
    const figures = await highestRate(contender, starts.get(contender) || contender.likelyRate, seconds, options);
    starts.set(contender, figures["highest rate"]);
    return figures;
  });
  const value = ratio(medians, "highest rate", ours.name, GRAPHILE);
  return [{ name: "Highest steady rate: Carillon ÷ graphile-worker", value, must: 1.75, aim: 2.5 }];
}
