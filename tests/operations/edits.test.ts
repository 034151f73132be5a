import { expect, it } from "vitest";
import { type JobInput, task, type TriggerInput } from "../../src/index.js";
import { at, historyOf, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const job = (...triggers: TriggerInput[]): JobInput => ({ name: "a", task: "work", triggers });

describeEachStore("edits", (store) => {
  it("keeps an `at` spent however it is spelled, replaced, or deleted and put again", async () => {
    const { s, calls } = await startKit(store, { retention: { maxAge: "1h", failureMaxAge: "1h" } });
    const once = { at: "2027-03-01T00:01:00Z" };
    const put = async (...triggers: TriggerInput[]) => {
      await s.jobs.put(job(...triggers));
      await s.advance("2m");
    };
    await put(once);
    await put({ ...once, timeZone: "UTC" });
    await put({ name: "renamed", at: "2027-03-01T01:01:00", timeZone: "Europe/Paris" });
    await put();
    await put(once);
    // This one is earlier, but has not run.
    await put({ at: at(30) });
    await put(once);
    await s.jobs.delete("a");
    await put(once);
    await s.jobs.delete("a");
    await s.advance("3h");
    await expect.poll(async () => (await s.runs.list()).items, { timeout: 10_000 }).toEqual([]);
    await put(once);
    expect(calls.map((call) => call.scheduled)).toEqual([60, 30]);
    expect(await s.triggers.list("a")).toMatchObject([{ state: "completed", lastFireAt: at(60).toISOString() }]);
  });

  it("does not repeat an instant that was committed just before the edit", async () => {
    const { s, calls } = await startKit(store);
    const changed = { cron: "0,59 * * * * ?" };
    const edits: Record<string, (name: string) => Promise<unknown>> = {
      changed: (name) => s.triggers.put(name, "cron", changed),
      renamed: (name) => s.jobs.put({ ...job({ name: "other", ...changed }), name }),
      toAt: (name) => s.jobs.put({ ...job({ at: at(60) }), name }),
      toEvery: (name) => s.jobs.put({ ...job({ every: "1m", startAt: at(0) }), name }),
      readded: (name) => s.triggers.delete(name, "cron").then(() => s.triggers.put(name, "new", changed)),
      recreated: (name) => s.jobs.delete(name).then(() => s.jobs.put({ ...job(changed), name })),
      thenExcluding: async (name) => {
        await s.triggers.put(name, "cron", changed);
        await s.triggers.put(name, "cron", { ...changed, exclude: [{ annual: ["12-25"] }] });
      },
    };
    const names = Object.keys(edits);
    await s.jobs.put(names.map((name) => ({ ...job({ cron: "* * * * *" }), name })));
    await s.advanceTo(at(59.997));
    expect((await historyOf(s)).map((run) => run.state)).toEqual(names.map(() => "running"));
    for (const name of names) await edits[name]!(name);
    await s.advanceTo(at(120));
    for (const name of names) {
      const later = name === "toAt" ? [] : name === "toEvery" ? [120] : [119, 120];
      const instants = calls.filter((call) => call.job === name).map((call) => call.scheduled);
      expect(instants, name).toEqual([60, ...later]);
    }
  });

  it("starts a job that is put again after what it fired, whatever `initial` says", async () => {
    const { s, calls } = await startKit(store);
    const imported = {
      ...job({ cron: "* * * * *", misfire: "all" }),
      initial: { triggers: { cron: { from: at(-60) } } },
    };
    await s.jobs.put(imported);
    await s.advance("70s");
    await s.jobs.delete("a");
    await s.advance("1m");
    await s.jobs.put(imported);
    await s.settle();
    expect(calls.map((call) => call.scheduled)).toEqual([-60, 0, 60, 120]);
  });

  it.each<[TriggerInput, TriggerInput]>([
    [{ cron: "* * * * *" }, { cron: "0 0-59 * ? * MON-SUN", timeZone: "Etc/UTC" }],
    [
      { every: "1m", repeat: 2, startAt: at(60) },
      { every: "60s", repeat: 2, startAt: "2027-03-01T08:01:00", timeZone: "Asia/Shanghai" },
    ],
  ])("keeps the place and the due instants of %j when it is spelled anew", async (one, other) => {
    const { s } = await startKit(store);
    await s.jobs.put(job({ ...one, misfire: "all" }));
    await s.jobs.pause("a");
    await s.advance("130s");
    await s.jobs.put(job({ ...other, misfire: "all" }));
    await s.jobs.resume("a");
    await s.advance("1m");
    expect(await storyOf(s, "a")).toEqual(["60 succeeded", "120 succeeded", "180 succeeded"]);
  });

  it("tells dependents, listeners and counters of an instant that it records as misfired", async () => {
    const { s } = await startKit(store);
    const told: string[] = [];
    s.on("run:finished", (run) => told.push(`${run.job} ${run.state}`));
    await s.jobs.put([
      { name: "up", task: "absent", triggers: [{ cron: "1 * * * *" }] },
      job({ dependsOn: ["up"], on: "any" }),
    ]);
    await s.advance("2m");
    await s.triggers.put("up", "cron", { cron: "30 * * * *" });
    await s.advance("1m");
    expect([await storyOf(s, "up"), await storyOf(s, "a")]).toEqual([["60 misfired +0 changed"], ["60 succeeded"]]);
    expect(told).toEqual(["up misfired", "a succeeded"]);
    expect((await s.stats.series({ minutes: 10 })).reduce((sum, point) => sum + point.missed, 0)).toBe(1);
  });

  it("gives a job that is put again nothing of the deleted one's runs", async () => {
    const seen: unknown[] = [];
    const slow = task("slow", async ({ data, saveState }) => {
      seen.push(data);
      await s.sleep("10s");
      saveState("old");
      throw new Error("no");
    });
    const { s } = await startKit(store, { tasks: [slow] });
    const version = (data: string) => ({ name: "a", task: "slow", data: { data }, retry: { maxAttempts: 3 } });
    await s.jobs.put(version("old"));
    for (let i = 0; i < 3; i++) await s.jobs.run("a");
    await s.advance("1s");
    // On standby nobody owns the job, so no node sees it while it is deleted.
    await s.standby();
    await s.jobs.delete("a");
    await s.jobs.put(version("new"));
    expect((await historyOf(s, "a")).map((run) => [run.state, run.stopping])).toEqual([
      ["running", undefined],
      ["cancelled", undefined],
      ["cancelled", undefined],
    ]);
    await s.activate();
    await s.advance("1m");
    expect(seen).toEqual([{ data: "old" }]);
    expect(await storyOf(s, "a")).toEqual(["0 failed", "0 cancelled", "0 cancelled"]);
    expect((await s.jobs.get("a"))!.status.state).toBeUndefined();
  });

  it("leaves a run the data and the timeout that it started with", async () => {
    const { s, calls } = await startKit(store);
    const started = { ...job({ at: at(10), data: { from: "trigger" } }), data: { takes: "20s" }, timeout: "1m" };
    await s.jobs.put([started, { ...started, name: "b" }]);
    await s.advance("9998ms");
    await s.jobs.put({ ...job(), data: { takes: "1s" }, timeout: "2s" });
    await s.jobs.delete("b");
    for (let i = 0; i < 6; i++) await s.advance("5s");
    expect(calls.map((call) => call.data)).toEqual([1, 2].map(() => ({ takes: "20s", from: "trigger" })));
    expect([await storyOf(s, "a"), await storyOf(s, "b")]).toEqual([["10 succeeded"], ["10 succeeded"]]);
  });

  it("keeps the first fire of a `delay` trigger that is spelled anew", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put(job({ cron: "0 9 * * *" }));
    await s.jobs.put(job({ delay: "1m" }));
    await s.advance("10s");
    await s.jobs.put(job({ delay: "60s", timeZone: "UTC" }));
    await s.advance("1m");
    expect(starts()).toEqual([60]);
  });
});
