/** What one attempt, or one owner, hands on to the next: fences and saved state. */
import { cpSync, rmSync } from "node:fs";
import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import { type SchedulerOptions, task } from "../../src/index.js";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { tempDir } from "../support/cleanup.js";
import { describeEachStore } from "../support/stores.js";
import { scriptedExecutor } from "./scripted-executor.js";

async function start(options: SchedulerOptions) {
  const { scheduler: s, node } = await launch({ logger: createLogger({ level: "silent" }), ...options });
  onTestFinished(() => s.stop());
  return { s, node };
}

/** Starts a node, runs a job once, stops, and gives the run's fence. */
async function nextFence(store: string, after?: ReturnType<typeof sql>) {
  const fences: number[] = [];
  const { s, node } = await start({ store, tasks: [task("job", ({ fence }) => void fences.push(fence))] });
  await s.jobs.put({ name: "job" });
  await s.jobs.run("job");
  await expect.poll(() => fences.length).toBe(1);
  if (after) await node.services.db.run(after);
  await s.stop();
  return fences[0]!;
}

it("gives a higher fence after a restore from an older backup", async () => {
  const folder = tempDir();
  const [live, backup] = [`${folder}/live`, `${folder}/backup`];
  const fences = [await nextFence(`sqlite:${live}/c.db`)];
  cpSync(live, backup, { recursive: true });
  fences.push(await nextFence(`sqlite:${live}/c.db`), await nextFence(`sqlite:${live}/c.db`));
  rmSync(live, { recursive: true });
  cpSync(backup, live, { recursive: true });
  expect(await nextFence(`sqlite:${live}/c.db`)).toBeGreaterThan(Math.max(...fences));
});

describeEachStore(
  "successors",
  (store) => {
    it("give higher fences when the database's clock has gone back", async () => {
      const url = await store.freshUrl();
      // As if an earlier owner had run a century from now.
      await nextFence(url, sql`UPDATE {shards} SET fence_limit = 5000000000000000`);
      const first = await nextFence(url);
      expect(first).toBeGreaterThan(5e15);
      expect(await nextFence(url)).toBeGreaterThan(first);
    });

    it.each([
      ["cached", [{ every: "1m", startAt: new Date(0) }]],
      ["not cached", []],
    ])("read the state that a lost attempt saved, unless a later one has saved another (%s)", async (_, triggers) => {
      const { s, node } = await start({ store: await store.freshUrl() });
      const executor = scriptedExecutor(node, { window: 5 });
      await s.jobs.put({ name: "remote", overlap: "allow", triggers });
      const lose = async () => {
        const { id } = await s.jobs.run("remote");
        await expect.poll(() => executor.dispatches.find((each) => each.id === id)).toBeTruthy();
        const dispatch = executor.dispatches.find((each) => each.id === id);
        executor.report(dispatch, { outcome: "lost" });
        await expect.poll(() => s.runs.get(id)).toMatchObject({ state: "lost" });
        return dispatch;
      };
      const arriveLate = async (dispatch: any, state: string, ranFor = 0) => {
        executor.report(dispatch, { state, ranFor });
        await expect.poll(() => s.runs.get(dispatch.id)).toMatchObject({ state: "succeeded" });
        return (await s.jobs.get("remote"))!.status.state;
      };
      const [older, newer] = [await lose(), await lose()];
      expect(await arriveLate(newer, "newer")).toBe("newer");
      expect(await arriveLate(older, "older")).toBe("newer");
      const last = await lose();
      expect(last.state).toBe("newer");

      await s.jobs.delete("remote");
      await s.jobs.put({ name: "remote", triggers });
      await node.engine.idle();
      expect(await arriveLate(last, "of the deleted job", 600_000)).toBeUndefined();
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
