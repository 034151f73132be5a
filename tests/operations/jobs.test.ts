import { expect, it } from "vitest";
import { type JobInput, LIMITS } from "../../src/index.js";
import { at, historyOf, secondsOf, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

describeEachStore("putting jobs", (store) => {
  it("changes nothing for an unchanged definition, however it is ordered", async () => {
    const { s, starts } = await startKit(store);
    const triggers = [
      { every: "10s", repeat: 2 },
      { every: "1h", startAt: at(15) },
    ];
    expect(await s.jobs.put({ name: "work", data: { a: 1, b: 2 }, triggers })).toMatchObject({ outcome: "created" });
    await s.advance("12s");
    const before = await s.jobs.get("work");
    expect(
      await s.jobs.put({ triggers: triggers.toReversed(), data: { b: 2, a: 1 }, name: "work", overlap: "wait" }),
    ).toMatchObject({ outcome: "unchanged" });
    expect(await s.jobs.put(before!)).toMatchObject({ outcome: "unchanged" });
    expect(await s.jobs.put({ name: "work" }, { ifAbsent: true })).toMatchObject({ outcome: "kept" });
    expect(await s.jobs.get("work")).toEqual(before);
    await s.advance("1m");
    expect(starts()).toEqual([0, 10, 15, 20]);
  });

  it("keeps a trigger's place when its job changes, it is renamed, or it gains a sibling", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ every: "10s", repeat: 3 }] });
    await s.advance("12s");
    await s.jobs.put({
      name: "work",
      timeout: "1h",
      triggers: [
        { every: "10s", repeat: 3 },
        { every: "1h", startAt: at(15) },
      ],
    });
    await s.advance("12s");
    await s.jobs.put({ name: "work", triggers: [{ name: "renamed", every: "10s", repeat: 3, priority: 9 }] });
    await s.advance("1m");
    expect(starts()).toEqual([0, 10, 15, 20, 30]);
  });

  it("runs a daily job that is moved at 15:00 from 01:00 to 02:00 tomorrow, and not now", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ cron: "0 1 * * *" }] });
    await s.advance("15h");
    await s.jobs.put({ name: "work", triggers: [{ cron: "0 2 * * *" }] });
    await s.advance("12h");
    expect(starts()).toEqual([3600, 26 * 3600]);
  });

  it("counts a rescheduled interval from now, and takes a past startAt as an anchor", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ name: "t", every: "1h", startAt: at(-7205) }] });
    expect(secondsOf((await s.jobs.get("work"))!.status.nextFireAt)).toBe(3595);
    await s.advance("5s");
    expect(await s.triggers.put("work", "t", { every: "10s", repeat: 1 })).toMatchObject({
      nextFireAt: at(15).toISOString(),
    });
    await s.advance("2h");
    expect(starts()).toEqual([15, 25]);
    await s.triggers.delete("work", "t");
    expect(await s.triggers.list("work")).toEqual([]);
    await expect(s.triggers.pause("work", "t")).rejects.toMatchObject({ code: "not-found" });
  });

  it("records the instants that a replaced schedule still owed", async () => {
    const { s } = await startKit(store);
    await s.jobs.put({ name: "work", executor: "absent", triggers: [{ every: "10s" }] });
    await s.advance("25s");
    await s.jobs.put({ name: "work", triggers: [{ at: at(30) }] });
    await s.advance("10s");
    expect(await storyOf(s, "work")).toEqual(["20 misfired +2 changed", "30 succeeded"]);
  });

  it("starts from its initial state only when it is created", async () => {
    const { s } = await startKit(store, { now: at(25) });
    const initial = { triggers: { t: { from: at(10) }, old: { from: at(10) }, off: { paused: true } } };
    const triggers = [
      { name: "t", cron: "0/10 * * * * ?" },
      { name: "old", at: at(5) },
      { name: "off", every: "1s" },
    ];
    await s.jobs.put({ name: "work", initial, triggers });
    await s.advance("5s");
    await s.jobs.put({ name: "work", initial: { ...initial, paused: true }, triggers, data: 1 });
    await s.advance("10s");
    expect(await storyOf(s, "work")).toEqual(["10 succeeded", "20 succeeded", "30 succeeded", "40 succeeded"]);
  });

  it.each<[Partial<JobInput>, RegExp]>([
    [{ triggers: [{ cron: "0 0 25 * * ?" }] }, /jobs\[1\]\.triggers\[0\]\.cron: .*hour/],
    [{ triggers: [{ cron: "0 0 30 2 *" }] }, /jobs\[1\]\.triggers\[0\]: this schedule can never fire/],
    [{ triggers: [{ every: "1s", timeZone: "Europe/Berln" }] }, /Europe\/Berlin/],
    [{ triggers: [{ every: "1s", exclude: ["holidays"] }] }, /exclude\[0\]: there is no calendar "holidays"/],
    [
      {
        triggers: [
          { name: "t", every: "1s" },
          { name: "t", every: "2s" },
        ],
      },
      /two triggers are named "t"/,
    ],
    [{ triggers: [{ every: 30 as never }] }, /needs a unit/],
    [{ overlpa: "skip" } as never, /did you mean "overlap"/],
    [{ name: "good" }, /good is given twice/],
    [{ name: "n".repeat(LIMITS.name + 1) }, /limit of 200/],
    [{ name: "trailing " }, /white space/],
  ])("stores nothing of a call with a bad job: %j", async (bad, message) => {
    const { s } = await startKit(store);
    const put = s.jobs.put([{ name: "good" }, { name: "bad", ...bad }]);
    await expect(put).rejects.toMatchObject({ code: "invalid", message: expect.stringMatching(message) });
    expect((await s.jobs.list()).items).toEqual([]);
  });

  it("names the bad job in a long list, and refuses a list past the limit", async () => {
    const { s } = await startKit(store);
    const jobs = Array.from({ length: 1300 }, (_, i) => ({ name: `job${i}`, timeout: i === 1234 ? "soon" : "1s" }));
    await expect(s.jobs.put(jobs)).rejects.toThrow(/^jobs\[1234\]\.timeout: "soon" is not a duration/);
    await expect(s.jobs.apply({ source: "file", jobs })).rejects.toThrow(/^jobs\[1234\]\.timeout/);
    await expect(s.jobs.put(Array(LIMITS.bulk + 1).fill(jobs[0]))).rejects.toThrow(/the limit for one call is 250000/);
    expect((await s.jobs.list()).items).toEqual([]);
  });

  it("makes one job of many puts at once", async () => {
    const { s, starts } = await startKit(store);
    const jobs = ["a", "b", "c"].map((name) => ({ name, task: "work", triggers: [{ every: "10s" }] }));
    const outcomes = await Promise.all(
      [jobs, jobs.toReversed(), jobs, jobs.toReversed()].map((list) => s.jobs.put(list)),
    );
    expect(outcomes.flat().filter(({ outcome }) => outcome === "created")).toHaveLength(3);
    await s.advance("10s");
    expect(starts()).toEqual([0, 0, 0, 10, 10, 10]);
  });

  it("keeps names and data as text, and tells apart names that differ in case or accent", async () => {
    const { s, calls } = await startKit(store);
    const names = [
      "a",
      "A",
      "á",
      "结算",
      "🔔",
      "🎺",
      "x'; DROP TABLE {jobs}; --",
      'q"\\?$1',
      "100%_",
      "NULL",
      "__proto__",
      "🔔".repeat(100),
    ];
    const data = { text: "\u0000\n\ud800 \\u0041 '\" {jobs} ?" };
    await s.jobs.put(names.map((name) => ({ group: name, name, task: "work", data, triggers: [{ name, at: at(1) }] })));
    await s.advance("1s");
    expect(calls.map((call) => call.job!).sort()).toEqual(names.toSorted());
    expect(calls.map((call) => call.data)).toEqual(names.map(() => data));
    for (const name of names)
      expect(await historyOf(s, { group: name, name })).toMatchObject([{ group: name, job: name, trigger: name }]);
    expect((await s.jobs.list({ search: "%_" })).items.map((job) => job.name)).toEqual(["100%_"]);
  });

  it("lists by filter, in pages", async () => {
    const { s } = await startKit(store);
    const keys = ["x", "y", "z"].flatMap((group) => ["Report", "bill", "clean"].map((name) => ({ group, name })));
    await s.jobs.put(keys.map((key) => ({ ...key, executor: key.name === "bill" ? "billing" : "default" })));
    await s.groups.pause("y");
    await s.jobs.pause({ group: "z", name: "bill" });
    const list = async (filter: object) => {
      const found: string[] = [];
      for (let cursor: string | null | undefined; cursor !== null;) {
        const page = await s.jobs.list({ ...filter, limit: 2, cursor });
        found.push(...page.items.map((job) => `${job.group}/${job.name}`));
        cursor = page.cursor;
      }
      return found;
    };
    expect(await list({})).toEqual(keys.map((key) => `${key.group}/${key.name}`));
    expect(await list({ search: "rePO" })).toEqual(["x/Report", "y/Report", "z/Report"]);
    expect(await list({ group: "x", pool: "billing" })).toEqual(["x/bill"]);
    expect(await list({ paused: true })).toEqual(["y/Report", "y/bill", "y/clean", "z/bill"]);
    await expect(s.jobs.list({ cursor: "junk" })).rejects.toMatchObject({ code: "invalid" });
    expect(await s.groups.delete("y")).toEqual({ deleted: 3 });
    expect((await s.groups.list()).items).toEqual([
      { name: "x", jobs: 3, paused: false },
      { name: "y", jobs: 0, paused: true },
      { name: "z", jobs: 3, paused: false },
    ]);
  });

  it("lists runs by filter, unfinished ones first, in pages", async () => {
    const { s } = await startKit(store);
    await s.jobs.put([
      { name: "work", triggers: [{ every: "10s" }] },
      { name: "bad", group: "g", task: "work", data: { fails: 1 }, triggers: [{ every: "10s", startAt: at(1) }] },
    ]);
    await s.runs.schedule("work", [
      { at: at(2), data: { takes: "1h" } },
      { at: at(99) },
      { at: at(99) },
      { at: at(98) },
    ]);
    await s.advance("25s");
    const list = async (filter: object) => {
      const found: unknown[] = [];
      for (let cursor: string | null | undefined; cursor !== null;) {
        const page = await s.runs.list({ ...filter, limit: 1, cursor });
        found.push(...page.items.map((run) => secondsOf(run.scheduledAt)));
        cursor = page.cursor;
      }
      return found;
    };
    expect(await list({})).toEqual([2, 98, 99, 99, 21, 20, 11, 10, 1, 0]);
    expect(await list({ state: ["failed", "running"] })).toEqual([2, 21, 11, 1]);
    expect(await list({ group: "g", from: at(5) })).toEqual([21, 11]);
    expect(await list({ job: "work", from: at(10), to: at(20) })).toEqual([20, 10]);
    expect(await list({ job: "bad" })).toEqual([]);
    expect(await s.runs.get("no such run ☃")).toBeNull();
  });
});
