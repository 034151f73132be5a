import { expect, it } from "vitest";
import { task } from "../../src/index.js";
import { describeEachStore } from "../support/stores.js";
import { at, historyOf, secondsOf, START, startKit, storyOf } from "./kit.js";

describeEachStore("firing", (store) => {
  it("fires each kind of trigger at its instants and records the results", async () => {
    const { s, calls } = await startKit(store);
    const triggers = {
      cron: { cron: "0/20 * * * * ?" },
      every: { every: "25s", repeat: 1 },
      once: { at: at(7) },
      daily: { daily: { from: "00:00:10", to: "00:00:11", every: "500ms" } },
      interval: { calendarInterval: { every: 30, unit: "second" as const }, startAt: at(5), endAt: at(35) },
    };
    await s.jobs.put(
      Object.entries(triggers).map(([name, t]) => ({ name, task: "work", data: { returns: name }, triggers: [t] })),
    );
    await s.advance("1m");

    const startsOf = (job: string) => calls.filter((call) => call.job === job).map((call) => call.at);
    expect(Object.keys(triggers).map(startsOf)).toEqual([[20, 40, 60], [0, 25], [7], [10, 10.5, 11], [5, 35]]);
    expect(calls.every((call) => call.at === call.scheduled)).toBe(true);
    expect(await historyOf(s, "once")).toMatchObject([
      { job: "once", trigger: "at", state: "succeeded", result: "once", attempt: 1, startedAt: at(7).toISOString() },
    ]);
    expect((await s.jobs.get("every"))!.status.triggers).toMatchObject([{ state: "completed", nextFireAt: null }]);
  });

  it("merges a trigger's data over the job's, and a run's over both", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put({ name: "work", data: { a: 1, b: 1 }, triggers: [{ at: at(1), data: { b: 2 } }] });
    await s.advance("1s");
    const run = await s.jobs.run("work", { data: { a: 3 } });
    await s.settle();
    expect(calls.map((call) => call.data)).toEqual([
      { a: 1, b: 2 },
      { a: 3, b: 1 },
    ]);
    expect(await s.runs.get(run.id)).toMatchObject({ origin: "manual", state: "succeeded", data: { a: 3 } });
  });

  it("starts work that is due together by priority, and earlier work before that", async () => {
    const { s, calls } = await startKit(store, { concurrency: 1 });
    const job = (name: string, second: number, priority: number) => ({
      name,
      task: "work",
      data: { takes: "10s" },
      triggers: [{ at: at(second), priority }],
    });
    await s.jobs.put([job("low", 1, 1), job("late", 2, 99), job("high", 1, 9), job("middle", 1, 5)]);
    await s.advance("1m");
    expect(calls.map((call) => call.job)).toEqual(["high", "middle", "low", "late"]);
  });

  it("pauses a delay trigger from the end of one run to the start of the next", async () => {
    const { s, starts } = await startKit(store);
    await s.jobs.put({ name: "work", data: { takes: "7s" }, triggers: [{ delay: "10s" }] });
    await s.advance("20s");
    await s.jobs.put({ name: "work", data: { takes: "1s" }, triggers: [{ delay: "10s" }] });
    await s.advance("30s");
    expect(starts()).toEqual([0, 17, 34, 45]);
  });

  it("spreads a burst by a stable offset for each job, and keeps the nominal instant", async () => {
    const { s, calls } = await startKit(store);
    const names = Array.from({ length: 8 }, (_, i) => `job${i}`);
    await s.jobs.put(names.map((name) => ({ name, task: "work", triggers: [{ cron: "0 * * * * ?", jitter: "30s" }] })));
    await s.advance("150s");
    const offsets = names.map((name) =>
      calls.filter((call) => call.job === name).map((call) => Math.round((call.at - call.scheduled) * 1000)),
    );
    for (const [first, second] of offsets) expect([first! >= 0 && first! < 30_000, second]).toEqual([true, first]);
    expect(new Set(offsets.flat()).size).toBe(8);
    expect(new Set(calls.map((call) => call.scheduled))).toEqual(new Set([60, 120]));
  });

  it("gives each run the state that the last one saved, also after a restart", async () => {
    const count = task("count", ({ state, saveState }) => saveState(((state as number) ?? 0) + 1));
    const first = await startKit(store, { tasks: [count] });
    await first.s.jobs.put({ name: "count", triggers: [{ every: "1s" }] });
    await first.s.advance("2s");
    expect((await first.s.jobs.get("count"))!.status.state).toBe(3);
    if (store.kind === "memory") return;
    await first.s.stop();
    const { s } = await startKit(first.url, { tasks: [count], now: at(4) });
    await s.settle();
    expect((await s.jobs.get("count"))!.status.state).toBe(5);
  });

  it("lets an absent pool or a missing task delay only its own runs", async () => {
    const { s } = await startKit(store);
    const triggers = [{ every: "10s" }];
    await s.jobs.put([
      { name: "a", task: "work", executor: "absent", triggers },
      { name: "missing", triggers },
      { name: "work", triggers },
    ]);
    await s.advance("20s");
    expect(await storyOf(s, "work")).toEqual(["0 succeeded", "10 succeeded", "20 succeeded"]);
    expect(await storyOf(s, "missing")).toEqual([]);
    await s.jobs.put({ name: "missing", task: "work", triggers });
    await s.settle();
    expect(await storyOf(s, "missing")).toEqual(["0 succeeded", "10 succeeded", "20 succeeded"]);
  });

  it("fires more than a batch and more than a page at one instant, each once", async () => {
    const { s, calls } = await startKit(store);
    const jobs = Array.from({ length: 5500 }, (_, i) => ({
      name: `job${i}`,
      task: "work",
      triggers: [{ cron: "0 0 * * * ?" }],
    }));
    await s.jobs.put(jobs);
    await s.advance("1h");
    expect([calls.length, new Set(calls.map((call) => call.job)).size]).toEqual([5500, 5500]);
    const history = await historyOf(s);
    expect(new Set(history.filter((run) => run.state === "succeeded").map((run) => run.job)).size).toBe(5500);
    expect(history).toHaveLength(5500);
  });

  it("fires nothing on standby or during the start-up delay", async () => {
    const { s, starts } = await startKit(store, { startDelay: "15s" });
    await s.jobs.put({ name: "work", triggers: [{ every: "10s" }] });
    await s.advance("20s");
    await s.standby();
    await s.advance("15s");
    expect((await s.nodes.list())[0]).toMatchObject({ id: s.id, state: "standby" });
    await s.activate();
    await s.settle();
    expect(starts()).toEqual([15, 15, 20, 35]);
  });

  it("tells listeners, and a listener that throws harms nothing", async () => {
    const { s } = await startKit(store);
    const heard: string[] = [];
    const names = [
      "job:created",
      "job:paused",
      "job:deleted",
      "trigger:fired",
      "trigger:completed",
      "run:started",
      "run:retrying",
      "run:finished",
    ] as const;
    for (const name of names) {
      s.on(name, () => Promise.reject(new Error("listener")));
      s.on(name, () => heard.push(name));
    }
    await s.jobs.put({ name: "work", data: { fails: 1 }, retry: { maxAttempts: 2 }, triggers: [{ at: START }] });
    await s.advance("5s");
    await s.jobs.pause("work");
    await s.jobs.delete("work");
    expect(heard).toEqual([
      "job:created",
      "trigger:fired",
      "trigger:completed",
      "run:started",
      "run:retrying",
      "run:started",
      "run:finished",
      "job:paused",
      "job:deleted",
    ]);
  });

  it("does not repeat an instant when the clock is set back, nor sleep on when it is corrected", async () => {
    const { s } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ every: "10s" }] });
    await s.advance("10s");
    await s.jumpTo(at(-3600));
    await s.advance("30s");
    await s.jumpTo(at(21));
    expect((await historyOf(s, "work")).map((run) => secondsOf(run.scheduledAt))).toEqual([0, 10, 20]);
  });
});
