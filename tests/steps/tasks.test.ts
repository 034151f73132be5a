import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { loadTasksFile } from "../../dist/executor/tasks-file.js";
import * as built from "../../dist/index.js";
import { ChildError, LIMITS, type Middleware, type Step, task } from "../../src/index.js";
import { runTask } from "../../src/testing/index.js";
import { at, secondsOf, storyOf } from "../scheduler/kit.js";
import { tempDir } from "../support/process.js";
import { childrenOf, startParent } from "./kit.js";

it("lets more parents wait than the pool has slots, and shows the wait to middleware but to no catch", async () => {
  const seen: string[] = [];
  const swallow: Middleware = (_run, next) => next().catch((error: Error) => void seen.push(error.name));
  const { s } = await startParent(
    "memory:",
    ({ step, data }) => step.call("child", "work", { data: { returns: data } }).catch(() => "caught"),
    { concurrency: 2, middleware: [swallow] },
  );
  const parents = await s.runs.schedule(
    "parent",
    [1, 2, 3, 4, 5].map((data) => ({ data })),
  );
  await s.settle();
  expect(await Promise.all(parents.map(async (run) => (await s.runs.wait(run)).result))).toEqual([1, 2, 3, 4, 5]);
  expect(seen).toEqual(Array(5).fill("PostponeError"));
});

it("holds its job's place while it waits, and times out only while it runs", async () => {
  const { s } = await startParent("memory:", async ({ step }) => {
    await step.call("child", "work", { data: { takes: "10s" } });
    await step.sleep("rest", "15s");
  });
  await s.jobs.put({ name: "parent", overlap: "skip", timeout: "1s", triggers: [{ every: "10s", repeat: 3 }] });
  await s.advance("31s");
  expect(await storyOf(s, "parent")).toEqual(["0 succeeded", "10 skipped", "20 skipped", "30 pending"]);
  expect((await s.jobs.explain("parent", { at: at(30) })).answers).toMatchObject([
    { code: "awaiting-steps", steps: ["child"], until: null },
  ]);
});

it("holds children to their limits, and leaves them the place of a parent that waits", async () => {
  const shared = { name: "one", concurrency: 1 };
  const starts: string[] = [];
  const limited = task<{ tenant: string }>(
    "limited",
    { limits: [{ concurrency: 2, by: "tenant" }] },
    async ({ data }) => {
      starts.push(`${secondsOf(s.now())} ${data.tenant}`);
      await s.sleep("1s");
    },
  );
  const { s, begin, calls } = await startParent(
    "memory:",
    async ({ step }) => {
      const tenants = ["a", "a", "a", "a", "a", "b"];
      await step.call(
        "by tenant",
        "limited",
        tenants.map((tenant) => ({ data: { tenant } })),
      );
      await step.call("shared", "work", Array(2).fill({ limits: [shared], data: { takes: "1s" } }));
    },
    { tasks: [limited] },
  );
  const { read } = await begin({ limits: [shared] });
  await s.advance("10s");
  expect(starts.sort()).toEqual(["0 a", "0 a", "0 b", "1 a", "1 a", "2 a"]);
  expect([calls.map((call) => call.at), secondsOf((await read()).finishedAt)]).toEqual([[3, 4], 5]);
});

it("cancels children however their waiting parent is cancelled, and ends the wait for a cancelled child", async () => {
  const { s, begin } = await startParent("memory:", ({ step }) => step.call("far", "work", { in: "1d" }));
  const states = async (task: string) => (await s.runs.list({ task })).items.map((run) => run.finishedAt && run.state);
  await begin();
  await s.runs.cancelMany({ filter: { task: "parent" } });
  await s.jobs.put({ name: "parent", overlap: "replace", triggers: [{ every: "10s", repeat: 1 }] });
  await s.advance("11s");
  await s.jobs.delete("parent");
  await s.settle();
  expect([await states("parent"), await states("work")]).toEqual(Array(2).fill(Array(3).fill("cancelled")));
  const { read } = await begin();
  await s.runs.cancelMany({ filter: { task: "work" } });
  await s.settle();
  expect((await read()).error!.message).toMatch(/was cancelled$/);
});

