import fc from "fast-check";
import sql from "sql-template-tag";
import { describe, expect, it, onTestFinished } from "vitest";
import { task } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { compareEntries, EntryQueue, type QueueEntry } from "../../src/scheduler/firing/cache/entry-queue.js";
import { launch } from "../../src/node/start.js";
import { ManualClock } from "../../src/testing/manual-clock.js";
import { describeEachStore, type TestStore } from "../support/stores.js";
import { at, historyOf, secondsOf, startKit } from "./kit.js";

/** Unlike the test scheduler, this one caches only the near future, as in production. */
async function startShortSighted(store: TestStore) {
  const clock = new ManualClock(+at(0));
  const calls: string[] = [];
  const work = task(
    "work",
    ({ job, scheduledAt }) => void calls.push(`${job?.name ?? "one-off"} ${secondsOf(scheduledAt)}`),
  );
  const options = { store: await store.freshUrl(), tasks: [work], logger: createLogger({ level: "silent" }) };
  const { scheduler: s, node } = await launch(options, { clock });
  onTestFinished(() => s.stop());
  const goTo = async (second: number, expectedCalls: number) => {
    clock.set(+at(second));
    await expect.poll(() => [calls.length, node.engine.countOpenRuns()]).toEqual([expectedCalls, 0]);
    await node.engine.idle();
  };
  return { s, node, calls, goTo };
}

describeEachStore(
  "the cache of the near future",
  (store) => {
    it("lets go of a burst between its far-apart fires, and finds all of it again", async () => {
      const { s, node, calls, goTo } = await startShortSighted(store);
      await s.jobs.put(
        Array.from({ length: 2500 }, (_, i) => ({
          name: `job${i}`,
          task: "work",
          triggers: [{ cron: "0 0 * * * ?" }],
        })),
      );
      await goTo(10, 0);
      expect(node.engine.status.cachedJobs).toBe(0);
      for (const hour of [1, 2]) {
        await goTo(hour * 3600, hour * 2500);
        expect(node.engine.status.cachedJobs).toBe(0);
        expect(await node.services.db.all(sql`SELECT job_id FROM {triggers} WHERE wake_at <> next_at`)).toEqual([]);
      }
      expect(new Set(calls).size).toBe(5000);
    });

    it("finds a cached job's far trigger, and one-off work, when their time nears", async () => {
      const { s, calls, goTo } = await startShortSighted(store);
      await s.jobs.put({ name: "work", triggers: [{ every: "60s" }, { at: at(150) }] });
      await s.runs.schedule("work", { at: at(170) });
      for (const [second, count] of [
        [0, 1],
        [60, 2],
        [120, 3],
      ])
        await goTo(second!, count!);
      await goTo(175, 5);
      expect(calls).toEqual(["work 0", "work 60", "work 120", "work 150", "one-off 170"]);
    });

    it("fires each instant of a burst once while its jobs are being edited, paused and resumed", async () => {
      const { s, calls } = await startKit(store);
      const jobs = Array.from({ length: 4500 }, (_, i) => ({
        name: `job${i}`,
        task: "work",
        triggers: [{ cron: "0 0 * * * ?" }],
      }));
      await s.jobs.put(jobs);
      await s.settle();
      let firing = true;
      const meddling = (async () => {
        await new Promise((resolve) => s.on("run:started", resolve));
        for (let round = 0; firing; round++) {
          const { name } = jobs[(round * 997) % jobs.length]!;
          await s.jobs.put(jobs.filter((_, i) => i % 500 === round % 500).map((job) => ({ ...job, data: { round } })));
          await s.jobs.pause(name);
          await s.jobs.resume(name);
        }
      })();
      const arrived = s.jumpTo(at(3600));
      await expect.poll(() => calls.length).toBeGreaterThanOrEqual(4500);
      firing = false;
      await Promise.all([meddling, arrived]);
      await s.settle();
      const history = await historyOf(s);
      expect([calls.length, history.length, new Set(history.map((run) => run.job)).size]).toEqual([4500, 4500, 4500]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

describe("the queue of entries", () => {
  it("gives valid entries in order, whatever the order of pushes, pops and voidings", () => {
    const step = fc.oneof(fc.tuple(fc.nat(5), fc.nat(2)), fc.constant("pop" as const), fc.nat());
    const property = fc.property(fc.array(step, { maxLength: 200, size: "max" }), (steps) => {
      const queue = new EntryQueue();
      const model: QueueEntry[] = [];
      steps.forEach((each, order) => {
        if (each === "pop") {
          expect(queue.pop()).toBe(model.sort(compareEntries).shift());
        } else if (typeof each === "number") {
          for (const voided of model.splice(each % 20, 1)) voided.work.entry = undefined;
        } else {
          const entry = { work: {}, dueAt: each[0], priority: each[1], order } as QueueEntry;
          model.push((entry.work.entry = entry));
          queue.push(entry);
        }
      });
      expect(queue.all().sort(compareEntries)).toEqual(model.sort(compareEntries));
    });
    fc.assert(property, { seed: 20_270_102 });
  });
});
