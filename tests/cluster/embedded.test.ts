import { describe } from "vitest";
import { query } from "../support/servers/index.js";
import { describeEachStore } from "../support/stores.js";
import { type Cluster, it, SERVERS, tickers } from "./kit.js";

/** As in an application's replicas: no listener, so the store is all that they share. */
const replica = (c: Cluster, by: string, breakable: "store"[] = []) =>
  c.node({ listen: undefined, tasks: [c.work(by)], concurrency: 1000, drainTimeout: "10m" }, { breakable });

describe.concurrent("nodes with tasks in their own processes", () => {
  describeEachStore(
    "sharing a store",
    (store) => {
      it("adopt each other's running work, and let it finish where it is", async ({ c, expect }) => {
        c.store = await store.freshUrl();
        const jobs = tickers(4);
        const a = await replica(c, "a");
        await a.jobs.put(jobs);
        const held = await c.holdEveryShard(a);
        const b = await replica(c, "b");
        await c.balanced(b, 2);
        await c.linked(b, 2, 2);
        const stopped = a.stop();
        // A node that waits for its tasks must not hold up its shards' other jobs.
        await c.keepFiring(jobs);
        c.open("gate");
        await stopped;
        await c.succeedOnce(b, held);
        await c.keepFiring(jobs);
        await c.firedEachInstantOnce(b, jobs);
        expect(c.starts.at(-1)!.by).toBe("b");
      });
    },
    { kinds: ["sqlite", ...SERVERS.kinds] },
  );

  describeEachStore(
    "when one is cut off",
    (store) => {
      it("link again after a break that only one of them noticed", async ({ c, expect }) => {
        c.store = await store.freshUrl();
        const a = await replica(c, "a");
        const held = await c.holdEveryShard(a);
        const b = await replica(c, "b");
        await c.balanced(b, 2);
        await c.linked(b, 2, 2);
        await a.standby();
        await c.balanced(b, 1);
        // Only its messages fail, so its heartbeat goes on.
        await query(c.store, `ALTER TABLE carillon_mail ADD CONSTRAINT mute CHECK (sender <> '${a.id}') NOT VALID`);
        const peer = b.node.fleet.peer(a.node.executor!.id);
        await expect.poll(() => peer.unresponsive || !peer.channel).toBe(true);
        await query(c.store, "ALTER TABLE carillon_mail DROP CONSTRAINT mute");
        c.open("gate");
        await c.succeedOnce(b, held);
        expect(c.starts).toHaveLength(held.size);
      });

      it("give up its runs, and record their results when it returns", async ({ c, expect }) => {
        c.store = await store.freshUrl();
        const a = await replica(c, "a", ["store"]);
        const { id } = await a.runs.schedule("work", { data: { gate: "gate" } });
        await expect.poll(() => c.starts.length).toBe(1);
        const b = await replica(c, "b");
        await c.linked(b, 2, 2);
        a.toStore.refuse();
        await expect.poll(() => b.runs.get(id)).toMatchObject({ state: "lost" });
        c.open("gate");
        a.toStore.heal();
        await expect.poll(() => b.runs.get(id)).toMatchObject({ state: "succeeded", result: "a", attempt: 1 });
        expect(c.starts).toHaveLength(1);
      });
    },
    { kinds: ["postgres"] },
  );
});
