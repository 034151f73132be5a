import { expect, it, onTestFinished } from "vitest";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { takeLease } from "../../src/store/cluster/leases.js";
import { readNodes } from "../../src/store/cluster/nodes.js";
import { appendUnderLease, readJournal } from "../../src/store/runs/journal.js";
import { describeEachStore, freshUrl } from "../support/stores.js";
import { scriptedExecutor } from "./scripted-executor.js";

describeEachStore("the journal", (store) => {
  async function start() {
    const logger = createLogger({ level: "silent" });
    const { scheduler: s, node } = await launch({ store: await store.freshUrl(), logger });
    onTestFinished(() => s.stop());
    const { db } = node.services;
    return { s, node, db, rows: () => readJournal(db, ["scripted"]) };
  }

  it("has a result before the run that takes its place is sent, and is empty when all have ended", async () => {
    const { s, node, rows } = await start();
    const executor = scriptedExecutor(node, { window: 6, concurrency: 1 });
    await s.runs.schedule("remote", Array(6).fill({}));
    const count = async (state: "running" | "succeeded") => (await s.runs.list({ state })).items.length;
    await expect.poll(() => count("running")).toBe(6);
    await expect.poll(() => executor.dispatches).toHaveLength(2);

    executor.report(executor.dispatches[0]);
    await expect.poll(() => executor.dispatches).toHaveLength(3);
    expect((await rows()).map(({ body }) => body).join()).toContain(executor.dispatches[0].id);

    for (let i = 1; i < 6; i++) {
      await expect.poll(() => executor.dispatches.length).toBeGreaterThan(i);
      executor.report(executor.dispatches[i]);
    }
    await expect.poll(() => count("succeeded")).toBe(6);
    await expect.poll(rows).toEqual([]);
    expect(executor.dispatches).toHaveLength(6);
  });

  it("takes no row from a node whose lease has ended", async () => {
    const { db, rows } = await start();
    const node = (await readNodes(db))[0]!.id;
    const append = (term: number) =>
      appendUnderLease(db, { node, term }, [
        { id: `term ${term}`, executor: "scripted", written_at: Date.now(), body: "{}" },
      ]);
    await takeLease(db, { node, term: 1000 });
    await expect(append(999)).rejects.toThrow("the lease has ended");
    await append(1000);
    expect((await rows()).map(({ id }) => id)).toEqual(["term 1000"]);
  });
});

it("a node that hands over shards sends nothing in place of their runs in doubt, and later goes on", async () => {
  const options = { store: await freshUrl("sqlite"), logger: createLogger({ level: "silent" }) };
  const first = await launch(options);
  onTestFinished(() => first.scheduler.stop());
  const executor = scriptedExecutor(first.node, { window: 360, concurrency: 60 });
  // Each shard gets one run in doubt, and two that are queued.
  await first.scheduler.runs.schedule("remote", Array(120).fill({}));
  await expect.poll(() => executor.dispatches).toHaveLength(120);
  await first.scheduler.runs.schedule("remote", Array(240).fill({}));
  await expect.poll(() => first.node.engine.unsentRuns).toBe(240);

  const second = await launch(options);
  onTestFinished(() => second.scheduler.stop());
  scriptedExecutor(second.node, { id: "other", window: 0 });
  await expect.poll(() => first.node.engine.status.shards).toBe(60);
  executor.grant(360, 120);
  await first.node.engine.idle();
  expect(first.node.fleet.peer("scripted")).toMatchObject({ inDoubt: 120, claimedShards: 120 });
  expect(executor.dispatches).toHaveLength(120);

  await expect.poll(() => (executor.grant(360, 60), executor.dispatches.length)).toBeGreaterThan(120);
});
