/** A process of the long form. It checks each seed that it is sent, side by side, and answers with a `Verdict`. */
import { checkSeed } from "./check.js";
import type { Tally } from "./scenario.js";
import { storesAt } from "./stores.js";

export interface Assignment {
  seed: number;
  postgres: string | undefined;
}

export interface Verdict {
  seed: number;
  /** Undefined if it failed. */
  tally?: Tally;
}

// Shrinking is left to the parent, which then has the machine to itself.
process.on("message", ({ seed, postgres }: Assignment) => {
  const answer = (verdict: Verdict) => process.send!(verdict);
  checkSeed(seed, storesAt(postgres), 0).then(
    (tally) => answer({ seed, tally }),
    (error: Error) => {
      console.error(error.message);
      answer({ seed });
    },
  );
});
