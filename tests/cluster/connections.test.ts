import { expect, onTestFinished } from "vitest";
import { ConnectionWatch } from "../../src/scheduler/cluster/connection-watch.js";
import type { Database } from "../../src/store/database.js";
import { readOpenConnections } from "../../src/store/cluster/connections.js";
import { openStore } from "../../src/store/open.js";
import { describeEachStore } from "../support/stores.js";
import { it, SERVERS, tickers } from "./kit.js";

/** A watcher that has seen another connection open, each behind a proxy of its own. */
async function watching(c, url: string) {
  const open = async () => {
    const proxy = await c.proxy(Number(new URL(url).port));
    const store = await openStore({ store: proxy.through(url), cluster: "default", tablePrefix: "carillon_" });
    const db: Database = store.db.separate({ size: 1, deadline: 10_000 });
    onTestFinished(() => db.close().then(() => store.close()));
    return { db, proxy, id: (await db.connectionId())! };
  };
  const [own, other] = [await open(), await open()];
  const watch = new ConnectionWatch(own.db);
  expect(await watch.look([other.id])).toBe(false);
  const closeOther = async () => {
    other.proxy.refuse();
    await expect.poll(() => readOpenConnections(own.db, [other.id])).toEqual(new Set());
  };
  return { own, other, watch, closeOther };
}

describeEachStore(
  "a connection that closes",
  (store) => {
    it("is noticed once, and remembered", async ({ c }) => {
      const { other, watch, closeOther } = await watching(c, await store.freshUrl());
      await closeOther();
      expect([await watch.look([other.id]), await watch.look([other.id])]).toEqual([true, false]);
      expect(watch.hasClosed(other.id)).toBe(true);
    });

    it("means nothing if the watcher's own has closed too, or if it was never seen open", async ({ c }) => {
      const { own, other, watch, closeOther } = await watching(c, await store.freshUrl());
      own.proxy.refuse();
      own.proxy.heal();
      await closeOther();
      const unknown = 2 ** 31 - 1;
      expect([await watch.look([other.id, unknown]), await watch.look([other.id, unknown])]).toEqual([false, false]);
      expect([watch.hasClosed(other.id), watch.hasClosed(unknown)]).toEqual([false, false]);
    });

    it("makes the others take its node's shards, which a node that stops in good order does not", async ({ c }) => {
      c.store = await store.freshUrl();
      const survivor = await c.node({ name: "survivor" });
      const [victim, leaver] = [
        await c.node({ name: "victim" }, { breakable: ["store"] }),
        await c.node({ name: "leaver" }),
      ];
      await c.executor("e", { scheduler: survivor.url });
      await c.balanced(survivor, 3);
      const jobs = tickers();
      await survivor.jobs.put(jobs);
      await c.keepFiring(jobs);
      await leaver.stop();
      victim.toStore.refuse();
      await c.balanced(survivor, 1);
      await c.keepFiring(jobs);
      await c.firedEachInstantOnce(survivor, jobs);
      expect(c.logged.filter((line) => line.includes("has lost its connection"))).toEqual([
        "Node victim has lost its connection to the store",
      ]);
    });
  },
  SERVERS,
);
