/** `npm run model`. docs/internals/model-test.md says what it does. */
import { type ChildProcess, fork } from "node:child_process";
import { randomInt } from "node:crypto";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError, Option } from "commander";
import { startPostgres } from "../support/servers/postgres.js";
import { checkSeed } from "./check.js";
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

/** Resolves to the number of operations played, and the seed of a scenario that failed if one did. */
async function search(postgres: string | undefined): Promise<{ played: number; failed: number | undefined }> {
  let seed: number = flags.seed;
  let played = 0;
  let failed: number | undefined;
  const keepBusy = (worker: ChildProcess) =>
    new Promise<void>((resolve, reject) => {
      let busy = 0;
      const assign = () => {
        for (; busy < SIDE_BY_SIDE && played < flags.operations && failed === undefined; busy++)
          worker.send({ seed: seed++, postgres } satisfies Assignment);
        if (busy === 0) resolve();
      };
      worker.on("exit", (code, signal) => reject(new Error(`A worker ended with ${signal ?? code}.`)));
      worker.on("message", (verdict: Verdict) => {
        busy--;
        if (verdict.failed) failed ??= verdict.seed;
        if (Math.floor((played + verdict.operations) / 10_000) > Math.floor(played / 10_000))
          console.log(`${played + verdict.operations} operations`);
        played += verdict.operations;
        assign();
      });
      assign();
    });
  const script = fileURLToPath(new URL("worker.ts", import.meta.url));
  const workers = Array.from({ length: availableParallelism() }, () =>
    fork(script, { execArgv: ["--import", "jiti/register"] }),
  );
  try {
    await Promise.all(workers.map(keepBusy));
    return { played, failed };
  } finally {
    for (const worker of workers) worker.kill();
  }
}

async function run(postgres: string | undefined) {
  const stores = storesAt(postgres);
  if (flags.replay) {
    await stores((store) => Scenario.replay(store, flags.replay.slots, flags.replay.operations));
    return console.log("The scheduler and the model agree.");
  }
  console.log(`On ${flags.store}, from seed ${flags.seed}`);
  const began = performance.now();
  const { played, failed } = await search(postgres);
  if (failed !== undefined) {
    console.error("\nShrinking it…\n");
    await checkSeed(failed, stores, SHRINK_FOR);
    throw new Error("It did not fail again, so it depends on timing. The sequence above is all that there is.");
  }
  const took = (performance.now() - began) / 1000;
  console.log(`No difference in ${played} operations: ${took.toFixed(0)} s, ${(played / took).toFixed(0)} a second.`);
}

// Durability is not under test here.
const settings = { fsync: "off", synchronous_commit: "off", full_page_writes: "off", jit: "off" };
const server = flags.store === "postgres" ? await startPostgres({ settings }) : undefined;
try {
  await run(server?.url);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
} finally {
  await server?.stop();
}
