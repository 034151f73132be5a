import { describe, expect, it } from "vitest";
import { runRound } from "../../chaos/round.js";
import { buildWithout, DIST, patched, SAFEGUARDS } from "../../chaos/sabotage.js";
import { tempDir } from "../support/process.js";
import { describeWith } from "../support/stores.js";

// With this seed few faults have to wait for each other, which keeps the round short.
const options = { database: "postgres", registry: "built-in", seed: "short 75", trials: 0 } as const;
const KINDS = 28;

describeWith(["postgres"], "a short round of faults", () => {
  it.concurrent("breaks no guarantee", { timeout: 600_000 }, async ({ expect }) => {
    const { violations, history } = await runRound({ ...options, dist: DIST, folder: tempDir(), faults: KINDS });
    expect(violations).toEqual([]);
    expect(new Set(history.faults.map(({ kind }) => kind)).size).toBe(KINDS);
    expect(history.acts.length).toBeGreaterThan(1000);
    expect(history.parents.map(({ state }) => state)).toContain("succeeded");
    expect(history.committed).not.toEqual([]);
  });

  it.concurrent("fails a build that keeps saved state only in memory", { timeout: 600_000 }, async ({ expect }) => {
    const dist = buildWithout("stored-state");
    const faults = { faults: 4, only: ["restart-database"] };
    const { violations } = await runRound({ ...options, ...faults, dist, folder: tempDir() });
    expect(violations).toContainEqual({ kind: "lost", message: expect.stringMatching(/saver.* was given the state/) });
  });
});

describe("a patch that takes out a safeguard", () => {
  it.each(Object.entries(SAFEGUARDS))("applies to today's build, for %s", (_, patch) => {
    expect(patched(patch)).not.toContain(patch.from);
  });

  it("is refused if it does not apply", () => {
    expect(() => patched({ ...SAFEGUARDS.epochs, from: "if (moved)" })).toThrow("has `if (moved)` 0 times");
  });
});
