import { expect, it } from "vitest";
import { at, secondsOf, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

describeEachStore("pausing", (store) => {
  it("keeps a paused job or trigger paused through an edit, and still runs it by hand", async () => {
    const { s, calls } = await startKit(store);
    const jobs = (cron: string) => ["a", "b"].map((name) => ({ name, task: "work", triggers: [{ cron }] }));
    await s.jobs.put(jobs("0/10 * * * * ?"));
    await s.jobs.pause("a");
    await s.triggers.pause("b", "cron");
    await s.jobs.put(jobs("0/5 * * * * ?"));
    await s.advance("1m");
    await s.jobs.run("a");
    await s.settle();
    expect(calls.map((call) => [call.job, call.at])).toEqual([["a", 60]]);
    expect(await s.triggers.get("b", "cron")).toMatchObject({ state: "paused", pausedBy: ["trigger"] });
    await s.triggers.resume("b", "cron");
    await s.settle();
    expect(await storyOf(s, "b")).toEqual(["60 succeeded +11 pause"]);
  });

  it("holds jobs added to a group that was paused while empty", async () => {
    const { s, starts } = await startKit(store);
    await s.groups.pause("later");
    await s.jobs.put({ group: "later", name: "work", triggers: [{ every: "10s" }] });
    await s.advance("25s");
    await s.groups.resume("later");
    await s.advance("5s");
    expect(starts()).toEqual([25, 30]);
  });

  it("lifts each pause on its own", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ every: "10s", startAt: at(10) }] });
    await Promise.all([
      s.cluster.pause(),
      s.groups.pause("default"),
      s.jobs.pause("work"),
      s.triggers.pause("work", "every"),
    ]);
    expect((await s.triggers.get("work", "every"))!.pausedBy).toEqual(["trigger", "job", "group", "all"]);
    for (const resume of [
      () => s.cluster.resume(),
      () => s.groups.resume("default"),
      () => s.jobs.resume("work"),
      () => s.triggers.resume("work", "every"),
    ]) {
      await s.advance("11s");
      await resume();
    }
    await s.settle();
    expect(starts()).toEqual([44]);
  });

  it("gives a delay trigger its next time when its run ends during a pause", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", data: { takes: "5s" }, triggers: [{ delay: "10s" }] });
    await s.advance("1s");
    await s.jobs.pause("work");
    await s.advance("9s");
    await s.jobs.resume("work");
    await s.advance("10s");
    expect(starts()).toEqual([0, 15]);
  });
});

describeEachStore("stored calendars", (store) => {
  const day = 86_400;

  it("re-plans the triggers that use one when it is edited, in both directions", async () => {
    const { s, starts } = await startKit(store);
    const next = async () => secondsOf((await s.jobs.get("work"))!.status.nextFireAt)! / day;
    await s.calendars.put("假期", { dates: ["2027-03-02", "2027-03-03"] });
    await s.jobs.put({ name: "work", triggers: [{ cron: "0 0 * * *", exclude: ["假期"] }] });
    expect(await next()).toBe(3);
    await s.calendars.put("假期", { dates: ["2027-03-03"] });
    expect(await next()).toBe(1);
    await s.advance("60h");
    // The instant of 3 March has gone by, and does not come back.
    expect(await s.calendars.put("假期", { weekly: ["THU", "FRI"], except: ["2027-03-05"] })).toMatchObject({
      outcome: "updated",
    });
    await s.advance("60h");
    expect(starts()).toEqual([1 * day, 4 * day, 5 * day]);
  });

  it("refuses to delete one that is in use", async () => {
    const { s } = await startKit(store);
    await s.calendars.put("weekend", { weekly: ["SAT", "SUN"] });
    await s.calendars.put("week", { weekly: ["MON"] });
    await s.jobs.put({ name: "work", triggers: [{ every: "1h", exclude: ["weekend"] }] });
    await expect(s.calendars.delete("weekend")).rejects.toThrow(/used by work/);
    await s.calendars.delete("week");
    expect((await s.calendars.list()).items).toMatchObject([
      { name: "weekend", definition: { weekly: ["SAT", "SUN"] } },
    ]);
    expect(await s.calendars.get("week")).toBeNull();
  });
});
