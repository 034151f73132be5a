/** `npm run model`. docs/internals/model-test.md says what it does. */
import { type ChildProcess, fork } from "node:child_process";
import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError, Option } from "commander";
import { ROOT } from "../support/folder.js";
import { checkSeed } from "./check.js";
import { startCheapPostgres } from "./postgres.js";
import { Scenario } from "./scenario.js";
import { storesAt } from "./stores.js";
import type { Assignment, Verdict } from "./worker.js";

/** Scenarios in each process. One mostly waits for its database. */
const SIDE_BY_SIDE = 3;
const SHRINK_FOR = 300_000;

function count(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

const flags = new Command("npm run model --")
  .description("Compares the scheduler with a model of its manual, on random sequences of operations.")
  .option("--operations <n>", "at least this many, in all scenarios together", count, 10_000)
  .addOption(new Option("--store <name>").choices(["sqlite", "postgres"]).default("sqlite"))
  .option("--seed <n>", "of the first scenario; the others count up from it", count, randomInt(100_000_000))
  .option("--replay <json>", "plays one scenario, as a failure prints it", (text) => JSON.parse(text))
  .parse()
  .opts();

/** Run by jiti's command, which leaves built modules to Node. Its interop would put a proxy on every call between files. */
const startWorker = () =>
  fork(join(ROOT, "node_modules/.bin/jiti"), [fileURLToPath(new URL("worker.ts", import.meta.url))], {
    env: { ...process.env, JITI_INTEROP_DEFAULT: "false" },
  });

/** `failed` is the seed of a scenario that failed, if one did. */
async function search(postgres: string | undefined) {
  let seed: number = flags.seed;
  let failed: number | undefined;
  const total = { scenarios: 0, checked: 0, idle: 0, endedEarly: 0 };
  const note = ({ seed, tally }: Verdict) => {
    if (!tally) return void (failed ??= seed);
    total.scenarios++;
    total.checked += tally.checked;
    total.idle += tally.idle;
    if (tally.endedEarly) {
      total.endedEarly++;
      console.log(`Seed ${seed} ends early, after ${tally.checked} operations. ${tally.endedEarly}`);
    }
    if (total.checked % 10_000 < tally.checked) console.log(`${total.checked} operations`);
  };
  const keepBusy = (worker: ChildProcess) =>
    new Promise<void>((resolve, reject) => {
      let busy = 0;
      const assign = () => {
        for (; busy < SIDE_BY_SIDE && total.checked < flags.operations && failed === undefined; busy++)
          worker.send({ seed: seed++, postgres } satisfies Assignment);
        if (busy === 0) resolve();
      };
      worker.on("exit", (code, signal) => reject(new Error(`A worker ended with ${signal ?? code}.`)));
      worker.on("message", (verdict: Verdict) => {
        busy--;
        note(verdict);
        assign();
      });
      assign();
    });
  const workers = Array.from({ length: availableParallelism() }, startWorker);
  try {
    await Promise.all(workers.map(keepBusy));
    return { ...total, failed };
  } finally {
    for (const worker of workers) worker.kill();
  }
}

async function run(postgres: string | undefined) {
  const stores = storesAt(postgres);
  if (flags.replay) {
    const { endedEarly } = await stores((store) => Scenario.replay(store, flags.replay.slots, flags.replay.operations));
    return console.log(endedEarly ? `It ends early. ${endedEarly}` : "The scheduler and the model agree.");
  }
  console.log(`On ${flags.store}, from seed ${flags.seed}`);
  const began = performance.now();
  const { scenarios, checked, idle, endedEarly, failed } = await search(postgres);
  if (failed !== undefined) {
    console.error("\nShrinking it…\n");
    await checkSeed(failed, stores, SHRINK_FOR);
    throw new Error("It did not fail again, so it depends on timing. The sequence above is all that there is.");
  }
  const took = (performance.now() - began) / 1000;
  console.log(
    `No difference in ${checked} operations, not counting ${idle} that had nothing to act on. ` +
      `${endedEarly} of ${scenarios} scenarios ended early, as too crowded to follow. It took ${took.toFixed(0)} s.`,
  );
}

const server = flags.store === "postgres" ? await startCheapPostgres() : undefined;
try {
  await run(server?.url);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  await server?.stop();
}
