/** Generates a scenario from a seed, and shrinks it if it fails. */
import fc from "fast-check";
import { type Operation, operations, slots } from "./operations.js";
import { Scenario, type Tally } from "./scenario.js";
import type { Stores } from "./stores.js";

const LONGEST = 250;

const commandFor = (operation: Operation): fc.AsyncCommand<object, Scenario> => ({
  check: () => true,
  run: (_, scenario) => scenario.play(operation),
});

const scenarios = fc.tuple(slots, fc.commands([operations.map(commandFor)], { maxCommands: LONGEST, size: "max" }));

/** `shrinkFor` is in milliseconds of real time. */
export async function checkSeed(seed: number, stores: Stores, shrinkFor: number): Promise<Tally> {
  let tally!: Tally;
  let deadline = Infinity;
  const property = fc.asyncProperty(scenarios, async ([concurrency, commands]) => {
    if (performance.now() > deadline) return;
    try {
      tally = await stores((store) =>
        Scenario.run(store, concurrency, (real) => fc.asyncModelRun(() => ({ model: {}, real }), commands)),
      );
    } catch (error) {
      deadline = Math.min(deadline, performance.now() + shrinkFor);
      throw error;
    }
  });
  const { failed, errorInstance } = await fc.check(property, {
    seed,
    numRuns: 1,
    unbiased: true,
    endOnFailure: shrinkFor === 0,
  });
  if (failed) throw new Error(`The scenario of seed ${seed} failed. ${(errorInstance as Error).message}`);
  return tally;
}
