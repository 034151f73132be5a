/** However much work waits, a node holds only the front of each queue, and starts runs in their exact order. */
import { expect, it, onTestFinished } from "vitest";
import { task } from "../../src/index.js";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { describeEachStore, freshUrl } from "../support/stores.js";

/** A run with this much data weighs as much as thirty small ones, so a few hundred are more than a lane's share. */
const pad = "x".repeat(7500);
const COUNT = 900;
const past = new Date(Date.now() - 60_000);

async function start(store: string, pool: string) {
  const started: number[] = [];
  const tasks = ["a", "b"].map((name) => task<any>(name, ({ data }) => void started.push(data.order)));
  const logger = createLogger({ level: "silent" });
  const { scheduler: s, node } = await launch({ store, pool, tasks, concurrency: 1, logger });
  onTestFinished(() => s.stop());
  return { s, node, started };
}

/** Runs in a scrambled order, which should start in the order of their `order`: by two instants, then by priority. */
function scrambled(count: number, more: object, first = 0, step = 1) {
  return Array.from({ length: count }, (_, i) => {
    const order = first + step * ((i * 7919) % count);
    const at = new Date(+past + Number(order >= COUNT / 2));
    return { at, priority: -order, data: { order, pad }, ...more };
  });
}

const inOrder = (count: number) => Array.from({ length: count }, (_, i) => i);

describeEachStore(
  "a long queue",
  (store) => {
    it("starts in order of time and priority when it is scheduled in one call", async () => {
      const { s, started } = await start(await store.freshUrl(), "default");
      await s.runs.schedule("a", scrambled(COUNT, {}));
      await expect.poll(() => started.length).toBe(COUNT);
      expect(started).toEqual(inOrder(COUNT));
    });

    it("stays in the store while its pool is away, delays no other, and keeps its order across tasks", async () => {
      const url = await store.freshUrl();
      const first = await start(url, "other");
      await first.s.runs.schedule("a", scrambled(COUNT / 2, { executor: "away" }, 0, 2));
      // In calls so small that each run is named to the owner.
      const singly = scrambled(COUNT / 2, { executor: "away" }, 1, 2);
      while (singly.length > 0) await first.s.runs.schedule("b", singly.splice(0, 50));
      await first.s.runs.schedule("a", { executor: "other", data: { order: -1 } });
      await expect.poll(() => first.started).toEqual([-1]);
      await first.node.engine.idle();
      expect(first.node.engine.countOpenRuns()).toBeLessThan(0.8 * COUNT);
      await first.s.stop();

      const { started } = await start(url, "away");
      await expect.poll(() => started.length).toBe(COUNT);
      expect(started).toEqual(inOrder(COUNT));
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

it("lets another group's runs pass a paused group's long queue, and cancels a run that is not cached", async () => {
  const { s, started } = await start("memory:", "default");
  await s.groups.pause("held");
  const held = scrambled(COUNT, { group: "held" });
  const ids = await s.runs.schedule("a", held);
  const last = ids[held.findIndex(({ data }) => data.order === COUNT - 1)]!;
  await s.runs.cancel(last);
  await expect.poll(() => s.runs.get(last)).toMatchObject({ finishedAt: expect.any(String) });
  await s.runs.schedule("a", { data: { order: -1 } });
  await expect.poll(() => started).toEqual([-1]);
  await s.groups.resume("held");
  await expect.poll(() => started.length).toBe(COUNT);
  expect(started).toEqual([-1, ...inOrder(COUNT - 1)]);
});

it("finds the runs of more lanes than one page holds, after a restart", async () => {
  const url = await freshUrl("sqlite");
  const first = await start(url, "other");
  const runs = inOrder(2500).map((order) => ({ group: `tenant ${order % 1200}`, data: { order } }));
  await first.s.runs.schedule("a", runs);
  await first.s.stop();
  const { started } = await start(url, "default");
  await expect.poll(() => started.length).toBe(runs.length);
  expect(started.toSorted((a, b) => a - b)).toEqual(inOrder(runs.length));
});

it("lists a long queue whole and in order, in pages that end early only if their runs are large", async () => {
  const { s } = await start("memory:", "other");
  const schedule = async (group: string, count: number, data: object) => {
    const runs = inOrder(count).map((i) => ({ group, at: new Date(+past + i), data }));
    return (await s.runs.schedule("a", runs)).map(({ id }) => id);
  };
  const pagesOf = async (group: string, limit: number) => {
    const pages: string[][] = [];
    for (let cursor: string | null | undefined; cursor !== null;) {
      const page = await s.runs.list({ group, limit, cursor });
      pages.push(page.items.map(({ id }) => id));
      cursor = page.cursor;
    }
    return pages;
  };
  const small = await schedule("small", 450, {});
  const large = await schedule("large", 110, { pad: pad.repeat(12) });
  expect(await pagesOf("small", 250)).toEqual([small.slice(0, 250), small.slice(250)]);
  expect(await pagesOf("large", 250)).toEqual([large.slice(0, 100), large.slice(100)]);
});

it("keeps in the store most of the backlog of a job that fires faster than its limit allows", async () => {
  const { s, node } = await start("memory:", "default");
  const triggers = Array.from({ length: 100 }, (_, i) => ({ name: `t${i}`, every: "10ms" }));
  await s.jobs.put({ name: "eager", task: "a", limits: [{ rate: 1, per: "1h" }], triggers });
  const waiting = async () => (await s.limits.list()).items[0]?.waiting;
  await expect.poll(waiting, { timeout: 80_000, interval: 500 }).toBeGreaterThan(18_000);
  expect(node.engine.countOpenRuns()).toBeLessThan(15_000);
});
