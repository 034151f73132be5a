/** What it costs when tasks do more than return: they write a log, or they throw. */
import { carillon } from "../harness/carillon.js";
import { choose, type Options } from "../harness/options.js";
import { compare, format, ratio, type Target } from "../harness/report.js";
import { trial } from "../harness/trial.js";

const RATE = "recorded/s";

export async function tasks(options: Options): Promise<Target[]> {
  const { count = 20_000 } = options;
  const plain = { ...carillon("postgres", { tuned: false }), name: "plain tasks" };
  const others = choose(
    [
      { ...carillon("postgres", { tuned: false, task: "logging" }), name: "tasks that log" },
      { ...carillon("postgres", { tuned: false, task: "failing" }), name: "tasks that fail" },
    ],
    options.only,
  );
  const medians = await compare(
    `${format(count)} tasks due at once`,
    [plain, ...others],
    options,
    async (contender) => {
      const figures = await trial(contender, { count, warmUp: Math.ceil(count / 4) }, options);
      return { [RATE]: count / figures["recorded, s"]!, ...figures };
    },
  );
  return others.map(({ name }) => ({
    name: `Until all is recorded, runs/s: ${name} ÷ ${plain.name}`,
    value: ratio(medians, RATE, name, plain.name),
    must: 0.7,
    aim: 0.9,
  }));
}
