import { task } from "../../src/index.js";
import { SystemClock } from "../../src/runtime/clock.js";
import { historyOf } from "../scheduler/kit.js";
import { query } from "../support/servers/index.js";
import { describeEachStore } from "../support/stores.js";
import { it, SERVERS, tickers } from "./kit.js";

describeEachStore(
  "a cluster",
  (store) => {
    it.concurrent("rebalances as nodes join and leave, and hands running work over", async ({ c }) => {
      c.store = await store.freshUrl();
      const jobs = tickers();
      const a = await c.node();
      await c.executor("e", { scheduler: a.url });
      await a.jobs.put(jobs);
      const held = await c.holdEveryShard(a);
      const b = await c.node();
      await c.balanced(a, 2);
      const last = await c.node();
      await c.balanced(a, 3);
      await c.linked(a, 3);
      await c.keepFiring(jobs);
      await a.stop();
      await c.balanced(last, 2);
      await b.stop();
      await c.balanced(last, 1);
      await c.keepFiring(jobs);
      c.open("gate");
      await c.succeedOnce(last, held);
      await c.firedEachInstantOnce(last, jobs);
    });

    it.concurrent("keeps one firing trigger when every replica puts the same job", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const jobs = tickers(1);
      const nodes = await Promise.all([c.node(), c.node(), c.node()]);
      await c.executor("e", { scheduler: nodes[0].url });
      for (let round = 0; round < 4; round++) {
        await Promise.all(nodes.map((node) => node.jobs.put(jobs)));
        await c.keepFiring(jobs, 1);
      }
      const { status } = (await nodes[1].jobs.get({ group: "tickers", name: "tick-0" }))!;
      expect([status.version, status.triggers.length]).toEqual([1, 1]);
      await c.firedEachInstantOnce(nodes[2], jobs);
    });

    it.concurrent("keeps apart nodes of one name, and jobs whose names differ in case or emoji", async (t) => {
      const { c, expect } = t;
      c.store = await store.freshUrl();
      const [a, b] = await Promise.all([c.node({ name: "节点🔔" }), c.node({ name: "节点🔔" })]);
      await c.balanced(a, 2);
      await c.executor("e", { name: "结算🔔", scheduler: a.url, tasks: [c.work("e", "任务")] });
      const names = ["report", "Report", "报表", "报告", "🔔", "🔕"];
      const triggers = [{ at: new Date().toISOString() }];
      await a.jobs.put(names.map((name) => ({ name, executor: "结算🔔", task: "任务", triggers })));
      await expect
        .poll(async () => (await historyOf(b)).map((run) => `${run.job} ${run.state}`).sort())
        .toEqual(names.map((name) => `${name} succeeded`).sort());
      expect(c.starts.map((start) => start.job!).sort()).toEqual(names.toSorted());
      await expect.poll(async () => (await b.nodes.list()).map((node) => node.label)).toEqual(["节点🔔", "节点🔔"]);
    });

    it.concurrent("keeps clusters apart in one database", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const names = ["default", "blue", "green"];
      const nodes = await Promise.all(names.map((cluster) => c.node({ cluster, tasks: [c.work(cluster)] })));
      for (const node of nodes) await node.jobs.put({ name: "work", triggers: [{ at: new Date().toISOString() }] });
      for (const [i, node] of nodes.entries()) {
        await expect.poll(async () => (await historyOf(node)).map((run) => run.result)).toEqual([names[i]]);
        expect((await node.nodes.list()).map(({ id }) => id)).toEqual([node.id]);
      }
      await expect(c.executor("e", { cluster: "green", scheduler: nodes[1]!.url })).rejects.toThrow(/cluster/);
    });
  },
  { kinds: ["sqlite", ...SERVERS.kinds] },
);

