import { describeEachStore } from "../support/stores.js";
import { it } from "./kit.js";

describeEachStore(
  "what a cluster says of its processes",
  (store) => {
    it.concurrent("keeps a trace of those that were killed, and none of those that stopped", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const [a, b] = [await c.node(), await c.node()];
      const orderly = await c.executor("orderly", { scheduler: a.url });
      const executor = await c.remoteExecutor({ name: "mail", scheduler: a.url });
      await c.linked(a, 2, 2);
      const node = await c.remoteExecutor({ store: c.store, name: "third", secret: undefined } as never);
      await c.balanced(a, 3);
      await expect.poll(() => a.node.fleet.linked).toHaveLength(3);
      await Promise.all([orderly.stop(), b.stop()]);
      await Promise.all([executor.kill(), node.kill()]);

      const losses = async () => (await a.cluster.losses()).map(({ kind, pool }) => `${kind} ${pool}`).sort();
      await expect.poll(losses).toEqual(["executor default", "executor mail", "node null"]);
      expect(await a.cluster.losses()).toContainEqual(expect.objectContaining({ kind: "node", label: "third" }));
      expect(await a.nodes.list()).toHaveLength(1);
    });

    it.concurrent("shows no node on standby, or lost, after its store was frozen", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      const [a, b] = [await c.node({}, { breakable: ["store"] }), await c.node()];
      await c.balanced(b, 2);
      a.toStore.blackHole();
      await expect.poll(() => b.cluster.losses()).toMatchObject([{ id: a.id }]);
      a.toStore.heal();

      const seen = new Set<string>();
      const shares = async () =>
        (await b.nodes.list()).map(({ state, shards }) => (seen.add(state), `${state} ${shards.length}`));
      await expect.poll(shares, { interval: 10 }).toEqual(["active 60", "active 60"]);
      expect(seen).not.toContain("standby");
      await a.stop();
      expect(await b.cluster.losses()).toEqual([]);
    });
  },
  { kinds: ["postgres"] },
);