it("goes on with each branch as its wait ends, and gives a race the same winner in every call", async () => {
  const winners = new Set<unknown>();
  const { s, begin } = await startParent("memory:", async ({ step }) => {
    const timeAfter = (name: string, wait: Promise<unknown>) => wait.then(() => step.run(name, () => s.now()));
    const times = await Promise.all([
      timeAfter("a", step.sleep("long", "20s")),
      timeAfter("b", step.call("short", "work", { data: { takes: "5s" } })),
    ]);
    const child = step.call("quick", "work", { data: { takes: "1s", returns: "child" } });
    winners.add(await Promise.race([step.sleep("patience", "3s"), child]));
    await step.sleep("after both", "1m");
    return times.map(secondsOf);
  });
  const { read } = await begin();
  await s.advance("2m");
  expect([(await read()).result, secondsOf((await read()).finishedAt), [...winners]]).toEqual([[20, 5], 81, ["child"]]);
});

it("stores the steps that are at work before a failed attempt ends, and lets a step that threw be tried again", async () => {
  let [slow, flaky] = [0, 0];
  const { s, begin } = await startParent("memory:", async ({ step }) => {
    const tryFlaky = () => step.run("flaky", () => (++flaky < 4 ? Promise.reject(new Error("not yet")) : flaky));
    return Promise.all([step.run("slow", () => s.sleep("5s").then(() => ++slow)), tryFlaky().catch(tryFlaky)]);
  });
  const { read } = await begin({ retry: { maxAttempts: 2 } });
  await s.advance("10s");
  expect(await read()).toMatchObject({ state: "succeeded", attempt: 2, result: [1, 4] });
});

it("does not sleep for a time that has passed", async () => {
  const { begin } = await startParent("memory:", ({ step }) => step.sleep("until", -5));
  expect((await (await begin()).read()).state).toBe("succeeded");
});

it("fails the run for a misuse, whatever the task catches", async () => {
  const typed = task("typed", { schema: z.object({ n: z.int() }) }, () => {});
  const large = "x".repeat(LIMITS.stepValue - 2);
  const many = (count: number, each: (name: string) => unknown) =>
    Promise.all(Array.from({ length: count }, (_, i) => each(`s${i}`)));
  const cases: [RegExp, (step: Step) => Promise<unknown>][] = [
    [/"a" is used twice/, (step) => step.run("a", () => 1).then(() => step.sleep("a", "1s"))],
    [/"b" is inside another step/, (step) => step.run("a", () => Promise.resolve().then(() => step.sleep("b", "1s")))],
    [/"a" gave a value .* a Map is not JSON/, (step) => step.run("a", () => new Map())],
    [/"a" gave a value .* the limit is 1048576/, (step) => step.run("a", () => `${large}x`)],
    [/over the limit of 16777216 bytes/, (step) => many(17, (name) => step.run(name, () => large))],
    [/"s1000" is over the limit of 1000 steps/, (step) => many(1001, (name) => step.run(name, () => 1))],
    [/250001 runs; the limit is 250000/, (step) => step.call("a", "work", Array(LIMITS.children + 1).fill({}))],
    [/"a" is invalid: "1 hour" is not a duration/, (step) => step.sleep("a", "1 hour")],
    [/"1h" needs a duration after its name/, (step) => step.sleep("1h", undefined as never)],
    [/"a" needs a duration after its name/, (step) => step.sleep("a", new Date() as never)],
    [/with no name needs one as its first argument, as in step.call/, (step) => step.call(typed as never, "work")],
    [/runs\[1\]\.data\.n: /, (step) => step.call("a", typed, [{ data: { n: 1 } }, { data: { n: 0.5 } }])],
    [/runs\[0\]\.key: a child is made once/, (step) => step.call("a", "work", { key: "k" } as never)],
    [/runs\[0\]\.group: /, (step) => step.schedule("a", "work", { group: "other" } as never)],
    [/was refused: the key "held" is held/, (step) => step.schedule("a", "work", { key: "held" })],
  ];
  const { s, begin, calls } = await startParent("memory:", ({ step, data }) => cases[data]![1](step).catch(() => {}));
  await s.runs.schedule("other", { key: "held" });
  for (const [i, [message]] of cases.entries()) {
    const { read } = await begin({ data: i, retry: { maxAttempts: 2 } });
    expect(await read()).toMatchObject({ state: "failed", error: { message: expect.stringMatching(message) } });
  }
  expect([calls, (await s.runs.list({ task: "typed" })).items]).toEqual([[], []]);
});

