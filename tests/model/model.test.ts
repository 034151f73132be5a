import { expect, it } from "vitest";
import { describeEachStore } from "../support/stores.js";
import { CASES } from "./cases.js";
import { checkSeed } from "./check.js";
import { Scenario } from "./scenario.js";
import { sqliteStores, storesAt } from "./stores.js";

const SEEDS = { sqlite: [1, 2, 3, 4, 5, 6, 7, 8], postgres: [9, 10] };
/** Well within a test's time limit. `npm run model -- --seed N` shrinks for longer. */
const SHRINK_FOR = 30_000;

describeEachStore(
  "the scheduler and the model",
  (store) => {
    const { kind } = store;
    const stores = async () => storesAt(kind === "postgres" ? await store.freshUrl() : undefined);

    it.concurrent.each(SEEDS[kind as keyof typeof SEEDS])("agree on the scenario of seed %i", async (seed) => {
      expect((await checkSeed(seed, await stores(), SHRINK_FOR)).checked).toBeGreaterThan(0);
    });
  },
  { kinds: ["sqlite", "postgres"] },
);

it.concurrent.each(Object.entries(CASES))("the scheduler and the model agree when %s", async (_name, operations) => {
  const tally = await sqliteStores((store) => Scenario.replay(store, 1, operations));
  expect(tally).toEqual({ checked: operations.length, idle: 0 });
});
