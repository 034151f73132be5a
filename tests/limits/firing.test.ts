import { expect, it } from "vitest";
import { type Limit, PostponeError, task } from "../../src/index.js";
import { at, historyOf, secondsOf, startKit, storyOf } from "../scheduler/kit.js";
import { describeEachStore, type TestStore } from "../support/stores.js";

/** A scheduler with the task `send`, which has these limits, and takes as long as its data says. */
async function start(store: TestStore | string, limits: Limit[], options = {}) {
  const starts: string[] = [];
  const send = task<any>("send", { limits }, async ({ data, attempt, signal }) => {
    starts.push(`${secondsOf(kit.s.now())} ${data.tenant ?? ""}${data.n ?? ""}`.trim());
    if (data.takes) await kit.s.sleep(data.takes, signal);
    if (data.postpones && starts.length === 1) throw new PostponeError(data.postpones);
    if (attempt <= data.fails) throw new Error("it failed");
  });
  const kit = await startKit(store, { tasks: [send], ...options });
  return { ...kit, send, starts };
}

const many = (count: number, data: object, more = {}) =>
  Array.from({ length: count }, (_, n) => ({ data: { ...data, n }, ...more }));

describeEachStore(
  "limits",
  (store) => {
    it("count each key apart, across a task's one-offs and jobs, and keep a key's order", async () => {
      const { s, send, starts } = await start(store, [{ concurrency: 2, by: "tenant" }]);
      await s.runs.schedule(send, many(5, { tenant: "a", takes: "10s" }));
      await s.runs.schedule("send", { data: { tenant: "b", takes: "10s" }, in: "1s" });
      await s.jobs.put({ name: "j", task: "send", data: { n: "j" }, triggers: [{ at: at(2), data: { tenant: "a" } }] });
      await s.advance("1m");
      expect(starts.slice(0, 3)).toEqual(["0 a0", "0 a1", "1 b"]);
      expect(starts.slice(3).sort()).toEqual(["10 a2", "10 a3", "10 aj", "20 a4"]);
      expect((await s.jobs.list()).items.map((job) => job.name)).toEqual(["j"]);
    });

    it("allow a rate in any stretch, with no burst after an outage or a restart", async () => {
      const first = await start(store, [{ rate: 2, per: "10s" }]);
      await first.s.runs.schedule("send", [{}, ...many(7, {}, { in: "9s" })]);
      await first.s.advance("15s");
      expect(first.starts).toEqual(["0", "9 0", "10 1"]);
      await first.s.stop();
      const { s, starts } = await start(first.url, [{ rate: 2, per: "10s" }], { now: at(15) });
      await s.advance("4s");
      await s.jumpTo(at(1000));
      await s.advance("1m");
      expect(starts).toEqual(["19 2", "1000 3", "1000 4", "1010 5", "1010 6"]);
    });

    it("are freed by a retry's wait, a postponement, a timeout and a cancel", async () => {
      const { s, starts } = await start(store, [{ concurrency: 1 }]);
      const [, , , stuck] = await s.runs.schedule("send", [
        { data: { n: "put off", postpones: "1h" } },
        { data: { n: "retried", fails: 1 }, retry: { maxAttempts: 2, backoff: "10h" } },
        { data: { n: "slow", takes: "1h" }, timeout: "5s" },
        { data: { n: "stuck", takes: "1h" } },
        { data: { n: "last" } },
      ]);
      await s.advance("8s");
      await s.runs.cancel(stuck!);
      await s.advance("1s");
      expect(starts).toEqual(["0 put off", "0 retried", "0 slow", "5 stuck", "8 last"]);
      expect((await s.limits.list()).items).toMatchObject([{ label: "task send", used: 0, waiting: 0 }]);
    });

    it("share a name, which an operator can override and reset", async () => {
      const limits = [{ name: "db", concurrency: 1 }];
      const { s, starts, calls } = await start(store, limits);
      await expect(s.limits.override("bd", { concurrency: 3 })).rejects.toThrow('names a limit "bd"');
      await expect(s.limits.override("db", { rate: 3 })).rejects.toThrow("is not a limit on rate");
      await s.limits.override("db", { concurrency: 0 });
      await s.runs.schedule("send", many(3, { takes: "10s" }));
      await s.runs.schedule("work", many(3, { takes: "10s" }, { limits }));
      await s.advance("5s");
      expect((await s.limits.list()).items).toEqual([
        { label: "db", name: "db", concurrency: 0, declared: { concurrency: 1 }, used: 0, waiting: 6, keys: [] },
      ]);
      await s.limits.override("db", { concurrency: 4 });
      await s.advance("1s");
      await s.limits.reset("db");
      await s.advance("1m");
      const times = [...starts.map((each) => parseInt(each)), ...calls.map((call) => call.at)];
      expect(times.sort((a, b) => a - b)).toEqual([5, 5, 5, 5, 15, 25]);
    });

    it("show why a run waits, and what will", async () => {
      const { s } = await start(store, [{ concurrency: 1, by: "tenant" }]);
      const [, second] = await s.runs.schedule("send", many(3, { tenant: "a", takes: "10s" }));
      await s.jobs.put({ name: "j", task: "send", data: { tenant: "a" }, triggers: [{ at: at(1) }] });
      await s.advance("2s");
      const limit = { label: "task send", concurrency: 1, by: "tenant" };
      expect((await s.runs.get(second!))!.heldBy).toEqual([{ ...limit, key: "a", used: 1 }]);
      expect((await s.limits.list()).items).toEqual([
        { ...limit, used: 1, waiting: 3, keys: [{ key: "a", used: 1, waiting: 3 }] },
      ]);
      const said = async () => (await s.jobs.explain("j", { at: at(1) })).answers.at(-1)!.text;
      expect(await said()).toContain(
        'is waiting for the limit "task send" (1 at once for each tenant), with 1 in use for "a"',
      );
      await s.advance("1m");
      expect(await said()).toBe('It waited for the limit "task send".');

      const limits = [{ rate: 2, per: "1m" }];
      await s.runs.schedule("work", many(10, {}, { limits, in: "1m" }));
      await s.jobs.put({
        name: "own",
        task: "work",
        limits,
        triggers: [{ every: "10s", repeat: 3, startAt: at(1000) }],
      });
      const forecast = await s.forecast.get({ period: "1h" });
      expect(forecast.limits.map((each) => [each.label, each.delayed, each.longestWait])).toEqual([
        ["task work", 8, 240_000],
        ["job own", 2, 40_000],
      ]);
      expect(forecast.pools[0]!.fires).toBe(14);
      expect(Math.max(...forecast.pools[0]!.buckets.map((each) => each.fires))).toBe(2);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);

it("lets a small key pass a large one's backlog, at a shared limit and at a full pool", async () => {
  const byTenant = { concurrency: 50, by: "tenant" };
  for (const [limits, concurrency] of [
    [[byTenant, { rate: 1, per: "1s" }], 100],
    [[byTenant], 1],
  ] as [Limit[], number][]) {
    const { s, starts } = await start("memory:", limits, { concurrency });
    await s.runs.schedule("send", many(200, { tenant: "big", takes: "1s" }));
    await s.runs.schedule("send", many(2, { tenant: "small", takes: "1s" }, { in: "2500ms" }));
    await s.advance("20s");
    expect(starts.filter((each) => each.includes("small"))).toHaveLength(2);
  }
});

it("shares a full pool evenly between work with limits and work without", async () => {
  const { s, starts, calls } = await start("memory:", [{ concurrency: 5 }], { concurrency: 1 });
  for (const name of ["send", "work"]) await s.runs.schedule(name, many(40, { takes: "1s" }, { in: "1s" }));
  await s.advance("40s");
  expect(starts.length + calls.length).toBe(40);
  expect(Math.min(starts.length, calls.length)).toBeGreaterThanOrEqual(16);
});

it("holds children to their task's limits, and frees their parent's place while it waits", async () => {
  const starts: number[] = [];
  const limits = [{ name: "one", concurrency: 1 }];
  const child = task("child", { limits }, () => kit.s.sleep("1s").then(() => starts.push(secondsOf(kit.s.now()) - 1)));
  const parent = task("parent", { limits }, ({ step }) => step.call("all", child, [{}, {}, {}]));
  const kit = await startKit("memory:", { tasks: [parent, child] });
  const { id } = await kit.s.runs.schedule(parent);
  await kit.s.advance("5s");
  expect(starts).toEqual([0, 1, 2]);
  expect(await kit.s.runs.get(id)).toMatchObject({ state: "succeeded", result: [1, 2, 3] });
});

it("makes no misfire of a wait, and holds the waiting fires in a pause", async () => {
  const { s, calls } = await startKit("memory:");
  const triggers = [{ every: "10s", startAt: at(0), repeat: 3, misfire: "skip" as const, misfireThreshold: "5s" }];
  await s.jobs.put({ name: "j", task: "work", overlap: "skip", limits: [{ rate: 1, per: "1h" }], triggers });
  await s.advance("90m");
  await s.jobs.pause("j");
  await s.advance("5h");
  expect(calls.map((call) => call.at)).toEqual([0, 3600]);
  await s.jobs.resume("j");
  await s.jobs.put({ name: "j", task: "work", limits: [{ rate: 5, per: "1h" }], triggers });
  await s.advance("1s");
  expect(await storyOf(s, "j")).toEqual(["0 succeeded", "10 succeeded", "20 succeeded", "30 succeeded"]);
});

it("gives a job's or a one-off's own limits the place of the task's", async () => {
  const { s, starts } = await start("memory:", [{ concurrency: 1 }]);
  await s.runs.schedule("send", { data: { n: "first", takes: "10s" } });
  await s.runs.schedule("send", [
    { in: "1s", data: { n: "held" } },
    { in: "2s", data: { n: "none" }, limits: [] },
    { in: "3s", data: { n: "two" }, limits: [{ concurrency: 2 }] },
  ]);
  await s.jobs.put({
    name: "j",
    task: "send",
    data: { n: "job" },
    limits: [{ concurrency: 1 }],
    triggers: [{ at: at(4) }],
  });
  await s.advance("1m");
  expect(starts).toEqual(["0 first", "2 none", "3 two", "4 job", "10 held"]);
});

it("counts each part of a broadcast, and takes a number and its text for one key", async () => {
  const { s, starts } = await start("memory:", [{ concurrency: 1, by: "customer.id" }]);
  const runs = [7, "7", undefined, null].map((id, n) => ({
    data: { customer: { id }, takes: "1s", n },
    in: `${n * 100}ms`,
  }));
  await s.runs.schedule("send", [{ ...runs[0]!, route: "broadcast" }, ...runs.slice(1)]);
  await s.advance("5s");
  expect(starts).toEqual(["0 0", "0.2 2", "1 1", "1.2 3"]);
  expect((await historyOf(s)).map((run) => run.state)).toEqual(Array(4).fill("succeeded"));
});

it("reads a key's path from `data` itself, unless the data has a field of that name", async () => {
  const { s, starts } = await start("memory:", [{ concurrency: 1, by: "data.tenant" }]);
  const given = [{ tenant: "a" }, { tenant: "b" }, { tenant: "c", data: { tenant: "a" } }];
  await s.runs.schedule(
    "send",
    given.map((data, n) => ({ data: { ...data, takes: "1s" }, in: `${n * 100}ms` })),
  );
  await s.advance("5s");
  expect(starts).toEqual(["0 a", "0.1 b", "1 c"]);
});

it.each([
  [[{}], "limits[0]: needs concurrency, or rate with per"],
  [[{ rate: 5 }], "limits[0].per: is required with rate"],
  [[{ concurrency: 5, per: "1s" }], "goes with rate"],
  [[{ concurrency: 1, rate: 1, per: "1s" }], "write them as two limits"],
  [[{ concurrency: 0 }], "limits[0].concurrency"],
  [[{ concurency: 1 }], 'unknown key "concurency"'],
  [[{ concurrency: 1 }, { concurrency: 2 }], "limits[1]: counts the same as limit 0"],
])("refuses the limits %j", (limits, message) => {
  expect(() => task("t", { limits: limits as Limit[] }, () => {})).toThrow(message);
});
