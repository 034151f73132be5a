/** Waiting for room in a live pool is never a misfire, whatever restarts or is edited meanwhile. */
import { expect, it, onTestFinished } from "vitest";
import type { JobInput } from "../../src/index.js";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { ManualClock } from "../../src/testing/manual-clock.js";
import { describeEachStore } from "../support/stores.js";
import { at, secondsOf, startKit, storyOf } from "./kit.js";
import { scriptedExecutor } from "./scripted-executor.js";

const report: JobInput = { name: "report", task: "remote", overlap: "allow", triggers: [{ every: "100s" }] };

/** A node whose one executor is alive and has no room. */
async function startFull(store: string, clock: ManualClock) {
  const { scheduler: s, node } = await launch({ store, logger: createLogger({ level: "silent" }) }, { clock });
  onTestFinished(() => s.stop());
  const executor = scriptedExecutor(node, { id: node.id, window: 0 });
  await expect.poll(() => node.fleet.linked.length).toBe(1);
  const goTo = async (second: number) => {
    clock.set(+at(second));
    await node.engine.idle();
  };
  const makeRoom = async (count: number) => {
    executor.grant(10);
    await expect.poll(() => executor.dispatches.length).toBe(count);
    return executor.dispatches.map(({ scheduledAt, missed = 0 }) => `${secondsOf(new Date(scheduledAt))} +${missed}`);
  };
  return { s, node, executor, goTo, makeRoom };
}

