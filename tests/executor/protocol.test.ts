import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { Capacity } from "../../src/executor/credit.js";
import type { TaskRun } from "../../src/executor/run.js";
import { task } from "../../src/executor/task.js";
import { range, setUp } from "./scripted-node.js";

/** A task that runs until the test ends it, with a clock that moves only when told. */
async function held(concurrency = 100) {
  const runs: (TaskRun & { end(value?: unknown): void })[] = [];
  const timers = new Set<{ at: number; callback(): void }>();
  let now = 0;
  const clock = {
    now: () => now,
    after(milliseconds: number, callback: () => void) {
      const timer = { at: now + milliseconds, callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
  };
  const advance = (milliseconds: number, fire = true) => {
    now += milliseconds;
    for (const timer of timers) if (fire && timer.at <= now && timers.delete(timer)) timer.callback();
  };
  const tasks = [
    task("hold", (run) => new Promise((end) => runs.push(Object.assign(run, { end })))),
    task("quick", () => 1),
  ];
  const started = (count: number) => expect.poll(() => runs.length, { interval: 2 }).toBe(count);
  return { ...(await setUp({ tasks, clock, concurrency })), runs, advance, started, timers };
}

test("introduces itself with its tasks and their jobs, then grants credit", async () => {
  const nightly = task("nightly", { cron: "0 2 * * *", overlap: "skip", revision: 2 }, () => {});
  const { node, executor } = await setUp({ tasks: { nightly, plain: task("plain", () => {}), other: 1 } });
  const job = { name: "nightly", executor: "pool", overlap: "skip", revision: 2, triggers: [{ cron: "0 2 * * *" }] };
  expect(node.heard.slice(0, 2)).toMatchObject([
    { type: "executor", id: executor.id, pool: "pool", tasks: ["nightly", "plain"], concurrency: 100, jobs: [job] },
    { type: "credit", window: 100, others: 0 },
  ]);
});

describe("epochs", () => {
  test("a lower claim, or an equal one from another node, is refused; another store counts afresh", async () => {
    const { node, link } = await held();
    await node.claim([1, 5], [2, 5]);
    expect((await link("rival").claim([0, 2], [1, 5], [2, 4])).refused).toEqual([
      [1, 5],
      [2, 5],
    ]);
    expect((await node.claim([1, 5])).refused).toEqual([]);
    expect((await link("new", "another store").claim([1, 1])).refused).toEqual([]);
  });

  test("only the claimant's runs and stops count, and only at its epoch", async () => {
    const { node, link, executor, runs, started } = await held();
    const owner = link("owner");
    await owner.claim([0, 2]);
    node.run("hold", 1);
    node.run("hold", 2, { epoch: 2 });
    owner.run("hold", 3, { epoch: 3 });
    owner.run("hold", 4, { epoch: 2, shard: 9 });
    owner.run("hold", 5, { epoch: 2 });
    await started(1);
    node.send({ type: "stop", shard: 0, fence: 5, reason: "cancelled" });
    await node.claim();
    expect(runs.map(({ fence, signal }) => [fence, signal.aborted])).toEqual([[5, false]]);
    expect(executor.load()).toEqual({ running: 1, queued: 0, unacknowledged: 0 });
  });
});

describe("remembering", () => {
  test("a plain success is four numbers, until a claim calls for it in full", async () => {
    const { node, runs, advance, started } = await held();
    node.run("hold", [1, 2, 3]);
    await started(3);
    advance(7);
    runs[0].end();
    await node.result(1);
    runs[1].end("a value");
    await node.result(2);
    await node.claim([0, 2]);
    runs[2].end();
    await node.result(3);
    const reports = node.verbatim.flatMap((each) =>
      each.type === "successes" ? [each.work] : each.type === "results" ? each.results.map(({ id }) => id) : [],
    );
    expect(reports).toEqual([[0, 1, 7, 0], "r2", "r1", "r2", "r3"]);
  });

  test("a repeat never runs again, and a result is kept until acknowledged", async () => {
    const { node, executor, runs, started } = await held();
    node.run("hold", [1, 1]);
    await started(1);
    node.send({ type: "ack", work: [0, 1] });
    node.run("hold", 1);
    await node.claim();
    runs[0].end("done");
    await node.result(1);
    node.run("hold", 1);
    await expect.poll(() => node.results.map(({ result }) => result)).toEqual(["done", "done"]);
    expect([runs.length, executor.load().unacknowledged]).toEqual([1, 1]);
    node.send({ type: "ack", work: [0, 1, 0, 1] });
    await expect.poll(() => executor.load().unacknowledged).toBe(0);
  });

  test("a new owner hears results, then what is held, then updates; a closed link's queue is returned", async () => {
    const { node, link, runs, started, advance } = await held(2);
    node.run("hold", [1, 2, 3]);
    await started(2);
    node.channel.close("crash");
    await expect.poll(() => node.closed).toBeDefined();
    advance(10);
    runs[1].log("halfway");
    runs[0].end();
    await new Promise(setImmediate);
    advance(700);
    const heir = link("heir");
    expect((await heir.claim([0, 2])).holding).toEqual([[0, 2, "r2"]]);
    expect(heir.heard.filter(({ type }) => type !== "credit").slice(1, 4)).toMatchObject([
      {
        results: [
          { fence: 1, outcome: "succeeded", ranFor: 10, endedAgo: 700 },
          { fence: 3, outcome: "returned" },
        ],
      },
      { type: "claimed" },
      { updates: [{ fence: 2, ranFor: 710, log: [[10, "info", "halfway"]] }] },
    ]);
    runs[1].end();
    expect((await heir.result(2)).outcome).toBe("succeeded");
  });

  test("a log's lines are sent once, and again only to a new owner if nobody has stored them", async () => {
    const { node, link, runs, started } = await held();
    node.send({ type: "node", id: "node", store: "store", logs: { lines: 100, bytes: 100_000 } });
    await node.claim([0, 1]);
    node.run("hold", 1);
    await started(1);
    const lastOf = ({ updates }: typeof node) =>
      updates.map(({ logFrom, log }) => [logFrom, log?.map((line) => line[2])]).at(-1);
    runs[0].log("a");
    await expect.poll(() => lastOf(node)).toEqual([0, ["a"]]);
    runs[0].log("b");
    await expect.poll(() => lastOf(node)).toEqual([undefined, undefined]);
    node.send({ type: "logged", work: [0, 1, 1] });
    await expect.poll(() => lastOf(node)).toEqual([1, ["b"]]);
    const heir = link("heir");
    await heir.claim([0, 2]);
    await expect.poll(() => lastOf(heir)).toEqual([1, ["b"]]);
    runs[0].log("c");
    runs[0].end();
    expect(await heir.result(1)).toMatchObject({
      logFrom: 1,
      log: [
        [0, "info", "b"],
        [0, "info", "c"],
      ],
    });
  });

  test("queued work follows the claim, and stays when the former owner leaves", async () => {
    const { node, link, runs, started } = await held(1);
    node.run("hold", [1, 2]);
    await started(1);
    const heir = link("heir");
    expect((await heir.claim([0, 2])).holding).toHaveLength(2);
    node.channel.close("handed over");
    await heir.claim();
    runs[0].end();
    await started(2);
    await expect.poll(() => heir.outcomes).toEqual([[1, "succeeded"]]);
  });

  test("a node's new link closes its older one", async () => {
    const { node, link } = await held();
    expect((await link().claim([0, 1])).refused).toEqual([]);
    expect(node.closed).toBe("the node has a newer link");
  });

  test("large results go in bounded messages", async () => {
    const { node } = await setUp({ tasks: [task("large", () => "x".repeat(60_000))] });
    node.run("large", range(60));
    await node.result(60);
    await node.claim([0, 1]);
    expect(node.results).toHaveLength(120);
    expect(Math.max(...node.heard.map((message) => JSON.stringify(message).length))).toBeLessThan(700_000);
  });
});

test("a long attempt is updated once, and then only when it has news", async () => {
  const { node, runs, started } = await held();
  node.run("quick", 1);
  node.run("hold", 2);
  await started(1);
  await expect.poll(() => node.updates).toHaveLength(1);
  const credits = node.all("credit").length;
  await expect.poll(() => node.all("credit").length).toBeGreaterThan(credits);
  runs[0].progress(0.5, "half");
  await expect.poll(() => node.updates.at(-1)!.progress).toEqual({ fraction: 0.5, message: "half" });
  expect(node.updates.map(({ fence }) => fence)).toEqual([2, 2]);
});

test("one dispatch is on trial at a time, and its node hears when it has outlasted the trial", async () => {
  const { node, runs, started, advance } = await held();
  node.run("hold", [1, 2], { trial: 2000 });
  node.run("hold", 3);
  await started(2);
  expect([node.outcomes, runs.map(({ fence }) => fence)]).toEqual([[[2, "returned"]], [3, 1]]);
  advance(2000);
  await expect.poll(() => node.updates).toContainEqual({ id: "r1", shard: 0, fence: 1, ranFor: 2000 });
  node.run("hold", 4, { trial: 2000 });
  await started(3);
});

test("a missing task fails only its own run", async () => {
  const { node } = await held();
  node.run("quik", 1);
  node.run("quick", 2);
  expect((await node.result(1)).error!.message).toBe('This executor has no task named "quik"; did you mean "quick"?');
  expect((await node.result(2)).result).toBe(1);
});

describe("stopping", () => {
  test("a timeout aborts at the deadline, and is reported only when the task has ended", async () => {
    const { node, runs, started, advance } = await held();
    const timeout = 40 * 86_400_000;
    node.run("hold", 1, { timeout });
    await started(1);
    advance(timeout - 1);
    expect(runs[0].signal.aborted).toBe(false);
    advance(1);
    expect(runs[0].signal.reason.name).toBe("TimeoutError");
    expect((await node.claim([0, 1])).holding).toHaveLength(1);
    runs[0].saveState({ upTo: 7 });
    runs[0].end("late");
    expect(await node.result(1)).toMatchObject({ outcome: "timed-out", state: { upTo: 7 } });
  });

  test("a task that blocks past its deadline has timed out, and its quick neighbour has not", async () => {
    let now = 0;
    const clock = { now: () => now, after: () => () => {} };
    const { node } = await setUp({ clock, tasks: [task("quick", async () => {}), task("block", () => (now += 500))] });
    node.run("quick", 1, { timeout: 100 });
    node.run("block", 2, { timeout: 100 });
    await expect
      .poll(() => node.outcomes)
      .toEqual([
        [1, "succeeded"],
        [2, "timed-out"],
      ]);
  });

  test("a forced stop frees the slot of a task that does not end, and nothing more is reported of it", async () => {
    const { node, runs, started } = await held(1);
    node.run("hold", [1, 2]);
    await started(1);
    node.send({ type: "stop", shard: 0, fence: 1, reason: "cancelled", force: true });
    await started(2);
    expect(runs[0].signal.aborted).toBe(true);
    for (const run of runs) run.end();
    await node.result(2);
    expect(node.outcomes.join(" ")).toBe("1,cancelled 2,succeeded");
  });

  test("a stop ends a queued dispatch at once, and a running one when it ends", async () => {
    const { node, runs, started, timers } = await held(1);
    node.run("hold", [1, 2], { timeout: 1000 });
    await started(1);
    for (const fence of [1, 2]) node.send({ type: "stop", shard: 0, fence, reason: "cancelled" });
    await expect.poll(() => node.outcomes).toEqual([[2, "cancelled"]]);
    expect(runs[0].signal.aborted).toBe(true);
    runs[0].end();
    expect((await node.result(1)).outcome).toBe("cancelled");
    expect([runs.length, timers.size]).toEqual([1, 0]);
  });
});

test("runs nothing again for a link that its node had given up, and whose messages arrive late", async () => {
  const { node, link } = await held();
  node.acknowledging = true;
  node.run("quick", 1);
  await node.result(1);
  await node.claim([0, 1]);

  const late = link();
  late.send({ type: "claim", serial: 0, epochs: [[0, 1]] });
  late.run("quick", 1);
  await late.claim([1, 1]);
  late.run("quick", 2, { shard: 1 });
  await late.result(2);
  expect(late.outcomes).toEqual([[2, "succeeded"]]);
  expect(late.all("claimed")[0].refused).toEqual([[0, 1]]);
});

describe("credit", () => {
  test("doubles with each refill of quick work up to a cap, decays, and ignores slow work", () => {
    const capacity = new Capacity(100);
    const refill = (ranFor: number) => {
      for (let left = capacity.window(1, 0); left > 0; left--) capacity.finished(ranFor);
      return capacity.window(1, 0);
    };
    expect(refill(5000)).toBe(100);
    expect(range(8).map(() => refill(0))).toEqual([200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]);
    capacity.tick();
    capacity.tick();
    expect([capacity.window(2, 30), capacity.window(2, 90), capacity.window(500, 100)]).toEqual([70, 50, 1]);
  });

  test("goes past the cap only as far as may be in doubt", () => {
    const capacity = new Capacity(8000);
    for (let i = 0; i < 20_000; i++) capacity.finished(0);
    expect(capacity.window(1, 0)).toBe(16_000);
  });

  test("a larger window comes before the results that earned it", async () => {
    const { node } = await held(1);
    node.run("quick", 1);
    await node.result(1);
    expect(node.heard[node.heard.findIndex(({ type }) => type === "results") - 1]).toMatchObject({ window: 2 });
  });

  test("tells a node how many of its claims still stand", async () => {
    const { node, link } = await held();
    node.send({ type: "node", id: "node", store: "store", limits: true });
    await node.claim([1, 1], [2, 1]);
    await expect.poll(() => node.credit!.shards).toBe(3);
    await link("heir").claim([1, 2]);
    await expect.poll(() => node.credit!.shards).toBe(2);
  });

  test("work beyond a node's window is handed back after the smaller window, and the rest keeps its order", async () => {
    const { node, link, runs, started } = await held(4);
    const other = link("other");
    await other.claim([1, 1]);
    other.run("hold", [1, 2, 3, 4], { shard: 1 });
    await started(4);
    node.run("hold", [5, 6, 7, 8]);
    await expect
      .poll(() => node.outcomes)
      .toEqual([
        [7, "returned"],
        [8, "returned"],
      ]);
    const before = node.heard.slice(
      0,
      node.heard.findIndex(({ type }) => type === "results"),
    );
    expect(before.at(-1)).toEqual({ type: "credit", window: 2, others: 4 });
    for (const run of runs) run.end();
    await started(6);
    expect(runs.map(({ fence }) => fence)).toEqual(range(6));
  });
});

describe("draining", () => {
  test("returns what has not started, finishes the rest, and waits for acknowledgements over a new link", async () => {
    const { node, link, executor, runs, started, logger } = await held(1);
    node.run("hold", [1, 2]);
    await started(1);
    const drained = executor.drain(60_000);
    node.run("hold", 3);
    await expect
      .poll(() => node.outcomes)
      .toEqual([
        [2, "returned"],
        [3, "returned"],
      ]);
    expect(node.credit).toMatchObject({ draining: true, window: 0 });
    node.channel.close("crash");
    runs[0].end();
    const heir = link("heir");
    heir.acknowledging = true;
    await heir.claim([0, 2]);
    await drained;
    expect(heir.outcomes).toContainEqual([1, "succeeded"]);
    expect(heir.all("credit")[0].draining).toBe(true);
    await expect.poll(() => heir.closed).toBe("the executor has stopped");
    expect(logger.warnings).toEqual([]);
  });

  test("aborts what outlives the deadline, which is lost unless it still returns", async () => {
    const tasks = [
      task("deaf", () => new Promise(() => {})),
      task("polite", async ({ signal }) => (await once(signal, "abort"), signal.throwIfAborted())),
      task("prompt", async ({ signal }) => (await once(signal, "abort")).length),
    ];
    const { node, executor, logger } = await setUp({ tasks });
    node.acknowledging = true;
    tasks.forEach(({ name }, fence) => node.run(name, fence));
    await expect.poll(() => executor.load().running).toBe(3);
    await executor.drain(10);
    expect(Object.fromEntries(node.outcomes)).toEqual({ 0: "lost", 1: "lost", 2: "succeeded" });
    expect(logger.warnings).toHaveLength(3);
    expect(logger.warnings[0]).toMatch(/r0.*"deaf" outlived/);
  });
});
