import { expect, it, onTestFinished } from "vitest";
import { startExecutor, task } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { at, startKit } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const job = (name: string, cron = "0 1 * * *") => ({ name, task: "work", triggers: [{ cron }] });
const outcomes = (applied: { jobs: { name: string; outcome: string }[] }) =>
  applied.jobs.map((each) => `${each.name} ${each.outcome}`);

describeEachStore("sources", (store) => {
  it("prunes only the source's own jobs, and a dry run shows the same without doing it", async () => {
    const { s } = await startKit(store);
    await s.jobs.apply({ source: "billing", jobs: [job("a"), job("b"), job("c")] });
    await s.jobs.apply({ source: "other", jobs: [job("other")] });
    await s.jobs.put(job("hand"));
    const before = await s.jobs.export();

    const file = { source: "billing", jobs: [job("a"), job("b", "0 2 * * *"), job("d")] };
    const dry = await s.jobs.apply(file, { prune: true, dryRun: true });
    expect(outcomes(dry)).toEqual(["a unchanged", "b updated", "d created", "c deleted"]);
    expect(dry.jobs[1]).toMatchObject({
      fields: ["triggers"],
      nextBefore: at(3600).toISOString(),
      nextAfter: at(7200).toISOString(),
    });
    expect(await s.jobs.export()).toEqual(before);
    expect(await s.jobs.apply(file, { prune: true })).toEqual(dry);
    expect((await s.jobs.list()).items.map((each) => each.name)).toEqual(["a", "b", "d", "hand", "other"]);
  });

  it("needs force to change a job that someone else put, and is all or nothing", async () => {
    const { s } = await startKit(store);
    await s.jobs.apply({ source: "one", jobs: [job("a")] });
    const file = { source: "two", calendars: { c: { weekly: ["SUN"] } }, jobs: [job("new"), job("a", "0 2 * * *")] };
    await expect(s.jobs.apply(file)).rejects.toThrow(/cannot change a: it belongs to the source "one"/);
    await expect(s.jobs.put(job("a", "0 3 * * *"))).rejects.toMatchObject({ code: "conflict" });
    await expect(s.triggers.delete("a", "cron")).rejects.toMatchObject({ code: "conflict" });
    expect([await s.jobs.get("new"), await s.calendars.get("c")]).toEqual([null, null]);

    await s.jobs.put(job("a", "0 3 * * *"), { force: true });
    await expect(s.jobs.apply({ source: "one", jobs: [job("a")] })).rejects.toThrow(/last put by hand/);
    expect(outcomes(await s.jobs.apply(file, { keepOthers: true }))).toEqual(["new created", "a kept"]);
    expect(outcomes(await s.jobs.apply(file, { force: true }))).toEqual(["new unchanged", "a updated"]);
    expect((await s.jobs.get("a"))!.status.source).toBe("two");
  });

  it("exports what applies again unchanged", async () => {
    const { s } = await startKit(store);
    const triggers = [{ every: "1h", exclude: ["c"] }, { every: "2h" }, { at: at(5) }];
    await s.jobs.apply({
      source: "file",
      calendars: { c: { weekly: ["SUN"] } },
      jobs: [{ name: "a", triggers, data: { n: [1] } }],
    });
    const again = await s.jobs.apply(await s.jobs.export({ source: "file" }), { prune: true });
    expect([outcomes(again), again.calendars]).toEqual([["a unchanged"], [{ name: "c", outcome: "unchanged" }]]);
  });

  it("puts the jobs that executors declare as they connect, once for any number of replicas", async () => {
    const secret = "a secret of a fair length";
    const { s } = await startKit(store, { listen: "127.0.0.1:0", secret });
    const join = async (...tasks: [name: string, cron: string][]) => {
      const declared = tasks.map(([name, cron]) => task(name, { cron }, () => {}));
      const logger = createLogger({ level: "silent" });
      const executor = await startExecutor({ name: "billing", scheduler: s.url, secret, logger, tasks: declared });
      onTestFinished(() => executor.stop());
    };
    const stored = async (name: string) => {
      const found = await s.jobs.get(name);
      return found && [found.executor, found.triggers[0]!.cron, found.status.source, found.status.version];
    };
    await Promise.all([1, 2, 3].map(() => join(["nightly", "0 1 * * *"])));
    await expect.poll(() => stored("nightly")).toEqual(["billing", "0 1 * * *", "tasks:billing", 1]);
    await join(["nightly", "0 2 * * *"]);
    await expect.poll(() => stored("nightly")).toEqual(["billing", "0 2 * * *", "tasks:billing", 2]);
    // The marker shows when the old version's declarations have been dealt with.
    await join(["nightly", "0 1 * * *"], ["marker", "0 3 * * *"]);
    await expect.poll(() => stored("marker")).not.toBeNull();
    expect(await stored("nightly")).toEqual(["billing", "0 2 * * *", "tasks:billing", 2]);
  });

  it("takes numbered weekdays from an executor of 0.1.0 as they fired, and does not apply them twice", async () => {
    const secret = "a secret of a fair length";
    const { s } = await startKit(store, { listen: "127.0.0.1:0", secret });
    const join = async (marker: string) => {
      const tasks = ["weekly", marker].map((name) => task(name, { cron: "0 0 9 * * MON" }, () => {}));
      // This release's `task` refuses it.
      tasks[0]!.job!.triggers![0]!.cron = "0 0 9 * * 1-5";
      const executor = await startExecutor({
        scheduler: s.url,
        secret,
        logger: createLogger({ level: "silent" }),
        tasks,
      });
      onTestFinished(() => executor.stop());
      await expect.poll(() => s.jobs.get(marker), { timeout: 20_000 }).not.toBeNull();
    };
    await join("first");
    expect((await s.jobs.get("weekly"))!.triggers).toEqual([{ name: "cron", cron: "0 0 9 * * SUN-THU" }]);
    await s.jobs.delete("weekly");
    await join("second");
    expect(await s.jobs.get("weekly")).toBeNull();
  });

  if (store.kind === "memory") return;

  it("applies each declared definition once: an old version reverts neither a newer one nor an operator", async () => {
    const url = await store.freshUrl();
    const startVersion = async (cron: string, revision?: number, then?: (s: any) => Promise<unknown>) => {
      const { s } = await startKit(url, { tasks: [task("nightly", { cron, revision }, () => {})] });
      await then?.(s);
      const stored = await s.jobs.get("nightly");
      await s.stop();
      return stored?.triggers[0]!.cron;
    };
    expect(await startVersion("0 1 * * *")).toBe("0 1 * * *");
    expect(await startVersion("0 2 * * *")).toBe("0 2 * * *");
    expect(await startVersion("0 1 * * *")).toBe("0 2 * * *");
    expect(await startVersion("0 1 * * *", 2)).toBe("0 1 * * *");
    expect(await startVersion("0 1 * * *", 2, (s) => s.jobs.delete("nightly"))).toBeUndefined();
    expect(await startVersion("0 1 * * *", 2)).toBeUndefined();
    await startVersion("0 3 * * *", 2, (s) =>
      s.triggers.put("nightly", "cron", { cron: "0 9 * * *" }, { force: true }),
    );
    expect(await startVersion("0 4 * * *")).toBe("0 9 * * *");
  });
});
