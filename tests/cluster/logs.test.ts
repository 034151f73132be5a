import { setTimeout as sleep } from "node:timers/promises";
import { task } from "../../src/index.js";
import { describeEachStore } from "../support/stores.js";
import { it } from "./kit.js";

describeEachStore(
  "a log",
  (store) => {
    it("loses and repeats no line when links drop, the store is cut off and shards move", async ({ c, expect }) => {
      c.store = await store.freshUrl();
      let isWanted = true;
      const chatty = task("chatty", async ({ log }) => {
        let count = 0;
        for (; isWanted; await sleep(20)) log(String(count++));
        return count;
      });
      const a = await c.node({}, { breakable: ["links", "store"] });
      await c.executor("e", { scheduler: a.url, tasks: [chatty] });
      const runs = await a.runs.schedule(chatty, [{}, {}, {}, {}]);
      const lengths = (node: typeof a) => Promise.all(runs.map(async (run) => (await node.runs.logs(run)).length));
      const growOn = async (node: typeof a) => {
        const before = await lengths(node);
        await expect.poll(async () => (await lengths(node)).every((length, i) => length > before[i]!)).toBe(true);
      };
      try {
        await growOn(a);
        await a.toStore.cutAfter((chunk) => chunk.includes('"info"'));
        // Reading fails until the node has connected again.
        await expect.poll(() => lengths(a)).toHaveLength(runs.length);
        await growOn(a);
        a.links.cut();
        await growOn(a);
        const b = await c.node();
        await c.balanced(b, 2);
        await a.stop();
        await growOn(b);
        isWanted = false;
        for (const run of runs) {
          await expect.poll(() => b.runs.get(run)).toMatchObject({ state: "succeeded", attempt: 1 });
          const written = Array.from({ length: (await b.runs.get(run))!.result as number }, (_, i) => String(i));
          expect((await b.runs.logs(run)).map((line) => line.message)).toEqual(written);
        }
      } finally {
        isWanted = false;
      }
    });
  },
  { kinds: ["postgres"] },
);
