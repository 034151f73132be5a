import { setTimeout as sleep } from "node:timers/promises";
import { type Limit, task } from "../../src/index.js";
import { it } from "../cluster/kit.js";
import { describeEachStore } from "../support/stores.js";

describeEachStore(
  "limits in a cluster",
  (store) => {
    it.concurrent("hold across nodes, executors and a handover, and leave nothing taken", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const limits: Limit[] = [
        { concurrency: 2, by: "tenant" },
        { name: "shared", concurrency: 5 },
        { rate: 20, per: "250ms" },
      ];
      const running = new Map<string, number>();
      const most = new Map<string, number>();
      const starts: number[] = [];
      const send = task<any>("send", { limits }, async ({ data }) => {
        starts.push(performance.now());
        const count = (step: number) => {
          for (const key of [data.tenant, "all"]) {
            running.set(key, (running.get(key) ?? 0) + step);
            most.set(key, Math.max(most.get(key) ?? 0, running.get(key)!));
          }
        };
        count(1);
        await sleep(5);
        count(-1);
      });
      const [a, b] = [await c.node(), await c.node()];
      await c.balanced(a, 2);
      // Scheduled before any executor has told of the limits, so that each key's runs are spread over both nodes.
      await a.runs.schedule(
        "send",
        Array.from({ length: 160 }, (_, i) => ({ data: { tenant: `t${i % 4}` } })),
      );
      await Promise.all(["e", "f"].map((name) => c.executor(name, { scheduler: a.url, tasks: [send] })));
      await expect.poll(() => starts.length).toBeGreaterThan(80);
      await b.stop();
      await expect.poll(async () => (await a.runs.list({ state: "succeeded", limit: 1000 })).items).toHaveLength(160);

      expect(starts).toHaveLength(160);
      for (const [key, count] of most) expect(count, key).toBeLessThanOrEqual(key === "all" ? 5 : 2);
      // Load only lengthens these. The allowance is for the error of each node's clock.
      const shortest = Math.min(...starts.slice(20).map((time, i) => time - starts[i]!));
      expect(shortest).toBeGreaterThan(150);
      const taken = (await a.limits.list()).items
        .filter((each) => each.concurrency)
        .map((each) => each.used + each.waiting);
      expect(taken).toEqual([0, 0]);
    });

    it.concurrent("give each node's work its turn, while another node has an endless backlog", async ({
      c,
      expect,
    }) => {
      c.store = await store.freshUrl();
      const limits = [{ name: "shared", concurrency: 1 }];
      const [a] = [await c.node(), await c.node()];
      await c.balanced(a, 2);
      await c.executor("e", { scheduler: a.url });
      await c.linked(a, 2);
      await a.runs.schedule("work", Array(3000).fill({ limits, data: { takes: 20 } }));
      await expect.poll(() => c.starts.length).toBeGreaterThan(0);
      const jobs = Array.from({ length: 12 }, (_, i) => ({
        name: `job-${i}`,
        task: "work",
        limits,
        triggers: [{ at: new Date() }],
      }));
      await a.jobs.put(jobs);
      await expect.poll(() => c.starts.filter((start) => start.job)).toHaveLength(12);
      expect(c.starts.length).toBeLessThan(1500);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
