import { describe, expect, it } from "vitest";
import type { TriggerInput } from "../../src/index.js";
import { describeEachStore } from "../support/stores.js";
import { at, secondsOf, startKit, storyOf } from "./kit.js";

const causes = {
  async downtime(trigger: TriggerInput) {
    const kit = await startKit("memory:");
    await kit.s.jobs.put({ name: "work", triggers: [trigger] });
    await kit.s.jumpTo(at(350));
    return kit;
  },
  async pause(trigger: TriggerInput) {
    const kit = await startKit("memory:");
    // With this threshold only the pause can make them misfires.
    await kit.s.jobs.put({ name: "work", triggers: [{ ...trigger, misfireThreshold: "1h" }] });
    await kit.s.settle();
    await kit.s.jobs.pause("work");
    await kit.s.advance("350s");
    await kit.s.jobs.resume("work");
    return kit;
  },
  async "long-run"(trigger: TriggerInput) {
    const kit = await startKit("memory:");
    const triggers = [{ ...trigger, misfireThreshold: "1h" }];
    await kit.s.jobs.put({ name: "work", data: { takes: "350s" }, triggers });
    await kit.s.settle();
    await kit.s.jobs.put({ name: "work", triggers });
    await kit.s.advance("350s");
    return kit;
  },
};

describe.each(Object.entries(causes))("instants at 100, 200 and 300 s, missed by %s until 350 s", (cause, miss) => {
  const once = [`300 succeeded +2 ${cause}`];
  const skip = [`300 misfired +2 ${cause}`];
  const all = ["100 succeeded", "200 succeeded", "300 succeeded"];
  const grid = ["400 succeeded", "500 succeeded"];
  const every = { every: "100s", repeat: 5 };
  const interval = { calendarInterval: { every: 100, unit: "second" as const }, endAt: at(500) };

  it.each<[TriggerInput["misfire"], TriggerInput, string[]]>([
    [undefined, every, [...once, ...grid]],
    ["once", interval, [...once, ...grid]],
    ["skip", every, [...skip, ...grid]],
    ["all", every, [...all, ...grid]],
    ["IGNORE_MISFIRE_POLICY", interval, [...all, ...grid]],
    ["FIRE_ONCE_NOW", interval, [...once, ...grid]],
    ["SMART_POLICY", interval, [...once, ...grid]],
    ["DO_NOTHING", interval, [...skip, ...grid]],
    ["RESCHEDULE_NEXT_WITH_EXISTING_COUNT", every, [...skip, ...grid]],
    ["RESCHEDULE_NEXT_WITH_REMAINING_COUNT", every, [...skip, ...grid]],
    ["RESCHEDULE_NOW_WITH_REMAINING_REPEAT_COUNT", every, [...once, "450 succeeded", "550 succeeded"]],
    ["FIRE_NOW", every, [...once, "450 succeeded", "550 succeeded"]],
    [
      "RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT",
      every,
      [...once, ...[450, 550, 650, 750].map((n) => `${n} succeeded`)],
    ],
  ])("%s", async (misfire, trigger, expected) => {
    const { s } = await miss({ ...trigger, misfire });
    await s.advance("1000s");
    expect(await storyOf(s, "work")).toEqual(["0 succeeded", ...expected]);
  });
});

