import { carillon } from "../harness/carillon.js";
import type { Options } from "../harness/options.js";
import { type Figures, format, median, printFigures, progress, type Target } from "../harness/report.js";
import { selectNumber } from "../harness/stores.js";
import { sleepUntil } from "../harness/time.js";
import { type Plan, trial } from "../harness/trial.js";
import { memoryOf } from "../harness/usage.js";

const SAMPLES = 20;
/** Two, so that either could take the other for dead. */
const NODES = 2;
const TAKEN_OVER = "shards taken over";
/** What still counts as flat: how far the last quarter's median may be above the second quarter's. */
const ALLOWANCES = { "scheduler, MB": 1.1, "executor, MB": 1.1, "database, MB": 1.1, "p99, ms": 1.5 };

export async function soak(options: Options): Promise<Target[]> {
  const { rate = 5000, seconds = 1200 } = options;
  const samples = new Map<string, Figures>();

  const observe: Plan["observe"] = async ({ roles, store }, tally) => {
    const { start } = tally.load;
    async function sample(): Promise<void> {
      for (let i = 1; i <= SAMPLES; i++) {
        const from = tally.fired;
        const second = (i * seconds) / SAMPLES;
        await sleepUntil(start + second * 1000);
        const { p50, p99, max } = tally.percentiles(from);
        const figures = {
          "p50, ms": p50,
          "p99, ms": p99,
          "max, ms": max,
          "scheduler, MB": memoryOf(roles.scheduler!),
          "executor, MB": memoryOf(roles.executor!),
          "database, MB": (await selectNumber(store.url, "SELECT pg_database_size(current_database())")) / 2 ** 20,
        };
        samples.set(`${format(second)} s`, figures);
        progress(`  ${format(second)} s`, figures);
      }
    }
    const sampling = sample();
    // A failure is reported when the load ends.
    sampling.catch(() => {});
    // Every change of a shard's owner, and every recovery of a node, raises the shard's epoch.
    const sumOfEpochs = (): Promise<number> => selectNumber(store.url, "SELECT SUM(epoch) FROM carillon_shards");
    const epochs = await sumOfEpochs();
    return () => sampling.then(async () => ({ [TAKEN_OVER]: (await sumOfEpochs()) - epochs }));
  };

  const whole = await trial(
    carillon("postgres", { nodeCount: NODES }),
    { count: rate, seconds, keepSeconds: Math.ceil(seconds / 20), observe },
    options,
  );
  printFigures(`${format(rate)} fires/s for ${seconds} s`, samples);
  printFigures("The whole soak", new Map([["Carillon", whole]]));
  const quarter = (figure: string, index: number): number =>
    median(
      [...samples.values()].slice((index * SAMPLES) / 4, ((index + 1) * SAMPLES) / 4).map((each) => each[figure]!),
    );
  return [
    { name: "Soak, missing fires", value: whole.missing!, must: 0, atMost: true },
    { name: `Soak, ${TAKEN_OVER}`, value: whole[TAKEN_OVER]!, must: 0, atMost: true },
    ...Object.entries(ALLOWANCES).map(([figure, must]) => {
      const value = quarter(figure, 3) / quarter(figure, 1);
      return { name: `Soak, last quarter ÷ second: ${figure}`, value, must, atMost: true };
    }),
  ];
}
