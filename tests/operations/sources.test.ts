import { expect, it } from "vitest";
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
});
