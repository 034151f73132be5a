import { expect, it, onTestFinished, vi } from "vitest";
import { task } from "../../src/index.js";
import { launch } from "../../src/node/start.js";
import { createLogger } from "../../src/runtime/logger.js";
import { scriptedExecutor } from "../scheduler/scripted-executor.js";
import { Cluster } from "../cluster/kit.js";
import { describeEachStore, freshUrl } from "../support/stores.js";

describeEachStore("an executor's questions", (store) => {
  it("do no harm when they are repeated, malformed or from an attempt that has been replaced", async () => {
    const logger = createLogger({ level: "silent" });
    const { scheduler: s, node } = await launch({ store: await store.freshUrl(), logger });
    onTestFinished(() => s.stop());
    const { dispatches, ask, report } = scriptedExecutor(node);
    const { id } = await s.runs.schedule("remote", { recover: true });
    const first = await vi.waitUntil(() => dispatches[0], { timeout: 20_000 });
    const value = { op: "run", step: 0, name: "value", ranFor: 0, value: 1 };
    const call = { op: "call", step: 1, name: "call", task: "absent", total: 3, from: 0, runs: [{}, {}] };

    expect(await ask(first, { op: "list" })).toEqual({ steps: [] });
    await Promise.all([value, call, call].map((question) => ask(first, question)));
    await ask(first, { ...value, value: 2 });
    expect((await ask(first, { ...call, from: 3, runs: [] })).error).toMatch(/do not follow on/);
    expect((await ask(first, { ...value, step: 1000 })).error).toMatch(/^step: /);
    expect((await ask(first, { ...call, from: 2, runs: [{ in: "soon" }] })).error).toMatch(/^runs\[2\]\.in: /);

    report(first, { outcome: "lost" });
    const second = await vi.waitUntil(() => dispatches[1], { timeout: 20_000 });
    const last = { ...call, from: 2, runs: [{}] };
    for (const question of [last, { ...value, step: 2 }, { op: "state", state: 1 }, { op: "list" }])
      expect(await ask(first, question)).toEqual({ superseded: true });
    expect((await ask(second, { op: "list" })).steps).toMatchObject([{ value: 1 }, { total: 3, made: 2 }]);
    expect(await ask(second, last)).toEqual({ finished: false });
    const indexes = (await s.runs.list({ task: "absent" })).items.map((run) => run.parent!.index);
    expect(indexes.sort((a, b) => a - b)).toEqual([0, 1, 2]);

    report(second, { outcome: "postponed", waitFor: ["call"] });
    await expect.poll(async () => (await s.runs.get(id))!.postponed).toEqual({ times: 1, steps: ["call"] });
  });
});

describeEachStore("a run's list of steps", (store) => {
  it("has the results or the failure of those that have finished, unless they are large", async () => {
    const logger = createLogger({ level: "silent" });
    const child = task<number>("child", ({ data }) => (data < 0 ? Promise.reject(new Error("no")) : "x".repeat(data)));
    const { scheduler: s, node } = await launch({ store: await store.freshUrl(), logger, tasks: [child] });
    onTestFinished(() => s.stop());
    const { dispatches, ask } = scriptedExecutor(node);
    const { id } = await s.runs.schedule("remote");
    const parent = await vi.waitUntil(() => dispatches[0], { timeout: 20_000 });
    await ask(parent, { op: "list" });
    const calls = [[2, 0, 1], Array(20).fill(60_000), [1, -1], [3]];
    for (const [step, sizes] of calls.entries()) {
      const runs = sizes.map((data) => ({ data }));
      await ask(parent, { op: "call", step, name: `call ${step}`, task: "child", total: runs.length, from: 0, runs });
    }
    await ask(parent, { op: "call", step: 4, name: "open", task: "absent", total: 1, from: 0, runs: [{}] });
    await expect.poll(async () => (await s.runs.steps(id)).filter(({ finishedAt }) => finishedAt).length).toBe(4);

    const { steps } = await ask(parent, { op: "list" });
    expect(steps!.map(({ results }) => results?.map(({ value }) => value))).toEqual([
      ["xx", "", "x"],
      undefined,
      undefined,
      ["xxx"],
      undefined,
    ]);
    const { failure } = await ask(parent, { op: "results", step: 2, from: 0 });
    expect(failure).toMatchObject({ index: 1, ending: "failed", error: { message: "no" }, count: 1 });
    expect(steps!.map((step) => step.failure)).toEqual([undefined, undefined, failure, undefined, undefined]);
  });
});

