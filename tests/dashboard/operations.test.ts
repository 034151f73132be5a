import { expect, it } from "vitest";
import { connect } from "../../src/index.js";
import { at, secondsOf, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const job = (name: string, more: object = {}) => ({ name, task: "work", data: {}, ...more });
const everyMinute = { triggers: [{ cron: "* * * * *" }] };

describeEachStore("the dashboard's operations", (store) => {
  it("counts outcomes and lateness by minute, and says what is failing", async () => {
    const { s } = await startKit(store);
    await s.jobs.put([job("good", everyMinute), job("bad", { ...everyMinute, data: { fails: 1 } })]);
    await s.jobs.put([job("slow", { data: { takes: "1h" } }), job("far", { executor: "elsewhere" })]);
    await s.advance("3m");
    await s.jobs.run("slow");
    await s.jobs.run("slow");
    await s.runs.schedule("work", { at: at(9000) });
    await s.settle();

    const points = await s.stats.series({ minutes: 4 });
    expect(points.map((p) => [secondsOf(p.at), p.succeeded, p.failed, p.maxLateness])).toEqual([
      [0, 0, 0, null],
      [60, 1, 1, 0],
      [120, 1, 1, 0],
      [180, 1, 1, 0],
    ]);
    expect((await s.stats.series({ minutes: 4, step: 2 })).map((p) => p.started)).toEqual([2, 4]);
    expect((await s.stats.series({ minutes: 1, pool: "elsewhere" }))[0]!.started).toBe(0);

    const attention = await s.stats.attention();
    expect(attention).toMatchObject({ running: 1, waiting: 1, broken: [], moreFailing: false });
    expect(attention.failing).toMatchObject([
      {
        count: 3,
        latest: { job: "bad", scheduledAt: at(180).toISOString(), error: { message: "attempt 1 failed" } },
      },
    ]);
    expect((await s.stats.attention({ minutes: 1 })).failing[0]!.count).toBe(2);
    expect(await s.stats.pools()).toEqual([
      { pool: "default", jobs: 3 },
      { pool: "elsewhere", jobs: 1 },
    ]);
    await s.jobs.delete("bad");
    expect((await s.stats.attention()).failing).toEqual([]);
  });

  it("gives a page of jobs their own recent runs, words and next fires", async () => {
    const { s } = await startKit(store);
    const names = Array.from({ length: 12 }, (_, i) => `j${i}`);
    await s.jobs.put(
      names.map((name, i) => job(name, { data: { fails: i % 2 }, triggers: [{ every: "1m", repeat: 4 }] })),
    );
    await s.advance("2m");
    const found = await s.jobs.glance([...names, "absent"], { runs: 2, fires: 5 });
    expect(found.map((each) => each.name)).toEqual(names);
    for (const [i, each] of found.entries()) {
      const state = i % 2 ? "failed" : "succeeded";
      expect(each.runs.map((run) => `${secondsOf(run.scheduledAt)} ${run.state}`)).toEqual([
        `120 ${state}`,
        `60 ${state}`,
      ]);
      expect(each.triggers[0]!.words).toBe("Every minute, 5 times in all");
      expect(each.triggers[0]!.next.map(secondsOf)).toEqual([180, 240]);
    }
  });

  it("previews a trigger against the stored calendars", async () => {
    const { s } = await startKit(store);
    await s.calendars.put("off", { dates: ["2027-03-02"] });
    expect(await s.triggers.preview({ cron: "0 9 * * *", exclude: ["off"] }, { count: 2 })).toEqual({
      words: expect.stringMatching(/09:00.*excluding off \(UTC\)/),
      next: ["2027-03-01T09:00:00.000Z", "2027-03-03T09:00:00.000Z"],
      local: ["2027-03-01T09:00:00.000", "2027-03-03T09:00:00.000"],
    });
    expect(await s.triggers.preview({ cron: "0 9 * * *", timeZone: "America/Vancouver" }, { count: 1 })).toMatchObject({
      next: ["2027-03-01T16:00:00.000Z"],
      local: ["2027-03-01T09:00:00.000"],
    });
    expect((await s.triggers.preview({ every: "5m" }, { language: "zh" })).words).toBe("每 5 分钟");
    expect(await s.triggers.preview({ dependsOn: ["a", "b"] })).toEqual({
      words: "After the success of a, b",
      next: [],
      local: [],
    });
    await expect(s.triggers.preview({ cron: "0 9 * * *", exclude: ["none"] })).rejects.toMatchObject({
      code: "invalid",
    });
  });

  it("previews the very fires that a put then gives", async () => {
    const { s } = await startKit(store);
    const edits = [{ every: "10m" }, { every: "10m", priority: 9 }, { every: "7m" }];
    const previews = [];
    for (const [i, edit] of edits.entries()) {
      const trigger = { name: "t", ...edit };
      const { next } = await s.triggers.preview(trigger, { job: i > 0 ? { name: "j" } : undefined, count: 2 });
      previews.push(next.map(secondsOf));
      await s.jobs.put(job("j", { triggers: [trigger] }));
      await s.advance("1m");
      const [glance] = await s.jobs.glance(["j"], { fires: 1 });
      expect(glance!.triggers[0]!.next).toEqual([next.find((time) => new Date(time) > s.now())]);
    }
    expect(previews).toEqual([
      [0, 600],
      [600, 1200],
      [540, 960],
    ]);
  });

  it("puts a backfill after the failure that it makes good", async () => {
    const { s } = await startKit(store);
    await s.jobs.put(job("j", { ...everyMinute, data: { fails: 1 } }));
    await s.advance("90s");
    await s.jobs.put(job("j", everyMinute));
    await s.backfills.start("j", { from: at(30), to: at(90) });
    await s.advance("5s");
    expect((await s.jobs.glance(["j"]))[0]!.runs.map((run) => run.state)).toEqual(["succeeded", "failed"]);
  });

  it("retries and cancels by ids and by filter, a page at a time", async () => {
    const { s } = await startKit(store);
    await s.jobs.put(["bad", "gone"].map((name) => job(name, { ...everyMinute, data: { fails: 1 } })));
    await s.jobs.put(job("good", everyMinute));
    await s.advance("2m");
    await s.jobs.delete("gone");
    expect((await s.runs.retryMany({ filter: {} })).changed).toHaveLength(2);
    await s.settle();
    expect(await storyOf(s, "bad")).toEqual(["60 succeeded", "120 succeeded"]);
    expect((await s.runs.list({ job: "good" })).items.map((run) => run.attempt)).toEqual([1, 1]);

    const later = await s.runs.schedule(
      "work",
      Array.from({ length: 205 }, () => ({ at: at(9000) })),
    );
    const id = later[0]!.id;
    expect(await s.runs.retryMany({ ids: [id] })).toEqual({ changed: [], cursor: null });
    expect(await s.runs.cancelMany({ ids: [id, id] })).toEqual({ changed: [id], cursor: null });
    const first = await s.runs.cancelMany({ filter: {} });
    const second = await s.runs.cancelMany({ filter: {}, cursor: first.cursor! });
    expect([first.changed.length, second.changed.length, second.cursor]).toEqual([200, 4, null]);
    expect((await s.runs.list({ state: "pending" })).items).toEqual([]);
    await expect(s.runs.cancelMany({})).rejects.toThrow("exactly one of ids and filter");
  });

  it("draws the whole graph from any step, for one instant", async () => {
    const { s } = await startKit(store);
    await s.jobs.put([
      job("extract", everyMinute),
      job("rates", { ...everyMinute, data: { fails: 1 } }),
      job("load", { triggers: [{ dependsOn: ["extract", "rates"] }] }),
      job("apart", everyMinute),
    ]);
    await s.advance("2m");
    const states = async (options = {}) => {
      const { steps } = await s.jobs.graph("extract", options);
      return steps.map((step) => [step.name, step.after.map((i) => steps[i]!.name), step.runs[0]?.state]);
    };
    await s.runs.retryMany({ filter: { job: "rates", to: at(60) } });
    await s.settle();
    expect(await states()).toEqual([
      ["extract", [], "succeeded"],
      ["load", ["extract", "rates"], undefined],
      ["rates", [], "failed"],
    ]);
    expect((await states({ at: at(60) })).map((step) => step[2])).toEqual(["succeeded", "succeeded", "succeeded"]);
    expect((await s.jobs.graph("load")).instants.map(secondsOf)).toEqual([120, 60]);
  });

  it("shows and changes nothing outside an actor's groups", async () => {
    const { s } = await startKit(store, { listen: "127.0.0.1:0" });
    const failing = { ...everyMinute, data: { fails: 1 } };
    await s.jobs.put([job("ours", { group: "a", ...failing }), job("theirs", { group: "b", ...failing })]);
    await s.jobs.put(job("next", { group: "b", triggers: [{ dependsOn: [{ group: "a", name: "ours" }] }] }));
    await s.advance("1m");
    const theirs = { group: "b", name: "theirs" };
    const ids = [(await s.runs.list({ job: theirs })).items[0]!.id];
    ids.push((await s.runs.schedule("work", { group: "b", at: at(9000) })).id);

    const { secret } = await s.tokens.create({ name: "t", role: "operator", groups: ["a"] });
    const api = connect({ url: s.url!, token: secret });
    expect((await api.stats.attention()).failing.map((each) => each.latest.job)).toEqual(["ours"]);
    expect(await api.stats.pools()).toEqual([{ pool: "default", jobs: 1 }]);
    expect((await api.jobs.graph({ group: "a", name: "ours" })).steps).toHaveLength(1);
    expect((await api.runs.retryMany({ ids })).changed).toEqual([]);
    expect((await api.runs.cancelMany({ ids })).changed).toEqual([]);
    await expect(api.jobs.glance([theirs])).rejects.toMatchObject({ code: "forbidden" });
    await expect(api.stats.series()).rejects.toMatchObject({ code: "forbidden" });
  });
});