describeEachStore(
  "nodes",
  (store) => {
    it.concurrent("run a no-overlap job's two triggers one after the other, across a hand-over", async (t) => {
      const { c, expect } = t;
      c.store = await store.freshUrl();
      const a = await c.node();
      await c.executor("e", { scheduler: a.url });
      const at = new Date().toISOString();
      await a.jobs.put({ name: "work", data: { gate: "gate" }, triggers: ["x", "y"].map((name) => ({ name, at })) });
      await expect.poll(() => c.starts.length).toBe(1);
      const b = await c.node();
      await c.linked(b, 2);
      await a.stop();
      await c.holdEveryShard(b);
      c.open("gate");
      await expect
        .poll(() => c.starts.filter((start) => start.job).map((start) => start.overlapped))
        .toEqual([false, false]);
    });

    it.concurrent("forget their old position in a shard that they regain days later", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      let now = Date.parse("2027-03-01T00:00:00Z");
      const clock = { now: () => now, after: (ms: number, then: () => void) => new SystemClock().after(ms, then) };
      const a = await c.node({}, { clock });
      await c.executor("e", { scheduler: a.url });
      await a.jobs.put({ name: "work", triggers: [{ every: "30s" }] });
      const story = async () => (await historyOf(a)).map((run) => `${run.scheduledAt} ${run.state} +${run.missed}`);
      const expected = ["2027-03-01T00:00:00.000Z succeeded +0"];
      await expect.poll(story).toEqual(expected);

      const b = await c.node({}, { clock });
      await a.standby();
      await expect.poll(() => b.node.engine.status.shards).toBe(120);
      now += 2 * 86_400_000;
      expected.push("2027-03-03T00:00:00.000Z succeeded +5759");
      await expect.poll(story).toEqual(expected);

      await a.activate();
      await b.stop();
      now += 30_000;
      await expect.poll(story).toEqual([...expected, "2027-03-03T00:00:30.000Z succeeded +0"]);
      expect(c.starts).toHaveLength(3);
    });

    it.concurrent("mark an unreadable trigger that they adopt, and fire all others", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const [broken, ...sound] = tickers();
      const a = await c.node({ standby: true });
      await a.jobs.put([broken!, ...sound]);
      await a.stop();
      await query(
        c.store,
        "UPDATE carillon_triggers SET restart = '{' WHERE job_id = (SELECT id FROM carillon_jobs WHERE name = 'tick-0')",
      );
      const b = await c.node({ tasks: [c.work("b")] });
      await c.keepFiring(sound);
      await expect
        .poll(async () => (await b.jobs.get({ group: "tickers", name: "tick-0" }))!.status.triggers)
        .toMatchObject([{ state: "broken", error: expect.any(String) }]);
      await c.firedEachInstantOnce(b, sound);
    });
  },
  SERVERS,
);

describeEachStore(
  "of three nodes",
  (store) => {
    it("give each a third of 10,000 like jobs, within 10%", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const nodes = await Promise.all([c.node(), c.node(), c.node()]);
      const [a] = nodes;
      const tasks = [task("nothing", () => {})];
      await c.executor("e", { scheduler: a.url, tasks });
      const fired = new Map<string, string[]>();
      const firesOf = (group: string) => fired.get(group) ?? fired.set(group, []).get(group)!;
      for (const node of nodes) node.on("trigger:fired", ({ group }) => firesOf(group).push(node.id));
      const layout = async () => JSON.stringify(await query(c.store, "SELECT * FROM carillon_shards ORDER BY id"));

      // A round during which a lease lapsed says nothing about shares, and is made again.
      for (let round = 0; ; round++) {
        const group = `round-${round}`;
        await a.groups.pause(group);
        const triggers = [{ at: new Date().toISOString() }];
        await a.jobs.put(
          Array.from({ length: 10_000 }, (_, i) => ({ group, name: `job-${i}`, task: "nothing", triggers })),
        );
        await c.balanced(a, 3);
        const before = await layout();
        await a.groups.resume(group);
        await expect.poll(async () => firesOf(group).length === 10_000 || (await layout()) !== before).toBe(true);
        if ((await layout()) !== before) continue;
        for (const { id } of nodes) {
          const share = firesOf(group).filter((each) => each === id).length / (10_000 / 3);
          expect(Math.abs(share - 1)).toBeLessThan(0.1);
        }
        return;
      }
    });

    it("give each its part of a full executor", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const [a] = await Promise.all([c.node(), c.node(), c.node()]);
      await c.balanced(a, 3);
      await c.executor("e", { scheduler: a.url, concurrency: 6 });
      await c.linked(a, 3);
      const runs = (count: number, data: object) => Array.from({ length: count }, () => ({ data }));
      await a.runs.schedule("work", runs(120, { gate: "backlog", takes: 250 }));
      const loads = async () => {
        const rows = await query(c.store, "SELECT report FROM carillon_nodes");
        return rows.map((row) => JSON.parse(row.report).links[0]?.outstanding >= 2);
      };
      // Whoever filled the executor first, every node gets its third of the places, and no more than 6 run.
      await expect.poll(loads).toEqual([true, true, true]);
      expect(c.starts).toHaveLength(6);
      await a.cluster.pause();
    });
  },
  { kinds: ["postgres"] },
);