describeEachStore("a lost run", (store) => {
  async function start() {
    const parent = task<{ catches?: boolean; count: number }>("parent", async ({ step, data }) => {
      const results = step.call("all", "remote", Array(data.count).fill({ recover: false }));
      if (!data.catches) return results;
      await results.catch(() => {});
      return step.sleep("rest", "1h");
    });
    const logger = createLogger({ level: "silent" });
    const { scheduler: s, node } = await launch({ store: await store.freshUrl(), logger, tasks: [parent] });
    onTestFinished(() => s.stop());
    const executor = scriptedExecutor(node, { window: 10 });
    const next = () => vi.waitUntil(() => executor.dispatches.shift(), { timeout: 20_000 });
    return { s, parent, next, ...executor };
  }

  it("gives its late result to a parent that still waits or has failed, but not to one that has gone on", async () => {
    const { s, parent, next, report } = await start();
    const begin = async (data: { catches?: boolean; count: number }) => {
      const { id } = await s.runs.schedule(parent, { data });
      const child = await next();
      report(child, { outcome: "lost" });
      const counts = async () => (await s.runs.steps(id))[0]!.children;
      await expect.poll(counts).toMatchObject({ ended: 1, failed: 1 });
      return { id, child, counts };
    };
    const [goneOn, failed, waiting] = [
      await begin({ count: 1, catches: true }),
      await begin({ count: 1 }),
      await begin({ count: 2 }),
    ];
    expect((await s.runs.wait(failed.id)).error!.message).toMatch(/was lost$/);
    report(goneOn.child, { result: "late" });
    await expect.poll(async () => (await s.runs.get(goneOn.child.id))!.state).toBe("succeeded");
    for (const { child, counts } of [failed, waiting]) {
      report(child, { result: "late" });
      await expect.poll(counts).toMatchObject({ ended: 1, failed: 0 });
    }
    report(await next(), { result: "late" });
    await s.runs.retry(failed.id);
    expect((await s.runs.wait(failed.id)).result).toEqual(["late"]);
    expect((await s.runs.wait(waiting.id)).result).toEqual(["late", "late"]);
    expect(await goneOn.counts()).toMatchObject({ failed: 1 });
  });

  it("has its children cancelled if it had been told to stop", async () => {
    const { s, next, ask, heard, report } = await start();
    const { id } = await s.runs.schedule("remote");
    const sent = await next();
    await ask(sent, { op: "list" });
    await ask(sent, { op: "call", step: 0, name: "call", task: "absent", total: 1, from: 0, runs: [{}] });
    await s.runs.cancel(id);
    await vi.waitUntil(() => heard.has("stop"), { timeout: 20_000 });
    report(sent, { outcome: "lost" });
    const [child] = (await s.runs.children(id, { step: "call" })).items;
    expect([(await s.runs.wait(id)).state, (await s.runs.wait(child!)).state]).toEqual(["lost", "cancelled"]);
  });
});

it("asks the next node what the last one left unanswered, and finishes on executors inside nodes", async () => {
  const c = new Cluster(expect);
  onTestFinished(() => c.stop());
  c.store = await freshUrl("sqlite");
  let proceed!: () => void;
  const gate = new Promise<void>((resolve) => (proceed = resolve));
  const done: number[] = [];
  const parent = task<number>("parent", async ({ step, data, saveState }) => {
    await step.run("first", () => (done.push(data), gate));
    await saveState("saved");
    return step.call("child", "work");
  });
  const old = await c.node();
  const host = await c.node({ listen: undefined, standby: true, tasks: [parent, c.work("host")] });
  const runs = await old.runs.schedule(
    parent,
    [1, 2, 3].map((data) => ({ data })),
  );
  await expect.poll(() => done.length).toBe(3);
  await old.stop();
  proceed();
  await c.node();
  const ended = await Promise.all(runs.map((run) => host.runs.wait(run)));
  expect(ended).toMatchObject(Array(3).fill({ state: "succeeded", attempt: 1, result: "host" }));
  expect([done.sort((a, b) => a - b), c.starts.length]).toEqual([[1, 2, 3], 3]);
});
