import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { runRound } from "../../chaos/round.js";
import { buildWithout, DIST } from "../../chaos/sabotage.js";
import { tempDir } from "../support/process.js";
import { describeWith } from "../support/stores.js";

describeWith(["postgres"], "a short round of faults", () => {
  it("breaks no guarantee", { timeout: 600_000 }, async () => {
    const options = { database: "postgres", registry: "built-in", dist: DIST, folder: tempDir() } as const;
    const { violations, history } = await runRound({ ...options, seed: "short", faults: 19, trials: 0 });
    expect(violations).toEqual([]);
    expect(new Set(history.faults.map(({ kind }) => kind)).size).toBe(19);
    expect(history.acts.length).toBeGreaterThan(100);
  });
});

it.each(["epochs", "deduplication"] as const)("takes the executor's %s out of a copy of the build", (safeguard) => {
  const tableOf = (dist: string) => readFileSync(join(dist, "executor/dispatch-table.js"), "utf8");
  expect(tableOf(buildWithout(safeguard))).toContain("if (false)");
  expect(tableOf(DIST)).not.toContain("if (false)");
});
