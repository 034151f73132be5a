import { expect, it } from "vitest";
import { startExecutor, task, type TaskOptions } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { describeEachStore } from "../support/stores.js";
import { at, historyOf, startKit } from "./kit.js";

describeEachStore("a task's own policy", (store) => {
  it("holds for one-offs and for other jobs, unless they say otherwise", async () => {
    const slow = task("slow", { timeout: "5s", retry: { maxAttempts: 3, backoff: "0s" } }, async ({ signal }) => {
      await s.sleep("8s", signal);
    });
    const { s } = await startKit(store, { tasks: [slow] });
    const ids = [
      await s.runs.schedule(slow),
      await s.runs.schedule("slow"),
      await s.runs.schedule(slow, { retry: { maxAttempts: 1 } }),
      await s.runs.schedule("slow", { timeout: "9s" }),
    ].map(({ id }) => id);
    const triggers = [{ at: at(1) }];
    await s.jobs.put([
      { name: "silent", task: "slow", triggers },
      { name: "own", task: "slow", retry: { maxAttempts: 2 }, triggers },
    ]);
    await s.advance("1m");
    const runs = [
      ...(await Promise.all(ids.map((id) => s.runs.get(id)))),
      ...(await historyOf(s, "silent")),
      ...(await historyOf(s, "own")),
    ];
    expect(runs.map((run) => `${run!.state} ${run!.attempt}`)).toEqual([
      "timed-out 3",
      "timed-out 3",
      "timed-out 1",
      "succeeded 1",
      "timed-out 3",
      "timed-out 2",
    ]);
  });

  it("recovers a run if it says so or may be retried, and nothing nearer says no", async () => {
    const secret = "a secret of a fair length";
    const { s } = await startKit(store, { listen: "127.0.0.1:0", secret });
    const retry = { maxAttempts: 2 };
    const cases: [task: TaskOptions, run: TaskOptions, state: string][] = [
      [{}, {}, "lost"],
      [{ recover: true }, {}, "pending"],
      [{ retry }, {}, "pending"],
      [{}, { retry }, "pending"],
      [{ retry }, { retry: { maxAttempts: 1 } }, "lost"],
      [{ retry }, { recover: false }, "lost"],
      [{ recover: false }, { retry }, "lost"],
    ];
    let started = 0;
    const tasks = cases.map(([options], i) => task(`t${i}`, options, () => new Promise(() => started++)));
    const logger = createLogger({ level: "silent" });
    const executor = await startExecutor({ name: "far", scheduler: s.url, secret, logger, tasks, drainTimeout: 0 });
    const ids: string[] = [];
    try {
      for (const [i, [, { retry: own, recover }]] of cases.entries())
        ids.push((await s.runs.schedule(`t${i}`, { executor: "far", retry: own, recover })).id);
      await expect.poll(() => started, { timeout: 15_000 }).toBe(cases.length);
    } finally {
      await executor.stop();
    }
    await s.settle();
    const states = await Promise.all(ids.map(async (id) => (await s.runs.get(id))!.state));
    expect(states).toEqual(cases.map(([, , state]) => state));
  });
});
