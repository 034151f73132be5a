/** Cancels that meet a run's end, a batch or another call. */
import { expect, it, onTestFinished, vi } from "vitest";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { flagCancelled } from "../../src/store/runs/open.js";
import { open } from "../store/kit.js";
import { describeEachStore } from "../support/stores.js";
import { connectAsApplication } from "../transactions/kit.js";
import { startKit } from "./kit.js";
import { scriptedExecutor } from "./scripted-executor.js";

it("acknowledges a short result that crosses a forced cancel", async () => {
  const { scheduler: s, node } = await launch({ store: "memory:", logger: createLogger({ level: "silent" }) });
  onTestFinished(() => s.stop());
  const { dispatches, heard } = scriptedExecutor(node);
  const { id } = await s.runs.schedule("remote");
  await vi.waitUntil(() => dispatches[0], { timeout: 20_000 });
  await s.runs.cancel(id, { force: true });
  await expect.poll(() => [...heard].filter((type) => type === "stop" || type === "ack")).toEqual(["stop", "ack"]);
});

describeEachStore("a pending run that has just been cancelled", (store) => {
  it("can be retried at once, alone or with others", async () => {
    const { s, calls } = await startKit(store);
    const scheduled = await s.runs.schedule("work", Array(50).fill({ in: "1h", data: {} }));
    const [one, ...others] = scheduled.map(({ id }) => id);
    await s.runs.cancel(one!);
    expect((await s.runs.retry(one!)).state).toBe("pending");
    await s.runs.cancelMany({ ids: others });
    expect((await s.runs.retryMany({ ids: others })).changed).toHaveLength(49);
    await s.settle();
    expect(calls).toHaveLength(50);
  });
});

it("retries a run that has just been given up by force", async () => {
  const { s } = await startKit("memory:");
  const { id } = await s.runs.schedule("work", { data: { takes: "1h", stubborn: true } });
  await s.settle();
  await s.runs.cancel(id, { force: true });
  expect((await s.runs.retry(id)).attempts).toMatchObject([{ state: "cancelled" }]);
});

describeEachStore(
  "a cancel that the run's owner has not heard of",
  (store) => {
    it.each(["first", "broadcast"] as const)(
      "keeps it from being stored as started, with the route %s",
      async (route) => {
        const url = await store.freshUrl();
        const { scheduler: s, node } = await launch({ store: url, logger: createLogger({ level: "silent" }) });
        onTestFinished(() => s.stop());
        const executors = ["a", "b"].map((id) => scriptedExecutor(node, { id }));
        const stored: string[] = [];
        node.batchListeners.push((runs) => stored.push(...runs.map(({ row }) => row.state)));
        await s.groups.pause("default");
        const { id } = await s.runs.schedule("remote", { route });
        await node.engine.idle();
        const { transaction, run, begin } = await connectAsApplication(url);
        await begin();
        await s.runs.cancel(id, { transaction });
        await run("UPDATE carillon_changes SET shard = 1000");
        await run("COMMIT");
        await s.groups.resume("default");

        await expect.poll(() => stored).toContain("cancelled");
        await node.engine.idle();
        expect(stored).toEqual(["cancelled"]);
        expect(executors.flatMap(({ dispatches }) => dispatches)).toEqual([]);
      },
    );
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

describeEachStore(
  "a cancel of several runs",
  (store) => {
    it("starts again rather than wait for one while it holds another", async () => {
      const { s, url } = await startKit(store);
      const ids = (await s.runs.schedule("work", [{ in: "1h" }, { in: "1h" }])).map(({ id }) => id);
      const batch = await connectAsApplication(url);
      await batch.begin();
      await batch.run(`SELECT id FROM carillon_open_runs WHERE id = '${ids[1]}' FOR UPDATE`);
      const { db } = await open(url);
      let tries = 0;
      const found = await db.transaction(async (tx) => {
        if (++tries === 2) {
          await batch.run(`SELECT id FROM carillon_open_runs WHERE id = '${ids[0]}' FOR UPDATE NOWAIT`);
          await batch.run("COMMIT");
        }
        return flagCancelled(tx, ids, false);
      });
      expect({ tries, found }).toEqual({ tries: 2, found: 2 });
    });
  },
  { kinds: ["postgres", "mariadb", "mysql"] },
);