describeEachStore("misfires", (store) => {
  it("runs every instant that is late by less than the threshold", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ every: "15s" }] });
    await s.jumpTo(at(50));
    expect(calls.map((call) => [call.scheduled, call.at])).toEqual([
      [0, 0],
      [15, 50],
      [30, 50],
      [45, 50],
    ]);
  });

  it("counts a freeze between a fire's commit and its instant as downtime", async () => {
    const { s } = await startKit(store);
    await s.jobs.put({ name: "work", data: { takes: "1s" }, triggers: [{ cron: "*/10 * * * * ?" }] });
    await s.advance("9999ms");
    await s.jumpTo(at(135));
    await s.advance("4s");
    expect((await storyOf(s, "work")).map((line) => line.split(" ", 3).join(" "))).toEqual([
      "10 succeeded",
      "130 succeeded +11",
    ]);
  });

  it("has no burst after 50 s down for a 15 s trigger that skips", async () => {
    const { s } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ every: "15s", misfire: "skip" }] });
    await s.jumpTo(at(50));
    await s.advance("10s");
    expect(await storyOf(s, "work")).toEqual(["0 succeeded", "45 misfired +2 backlog", "60 succeeded"]);
  });

  it("records a month down of an every-second job as one run", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ cron: "* * * * * ?" }] });
    await s.jumpTo(at(31 * 86_400));
    expect(await storyOf(s, "work")).toEqual(["2678400 succeeded +2678399 downtime"]);
    expect(calls).toMatchObject([{ missed: 2_678_399 }]);
  });

  it("does not count waiting for room in a live pool as a misfire", async () => {
    const { s } = await startKit(store, { concurrency: 1 });
    await s.runs.schedule("work", { data: { takes: "350s" } });
    await s.settle();
    await s.jobs.put({ name: "work", triggers: [{ every: "100s" }] });
    await s.advance("350s");
    expect(await storyOf(s, "work")).toEqual(["0 succeeded", "100 succeeded", "200 succeeded", "300 succeeded"]);
  });

  it("runs a past `at` now, whatever its policy", async () => {
    const { s } = await startKit(store);
    await s.jobs.put({ name: "work", triggers: [{ at: at(-9000), misfire: "skip" }] });
    await s.settle();
    expect(await storyOf(s, "work")).toEqual(["-9000 succeeded"]);
  });

  it("waits more than 25 days for a fire, a timeout and a backoff, and is never early", async () => {
    const { s, starts } = await startKit(store);
    const day = 86_400;
    const retry = { maxAttempts: 2, backoff: "40d" };
    await s.jobs.put({ name: "work", timeout: "30d", retry, data: { takes: "99d" }, triggers: [{ at: at(30 * day) }] });
    await s.advanceTo(at(30 * day - 0.001));
    expect(starts()).toEqual([]);
    await s.advanceTo(at(101 * day));
    expect(starts()).toEqual([30 * day, expect.toSatisfy((second) => second >= 92 * day && second <= 100 * day)]);
  });

  if (store.kind === "memory") return;

  it("handles a pending misfire when an application puts the same jobs at every start", async () => {
    const job = {
      name: "work",
      triggers: [{ every: "100s", misfire: "RESCHEDULE_NOW_WITH_EXISTING_REPEAT_COUNT" as const }],
    };
    const url = await store.freshUrl();
    for (const second of [0, 10, 350, 360, 451]) {
      const { s } = await startKit(url, { now: at(second), standby: true });
      expect(await s.jobs.put(job)).toMatchObject({ outcome: second === 0 ? "created" : "unchanged" });
      await s.activate();
      await s.settle();
      if (second === 451)
        expect(await storyOf(s, "work")).toEqual(["0 succeeded", "300 succeeded +2 downtime", "450 succeeded"]);
      await s.stop();
    }
  });
});

it("keeps an instant that is waiting for its jitter when a new schedule has it too", async () => {
  const { s, starts } = await startKit("memory:");
  const put = (name: string, cron: string) => s.jobs.put({ name, task: "work", triggers: [{ cron, jitter: "50m" }] });
  await put("kept", "0 1 * * *");
  await put("moved", "0 1 * * *");
  await s.advance("3601s");
  const due = (await s.jobs.get("kept"))!.status.nextFireAt;
  await put("kept", "0 1,13 * * *");
  await put("moved", "0 13 * * *");
  await s.advance("1h");
  expect(await storyOf(s, "kept")).toEqual(["3600 succeeded"]);
  expect(await storyOf(s, "moved")).toEqual(["3600 misfired +0 changed"]);
  expect(starts()).toEqual([secondsOf(due)]);
});
