import { expect, it } from "vitest";
import { describeEachStore } from "../support/stores.js";
import { checkSeed } from "./check.js";
import { storesAt } from "./stores.js";

const SEEDS = { sqlite: [1, 2, 3, 4, 5, 6, 7, 8], postgres: [9, 10] };
/** Well within a test's time limit. `npm run model -- --seed N` shrinks for longer. */
const SHRINK_FOR = 30_000;

describeEachStore(
  "the scheduler and the model",
  (store) => {
    const { kind } = store;
    it.concurrent.each(SEEDS[kind as keyof typeof SEEDS])("agree on the scenario of seed %i", async (seed) => {
      const stores = storesAt(kind === "postgres" ? await store.freshUrl() : undefined);
      expect(await checkSeed(seed, stores, SHRINK_FOR)).toBeGreaterThan(0);
    });
  },
  { kinds: ["sqlite", "postgres"] },
);