describeEachStore(
  "instants that have waited for room",
  (store) => {
    async function waiting(job = report) {
      const [url, clock] = [await store.freshUrl(), new ManualClock(+at(0))];
      const first = await startFull(url, clock);
      await first.s.jobs.put(job);
      await first.goTo(0);
      await first.goTo(250);
      return { first, clock, another: () => startFull(url, clock) };
    }

    it("all run after an edit of the description", async () => {
      const { first } = await waiting();
      await first.s.jobs.put({ ...report, description: "typo fixed" });
      await first.goTo(251);
      expect(await first.makeRoom(3)).toEqual(["0 +0", "100 +0", "200 +0"]);
    });

    it("are still merged after a restart if they had piled up behind the job's own run", async () => {
      const [url, clock] = [await store.freshUrl(), new ManualClock(+at(0))];
      const first = await startFull(url, clock);
      await first.s.jobs.put({ ...report, overlap: "wait", triggers: [{ every: "10s" }] });
      await first.makeRoom(1);
      first.executor.grant(0);
      await first.goTo(25);
      first.executor.report(first.executor.dispatches[0], { ranFor: 25_000 });
      await expect.poll(() => storyOf(first.s, "report")).toEqual(["0 succeeded"]);
      await first.goTo(26);
      await first.goTo(200);
      await first.s.stop();
      expect(await (await startFull(url, clock)).makeRoom(1)).toEqual(["200 +19"]);
    });

    it("all run after the schedule is replaced", async () => {
      const { first } = await waiting();
      await first.s.jobs.put({ ...report, triggers: [{ cron: "@daily" }] });
      await first.goTo(251);
      expect(await first.makeRoom(3)).toEqual(["0 +0", "100 +0", "200 +0"]);
    });

    it("are recorded as misfired when the schedule is taken away", async () => {
      const { first } = await waiting();
      await first.s.jobs.put({ ...report, triggers: [] });
      expect(await storyOf(first.s, "report")).toEqual(["200 misfired +2 changed"]);
    });

    const skipping: JobInput = { ...report, triggers: [{ every: "100s", misfire: "skip" }] };

    it("all run though the policy is skip", async () => {
      const { first } = await waiting(skipping);
      expect(await first.makeRoom(3)).toEqual(["0 +0", "100 +0", "200 +0"]);
    });

    it("all run after a pause, while those of the pause are misfires", async () => {
      const { first } = await waiting(skipping);
      await first.s.jobs.pause("report");
      await first.goTo(250);
      await first.goTo(310);
      await first.s.jobs.resume("report");
      await first.goTo(310);
      await first.goTo(320);
      expect(await first.makeRoom(3)).toEqual(["0 +0", "100 +0", "200 +0"]);
      await expect.poll(async () => (await storyOf(first.s, "report")).at(-1)).toBe("300 misfired +0 pause");
    });

    it("all run on a node that takes the job over", async () => {
      const { first, another } = await waiting();
      const second = await another();
      await first.s.standby();
      await expect.poll(() => second.node.engine.status.shards).toBe(120);
      expect(await second.makeRoom(3)).toEqual(["0 +0", "100 +0", "200 +0"]);
    });

    it("all run after a restart, while those of the downtime are misfires", async () => {
      const { first, clock, another } = await waiting();
      await first.s.stop();
      clock.set(+at(550));
      expect(await (await another()).makeRoom(4)).toEqual(["0 +0", "100 +0", "200 +0", "500 +2"]);
    });

    it("run after a restart, though the wait was short and the executor left first", async () => {
      const [url, clock] = [await store.freshUrl(), new ManualClock(+at(0))];
      const first = await startFull(url, clock);
      await first.s.jobs.put(skipping);
      await first.goTo(0);
      await first.goTo(0.5);
      first.executor.die();
      await expect.poll(() => first.node.fleet.linked.length).toBe(0);
      await first.goTo(0.5);
      await first.s.stop();
      clock.set(+at(90));
      expect(await (await startFull(url, clock)).makeRoom(1)).toEqual(["0 +0"]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

it("does not excuse an instant that downtime had made late, for waiting behind its job's other run", async () => {
  const { s } = await startKit("memory:");
  const triggers = [
    { name: "first", at: at(10) },
    { name: "second", at: at(20), misfire: "skip" as const },
  ];
  await s.jobs.put({ name: "work", data: { takes: "5s" }, triggers });
  await s.jumpTo(at(100));
  await s.advance("20s");
  expect(await storyOf(s, "work")).toEqual(["10 succeeded +0 downtime", "20 misfired +0 downtime"]);
});

it("counts a retry by hand as holding its job's place only from when it starts again", async () => {
  const { s } = await startKit("memory:", { concurrency: 1 });
  await s.jobs.put({ name: "work", data: { takes: "1s" }, triggers: [{ every: "30s", startAt: at(30) }] });
  const { id } = await s.jobs.run("work", { data: { fails: 1 } });
  await s.advance("2s");
  await s.runs.schedule("work", { data: { takes: "70s" } });
  await s.advance("1s");
  await s.runs.retry(id);
  await s.advance("80s");
  expect(await storyOf(s, "work")).toEqual(["0 succeeded", "30 succeeded", "60 succeeded"]);
});

it("does not excuse an instant that passes in a pause, for a run by hand that starts after it", async () => {
  const { s } = await startKit("memory:");
  await s.jobs.put({ name: "work", triggers: [{ every: "30s", startAt: at(10), misfire: "skip" }] });
  await s.advance("5s");
  await s.jobs.pause("work");
  await s.advance("7s");
  await s.jobs.run("work");
  await s.advance("1s");
  await s.jobs.resume("work");
  await s.advance("1s");
  expect(await storyOf(s, "work")).toEqual(["10 misfired +0 pause", "12 succeeded"]);
});

it("runs each of the instants that waited for one run of a backfill", async () => {
  const { s } = await startKit("memory:");
  const job = { name: "work", triggers: [{ cron: "*/10 * * * * ?" }] };
  await s.advance("1s");
  await s.jobs.put({ ...job, data: { takes: "25s" } });
  await s.backfills.start("work", { from: at(-11), to: at(-9) });
  await s.advance("1s");
  await s.jobs.put(job);
  await s.advance("27s");
  expect(await storyOf(s, "work")).toEqual(["-10 succeeded", "10 succeeded", "20 succeeded"]);
});
