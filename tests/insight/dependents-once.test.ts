import { expect, it } from "vitest";
import { type JobInput, task, type TriggerInput } from "../../src/index.js";
import { at, historyOf, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const job = (name: string, trigger?: TriggerInput, data?: object): JobInput => ({
  name,
  task: "work",
  data: { returns: name, ...data },
  triggers: trigger ? [trigger] : [],
});
const echo = task("echo", async ({ upstream }) => upstream);
const patiently = { timeout: 10_000 };

describeEachStore("a dependent", (store) => {
  it("fires once, and with every result, when a step is retried after the others' runs have been deleted", async () => {
    const { s, calls } = await startKit(store, { tasks: [echo], retention: { maxAge: "1h", failureMaxAge: "9h" } });
    await s.jobs.put([
      job("extract", { at: at(60) }, { fails: 1 }),
      job("rates", { at: at(60) }),
      job("invoice", { dependsOn: ["extract"], on: "any" }),
      { ...job("load", { dependsOn: ["extract", "rates"] }), task: "echo" },
    ]);
    await s.advance("2h");
    await expect.poll(async () => (await historyOf(s)).map((run) => run.job), patiently).toEqual(["extract"]);
    await s.runs.retry((await historyOf(s))[0]!);
    await s.settle();
    expect(calls.map((call) => call.job!).sort()).toEqual(["extract", "extract", "invoice", "rates"]);
    expect(await historyOf(s, "load")).toMatchObject([{ result: { extract: "extract", rates: "rates" } }]);
  });

  it("follows a backfill only for the instants that it has not had, after all history has gone", async () => {
    const { s, calls } = await startKit(store, { retention: { maxAge: "1h", failureMaxAge: "1h" } });
    await s.jobs.put([job("up", { cron: "* * * * *", endAt: at(180) }), job("down", { dependsOn: ["up"] })]);
    await s.advance("2h");
    await expect.poll(() => historyOf(s), patiently).toEqual([]);
    await s.backfills.start("up", { from: at(-120), to: at(180), force: true });
    await s.advance("1m");
    const instants = (name: string) => calls.filter((call) => call.job === name).map((call) => call.scheduled);
    expect(instants("up")).toHaveLength(9);
    expect(instants("down")).toEqual([60, 120, 180, -120, -60, 0]);
  });

  it("does not fire again after it is edited, renamed, or deleted and put again", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put([job("a", { at: at(60) }), job("b", { at: at(60) }), job("down", { dependsOn: ["a"] })]);
    await s.advance("2m");
    const again = async (trigger: TriggerInput) => {
      await s.jobs.put(job("down", trigger));
      await s.runs.retry((await historyOf(s, "a"))[0]!);
      await s.settle();
    };
    await again({ name: "renamed", dependsOn: [{ group: "default", name: "a" }], on: "success" });
    await again({ dependsOn: ["a"], on: "any" });
    await s.jobs.delete("down");
    await again({ dependsOn: ["a"], on: "any" });
    expect(calls.filter((call) => call.job === "a")).toHaveLength(4);
    expect(await storyOf(s, "down")).toEqual(["60 succeeded"]);
  });

  it("is not fired by a job that it has stopped depending on", async () => {
    const { s } = await startKit(store);
    const once = { at: at(1) };
    await s.jobs.put([job("slow", once, { takes: "5s" }), job("quick", once), job("down", { dependsOn: ["slow"] })]);
    await s.advance("2s");
    await s.jobs.put(job("down", { dependsOn: ["quick"] }));
    await s.advance("10s");
    expect(await storyOf(s, "slow")).toEqual(["1 succeeded"]);
    expect(await storyOf(s, "down")).toEqual([]);
  });

  it("fails, with the cause, if a result is over the limit", async () => {
    const large = task("large", ({ attempt }) => (attempt === 1 ? "x".repeat(70_000) : "small"));
    const echo = task("echo", ({ upstream }) => upstream);
    const { s, calls } = await startKit(store, { tasks: [large, echo] });
    await s.jobs.put([
      { name: "large", triggers: [{ at: at(1) }] },
      { ...job("down", { dependsOn: ["large"] }), task: "echo" },
      job("alarm", { dependsOn: ["down"], on: "failure" }),
    ]);
    await s.advance("2s");
    expect(await historyOf(s, "down")).toMatchObject([
      { state: "failed", attempt: 0, error: { message: expect.stringContaining("result of large is over the limit") } },
    ]);
    expect(calls.map((call) => call.job)).toEqual(["alarm"]);

    const [[upstream], [dependent]] = [await historyOf(s, "large"), await historyOf(s, "down")];
    await expect(s.runs.retry(dependent!.id)).rejects.toMatchObject({ code: "conflict" });
    await s.runs.retry(upstream!.id);
    await s.advance("1s");
    await s.runs.retry(dependent!.id);
    await s.advance("1s");
    expect(await historyOf(s, "down")).toMatchObject([{ state: "succeeded", result: { large: "small" } }]);
  });

  it("is refused if its jobs share no instant", async () => {
    const { s } = await startKit(store);
    const berlin = (cron: string) => ({ cron, timeZone: "Europe/Berlin" });
    await s.jobs.put([
      job("two", berlin("0 2 * * *")),
      job("three", berlin("0 3 * * *")),
      job("yearly", berlin("0 3 29 2 *")),
      job("every", { every: "1h" }),
      job("delay", { delay: "1h" }),
      job("manual"),
      ...["two", "delay", "manual"].map((name) => job(`after-${name}`, { dependsOn: [name] })),
    ]);
    await s.advance("1s");
    await s.jobs.put(job("every-later", { every: "1h" }));
    const put = (dependsOn: string, on?: "any" | "failure") =>
      s.jobs.put(job("down", { dependsOn: dependsOn.split(" "), on }));
    await expect(put("two three")).rejects.toThrow(
      /dependsOn: down would never fire, since two and three would have no instant in common.*depend on the earlier one/,
    );
    for (const names of ["every every-later", "after-two three", "delay every", "manual two"])
      await expect(put(names, "any"), names).rejects.toMatchObject({ code: "invalid" });
    for (const names of ["three yearly", "two every", "delay after-delay", "manual after-manual"]) await put(names);
    await put("two three", "failure");
  });

  it("refuses an edit of a job or a calendar that would part its jobs, but not one that stops a job", async () => {
    const { s } = await startKit(store);
    const daily = (name: string, hour: number) => job(name, { cron: `0 ${hour} * * *`, exclude: ["closed"] });
    await s.calendars.put("closed", { weekly: ["SUN"] });
    await s.jobs.put([
      daily("a", 2),
      job("b", { cron: "0 2 * * MON" }),
      job("after-a", { dependsOn: ["a"] }),
      job("down", { dependsOn: ["after-a", "b"] }),
    ]);
    await expect(s.jobs.put(daily("a", 3))).rejects.toThrow(/down would never fire/);
    await expect(s.calendars.put("closed", { weekly: ["MON"] })).rejects.toThrow(/down would never fire/);
    await s.jobs.put([daily("a", 3), daily("b", 3)]);
    await s.jobs.put(job("a"));
    // It cannot fire now, and that is no reason to refuse other edits.
    await s.jobs.put([{ ...job("down", { dependsOn: ["b", "after-a"] }), description: "idle" }, daily("b", 4)]);
    expect((await s.jobs.get("down"))!.description).toBe("idle");

    const broken = async () => (await s.jobs.explain("down")).answers.filter(({ code }) => code === "broken");
    expect(await broken()).toEqual([]);
    await s.jobs.put(daily("a", 5));
    expect(await broken()).toMatchObject([
      { error: expect.stringMatching(/^b and after-a have no instant in common/) },
    ]);
    await s.jobs.put(daily("a", 4));
    expect(await broken()).toEqual([]);
  });
});
