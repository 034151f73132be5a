import { setTimeout as sleep } from "node:timers/promises";
import { describe } from "vitest";
import type { Api } from "../../src/index.js";
import { SHARDS } from "../../src/model/ids.js";
import { TestProcess } from "../support/process.js";
import { programPath } from "../support/programs.js";
import { describeEachStore, describeWith, freshUrl } from "../support/stores.js";
import { type Cluster, it, SECRET, tickers } from "./kit.js";

type Node = Awaited<ReturnType<Cluster["node"]>>;

const sharesOf = async (api: Api, ...nodes: Node[]) => {
  const listed = await api.nodes.list();
  return nodes.map(({ id }) => listed.find((node) => node.id === id)?.shards.length);
};

const wayTo = (executor: { id: string }, { node }: Node) => {
  const peer = node.fleet.peers.get(executor.id);
  return !peer?.channel ? "none" : peer.tunnels ? "direct" : "tunnel";
};

/** Runs a task once in every shard, and resolves to the results. */
async function runEverywhere(api: Api, task: string, options = {}) {
  const ids = new Set((await api.runs.schedule(task, Array(SHARDS).fill(options))).map(({ id }) => id));
  const read = async () => (await api.runs.list({ task, limit: 1000 })).items.filter(({ id }) => ids.has(id));
  while ((await read()).filter((run) => run.finishedAt).length < SHARDS) await sleep(200);
  return (await read()).map((run) => run.result);
}

/** Two nodes with equal shares. The second has a task of its own, so it keeps them when its links are broken. */
async function twoNodes(c: Cluster) {
  const [a, b] = await Promise.all([c.node(), c.node({ tasks: [c.work("b", "own")] }, { breakable: ["links"] })]);
  await c.balanced(a, 2);
  return [a, b] as const;
}

describe.concurrent("a node that cannot reach an executor", () => {
  describeEachStore(
    "which another node can",
    (store) => {
      it.beforeEach(async ({ c }) => void (c.store = await store.freshUrl()));

      it("takes no shards if it has no way to link, until it is the only active one", async ({ c, expect }) => {
        const a = await c.node();
        const e = await c.executor("e", { scheduler: a.url });
        const app = await c.node({ listen: undefined, secret: undefined });
        expect(await sharesOf(a, a, app)).toEqual([SHARDS, 0]);
        const held = await c.holdEveryShard(app);
        expect([await sharesOf(a, a, app), wayTo(e, app)]).toEqual([[SHARDS, 0], "none"]);

        await a.standby();
        await expect.poll(() => wayTo(e, app)).toBe("tunnel");
        c.open("gate");
        await c.succeedOnce(app, held);
        expect(await runEverywhere(app, "work")).toEqual(Array(SHARDS).fill("e"));

        await a.activate();
        await expect.poll(() => wayTo(e, app)).toBe("none");
      });

      it("hands its shards over while it is cut off from all, and misses no instant", async ({ c, expect }) => {
        const [a, b] = await Promise.all([c.node(), c.node({}, { breakable: ["links"] })]);
        await c.executor("e", { scheduler: a.url });
        await Promise.all([c.balanced(a, 2), c.linked(a, 2)]);
        const jobs = tickers(4);
        await a.jobs.put(jobs);
        const held = await c.holdEveryShard(a);
        b.links.refuse();
        await expect.poll(() => sharesOf(a, a, b)).toEqual([SHARDS, 0]);
        b.links.heal();
        await c.balanced(a, 2);
        c.open("gate");
        await c.succeedOnce(a, held);
        await c.firedEachInstantOnce(a, jobs);
      });

      it("serves pools and tasks that only the other reaches", async ({ c, expect }) => {
        // Each executor knows the secret of one node.
        const secret = "the secret of the second node";
        const [a, b] = await Promise.all([c.node(), c.node({ secret })]);
        await c.executor("left", { scheduler: a.url });
        await c.executor("right", { scheduler: b.url, secret, name: "right" });
        await c.executor("rare", { scheduler: b.url, secret, tasks: [c.work("rare", "rare")] });
        await c.balanced(a, 2);
        const results = await Promise.all([
          runEverywhere(a, "work"),
          runEverywhere(a, "work", { executor: "right" }),
          runEverywhere(a, "rare"),
        ]);
        expect(results).toEqual(["left", "right", "rare"].map((by) => Array(SHARDS).fill(by)));
        expect([c.starts.length, await sharesOf(a, a, b)]).toEqual([3 * SHARDS, [SHARDS / 2, SHARDS / 2]]);
      });

      it("collects results past a link that is silent, and goes back to it", async ({ c, expect }) => {
        const [a, b] = await twoNodes(c);
        const e = await c.executor("e", { scheduler: a.url });
        const held = await c.holdEveryShard(a);
        b.links.blackHole();
        c.open("gate");
        await c.succeedOnce(a, held);
        expect(wayTo(e, b)).toBe("tunnel");
        const later = await c.holdEveryShard(a, "later");
        b.links.heal();
        await expect.poll(() => wayTo(e, b)).toBe("direct");
        c.open("later");
        await c.succeedOnce(a, later);
      });

      it("changes to a third node when the one that carries its tunnel stops", async ({ c }) => {
        const [a, b] = await twoNodes(c);
        b.links.refuse();
        await c.executor("e", { scheduler: a.url });
        const held = await c.holdEveryShard(a);
        const third = await c.node();
        await c.linked(third, 3, 3);
        await a.stop();
        c.open("gate");
        await c.succeedOnce(b, held);
      });

      it("hears that it is blocked, and finds out when it dies", async ({ c, expect }) => {
        const [a, b] = await twoNodes(c);
        b.links.refuse();
        const e = await c.remoteExecutor({ scheduler: a.url });
        await a.standby();
        await expect.poll(() => sharesOf(a, a, b)).toEqual([0, SHARDS]);
        const { id } = await b.runs.schedule("block", {});
        await expect.poll(() => b.runs.get(id)).toMatchObject({ state: "running", startedAt: expect.any(String) });
        await e.kill();
        await expect.poll(() => b.runs.get(id)).toMatchObject({ state: "lost" });
      });

      it("hears its goodbye", async ({ c, expect }) => {
        const [a, b] = await twoNodes(c);
        b.links.refuse();
        const e = await c.executor("e", { scheduler: a.url });
        await expect.poll(() => wayTo(e, b)).toBe("tunnel");
        const peer = b.node.fleet.peer(e.id);
        await e.stop();
        await expect.poll(() => peer.channel).toBeUndefined();
        expect(peer.departed).toBe(true);
      });
    },
    { kinds: ["postgres"] },
  );

  describeWith(["python3"], "that is written in Python", () => {
    it("reaches it through the other node, and then directly", async ({ c, expect, onTestFinished }) => {
      c.store = await freshUrl("sqlite");
      const [a, b] = await twoNodes(c);
      b.links.refuse();
      const args = ["-B", "examples/python-executor/tasks.py", a.url];
      const python = new TestProcess(programPath("python3"), args, { env: { CARILLON_SECRET: SECRET } });
      onTestFinished(async () => {
        await python.kill();
      });
      const add = () => runEverywhere(a, "add", { executor: "python", data: { numbers: [1, 2] } });
      expect(await add()).toEqual(Array(SHARDS).fill(3));
      b.links.heal();
      await expect.poll(() => b.node.fleet.linked.some((peer) => peer.tunnels)).toBe(true);
      expect(await add()).toEqual(Array(SHARDS).fill(3));
    });
  });
});