it("sends children and reads their results in pages, and cancels them in pages", async () => {
  const padding = "x".repeat(600);
  const { s, begin } = await startParent("memory:", async ({ step, data }) => {
    const runs = Array.from({ length: 2100 }, (_, i) => ({ ...data, data: { returns: `${i} ${padding}` } }));
    const results = await step.call("all", "work", runs);
    return results.length === runs.length && results.every((each, i) => each === runs[i]!.data.returns);
  });
  expect((await (await begin()).read()).result).toBe(true);
  const { id } = await begin({ data: { in: "1d" } });
  await s.runs.cancel(id);
  await s.settle();
  expect((await s.runs.steps(id))[0]!.children).toEqual({ task: "work", total: 2100, ended: 2100, failed: 2100 });
});

it("throws for a child's result that was cut", async () => {
  const { s, begin } = await startParent("memory:", ({ step }) =>
    step
      .call("big", "work", [{}, { data: { returns: "x".repeat(LIMITS.result) } }])
      .catch((error) => error instanceof ChildError && [error.runId, error.index, error.count]),
  );
  const { id, read } = await begin();
  expect((await read()).result).toEqual([(await childrenOf(s, id, "big"))[1]!.id, 1, 1]);
});

it("stores an awaited state at once, and gives a one-off's state to its next attempt", async () => {
  const states: unknown[] = [];
  const { s, begin } = await startParent("memory:", async ({ state, saveState, attempt, job }) => {
    states.push(state);
    if (attempt === 1) await saveState("awaited");
    if (job && attempt === 1) await s.sleep("1h");
    if (attempt === 2) saveState("with the result");
    throw new Error("again");
  });
  await begin({ retry: { maxAttempts: 3 } });
  await s.advance("10s");
  expect(states).toEqual([undefined, "awaited", "with the result"]);
  await s.jobs.put({ name: "parent", triggers: [{ every: "1d" }] });
  await s.settle();
  expect((await s.jobs.get("parent"))!.status).toMatchObject({ state: "awaited" });
});

it("works in an isolated task", async () => {
  const file = join(tempDir(), "tasks.ts");
  writeFileSync(
    file,
    `import { task } from "carillon";
    export const child = task("child", ({ data }) => data);
    export const parent = task("parent", { isolate: true }, async ({ step, state, saveState }) => {
      const pid = await step.run("pid", () => process.pid);
      if (!state) await saveState("saved");
      return [await step.call("child", child, { data: 7 }).catch(() => {}), state, pid === process.pid];
    });`,
  );
  const s = await built.startScheduler({ store: "memory:", ...(await loadTasksFile(file)) });
  onTestFinished(() => s.stop());
  const run = await s.runs.wait(await s.runs.schedule("parent"));
  expect(run).toMatchObject({ state: "succeeded", attempt: 1, result: [7, "saved", false] });
});

it("runs under runTask, with children on the spot and no sleep", async () => {
  const double = task<number, number>("double", ({ data }) => (data < 0 ? Promise.reject(new Error("no")) : 2 * data));

  const parent = task<number[]>("parent", async ({ step, data, saveState }) => {
    const results = await step.call("all", double, await step.run("list", () => data.map((n) => ({ data: n }))));
    await step.sleep("rest", "1d");
    await saveState(1);
    await step.schedule("mail", "send", { data: results, in: "1h" });
  });
  expect(await runTask(parent, { data: [1, 2], tasks: [double] })).toMatchObject({
    outcome: "succeeded",
    state: 1,
    scheduled: [{ task: "send", data: [2, 4], in: "1h" }],
  });
  expect((await runTask(parent, { data: [1, -1], tasks: [double] })).error!.message).toMatch(/index 1\) failed: no$/);
  expect((await runTask(parent, { data: [1] })).error!.message).toMatch(/"double" is not among/);
});
