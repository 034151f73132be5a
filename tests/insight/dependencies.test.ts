import { expect, it, onTestFinished, vi } from "vitest";
import { type JobInput, startScheduler, task } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { Session } from "../../src/store/session.js";
import { at, historyOf, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const source = (name: string, data: object = {}, rest: object = {}): JobInput => ({
  name,
  task: "work",
  data: { returns: name, ...data },
  triggers: [{ cron: "0 * * * * ?" }],
  ...rest,
});
const step = (name: string, dependsOn: any[], trigger: object = {}, rest: object = {}): JobInput => ({
  name,
  task: "echo",
  triggers: [{ dependsOn, ...trigger }],
  ...rest,
});
const echo = task("echo", async ({ upstream, data }) => ({ upstream, data }));
const logger = createLogger({ level: "silent" });

describeEachStore("dependencies", (store) => {
  const start = (options = {}) => startKit(store, { tasks: [echo], ...options });

  it("fires once for each instant at which all have succeeded, with their results", async () => {
    const { s } = await start();
    await s.jobs.put([
      source("extract", { takes: "10s" }),
      source("rates", {}, { group: "fx", triggers: [{ cron: "0/30 * * * * ?" }] }),
      step("load", ["extract", { group: "fx", name: "rates" }], { data: { from: "trigger" } }),
    ]);
    await s.advance("135s");
    expect(await storyOf(s, "load")).toEqual(["60 succeeded", "120 succeeded"]);
    expect((await historyOf(s, "load"))[0]).toMatchObject({
      origin: "dependency",
      startedAt: at(70).toISOString(),
      result: { upstream: { extract: "extract", "fx/rates": "rates" }, data: { from: "trigger" } },
    });
    expect((await s.triggers.list("load"))[0]).toMatchObject({ state: "waiting", lastFireAt: at(120).toISOString() });
  });

  it("fires on failure and on any end, but only after the last attempt", async () => {
    const { s } = await start();
    await s.jobs.put([
      source("good"),
      source("bad", { fails: 9 }, { retry: { maxAttempts: 2, backoff: "5s" } }),
      step("next", ["good", "bad"]),
      step("alarm", ["good", "bad"], { on: "failure" }),
      step("chain-alarm", ["bad", "next"], { on: "failure" }),
      step("quiet", ["good"], { on: "failure" }),
      step("tidy", ["good", "bad"], { on: "any" }),
    ]);
    const counts = () =>
      Promise.all(
        ["next", "alarm", "chain-alarm", "quiet", "tidy"].map(async (job) => (await historyOf(s, job)).length),
      );
    await s.advance("61s");
    expect(await counts()).toEqual([0, 0, 0, 0, 0]);
    await s.advance("10s");
    expect(await counts()).toEqual([0, 1, 1, 0, 1]);
    expect((await historyOf(s, "tidy"))[0]!.result).toMatchObject({ upstream: { good: "good", bad: null } });
  });

  it("joins a diamond once, and carries on from a failed step that is retried", async () => {
    const { s } = await start();
    await s.jobs.put([
      source("top"),
      step("left", ["top"]),
      step("right", ["top"], {}, { task: "work", data: { fails: 1, returns: "second" } }),
      step("bottom", ["left", "right"]),
    ]);
    await s.advance("70s");
    expect(await storyOf(s, "bottom")).toEqual([]);
    for (const job of ["right", "top", "left"]) {
      await s.runs.retry((await historyOf(s, job))[0]!);
      await s.settle();
    }
    expect(await historyOf(s, "bottom")).toMatchObject([{ attempt: 1, result: { upstream: { right: "second" } } }]);
    expect(await historyOf(s, "right")).toMatchObject([{ attempt: 2 }]);
  });

  it("refuses cycles, missing jobs and the deletion of a job that is needed", async () => {
    const { s } = await start();
    await s.jobs.put([step("c", ["b"]), step("b", ["a"]), source("a")]);
    await expect(s.jobs.put(step("a", ["c"]))).rejects.toThrow(/depend on each other: (\w) → \w → \w → \1$/);
    await expect(s.triggers.put("a", "loop", { dependsOn: ["a"] })).rejects.toThrow("a → a");
    await expect(s.jobs.put(step("d", ["a", "nobody"]))).rejects.toThrow('dependsOn[1]: there is no job "nobody"');
    await expect(s.jobs.delete("b")).rejects.toThrow("cannot delete b: c depends on it");
    await s.triggers.delete("c", "dependsOn");
    await s.jobs.delete("b");
    await expect(s.jobs.put(step("c", ["b"]))).rejects.toThrow('there is no job "b"');
    await s.jobs.put(step("c", ["a"]));
    expect(await s.groups.delete("default")).toEqual({ deleted: 2 });
  });

  it("lets only one of two racing writes through, if together they would make a cycle or an orphan", async () => {
    const { s } = await start();
    await s.jobs.put([source("a"), source("b"), source("c")]);
    const passed = async (...writes: Promise<unknown>[]) =>
      (await Promise.allSettled(writes)).filter(({ status }) => status === "fulfilled").length;
    expect(await passed(s.jobs.put(step("a", ["b"])), s.jobs.put(step("b", ["a"])))).toBe(1);
    expect(await passed(s.jobs.delete("c"), s.jobs.put(step("d", ["c"])))).toBe(1);
  });

  it("records the instant of a paused dependent, which can be retried", async () => {
    const { s } = await start();
    await s.jobs.put([source("a"), step("b", ["a"]), step("c", ["b"]), step("tidy", ["b"], { on: "any" })]);
    await s.jobs.pause("b");
    const told: string[] = [];
    for (const event of ["trigger:fired", "trigger:misfired"] as const)
      s.on(event, ({ name }) => told.push(`${event} ${name}`));
    await s.advance("70s");
    await s.jobs.resume("b");
    await s.settle();
    expect(await storyOf(s, "b")).toEqual(["60 misfired +0 pause"]);
    expect(told).toEqual(["trigger:fired a", "trigger:misfired b", "trigger:fired tidy"]);
    expect([await storyOf(s, "c"), await storyOf(s, "tidy")]).toEqual([[], ["60 succeeded"]]);
    await s.runs.retry((await historyOf(s, "b"))[0]!);
    await s.settle();
    expect((await historyOf(s, "b"))[0]!.result).toMatchObject({ upstream: { a: "a" } });
    expect(await storyOf(s, "c")).toEqual(["60 succeeded"]);
  });

  it("carries a backfill on, at the pace of the slowest step and whatever its overlap policy", async () => {
    const { s, calls } = await start({ retention: { maxRunsPerJob: 2 } });
    await s.jobs.put([
      source("a", {}, { triggers: [{ cron: "0 0 * * * ?" }] }),
      step("slow", ["a"], {}, { task: "work", data: { takes: "10s" }, overlap: "skip" }),
      step("last", ["a", "slow"], {}, { task: "work", overlap: "replace" }),
    ]);
    const { id } = await s.backfills.start("a", { from: at(-15 * 3600), to: at(-1) });
    await s.advance("9s");
    expect(await s.backfills.get(id)).toMatchObject({ state: "running", succeeded: 11, downstream: 11 });
    await s.advance("3m");
    expect(await s.backfills.get(id)).toMatchObject({ state: "completed", succeeded: 15 });
    expect(calls.filter((call) => call.job === "last").map((call) => call.scheduled / 3600)).toEqual(
      Array.from({ length: 15 }, (_, i) => i - 15),
    );
  });

  it("takes as few queries for many dependents and pairs as for a few", async () => {
    const { s } = await start({ concurrency: 1000 });
    const many = Array.from({ length: 200 }, (_, i) => i);
    await s.jobs.put([
      source("hub"),
      ...many.flatMap((i) => [step(`spoke${i}`, ["hub"]), source(`up${i}`), step(`down${i}`, [`up${i}`])]),
    ]);
    await s.settle();
    const reads = vi.spyOn(Session.prototype, "all");
    onTestFinished(() => reads.mockRestore());
    await s.advance("1m");
    expect(reads.mock.calls.filter(([query]) => query.sql.includes("{runs}")).length).toBeLessThan(40);
    expect((await historyOf(s)).filter((run) => run.origin === "dependency" && run.state === "succeeded")).toHaveLength(
      400,
    );
  });
});

describeEachStore(
  "dependencies on two nodes",
  (store) => {
    it("waits for every part of a broadcast, and fires once across shards and a node's leaving", async () => {
      const url = await store.freshUrl();
      const part = task("part", async (run) => run.part?.index);
      const [one, two] = [
        await startScheduler({ store: url, tasks: [echo, part], logger }),
        await startScheduler({ store: url, tasks: [echo, part], logger }),
      ];
      for (const node of [one, two]) onTestFinished(() => node.stop());
      const ready = async () => (await one.nodes.list()).map((node) => [node.shards.length, node.executors]);
      await expect.poll(ready, { timeout: 20_000 }).toEqual([
        [60, 2],
        [60, 2],
      ]);

      const middles = ["b", "c", "d", "e", "f", "g"];
      await one.jobs.put([
        { name: "a", task: "part", route: "broadcast" },
        ...middles.map((name) => step(name, ["a"])),
        step("z", middles),
      ]);
      const ends = async () =>
        (await historyOf(one, "z")).filter((run) => run.state === "succeeded").map((run) => run.scheduledAt);
      const instants = [(await one.jobs.run("a")).scheduledAt];
      await expect.poll(ends, { timeout: 20_000 }).toEqual(instants);
      expect(await historyOf(one, "b")).toMatchObject([{ result: { upstream: { a: [0, 1] } } }]);

      await one.jobs.put({ name: "a", task: "part" });
      instants.push((await one.jobs.run("a")).scheduledAt);
      await two.stop();
      await expect.poll(ends, { timeout: 20_000 }).toEqual(instants);
      for (const name of middles) expect(await historyOf(one, name)).toMatchObject([{ attempt: 1 }, { attempt: 1 }]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
