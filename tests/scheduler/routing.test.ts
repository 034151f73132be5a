import { describe, expect, it, onTestFinished } from "vitest";
import { type JobInput, startExecutor, task } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { historyOf, startKit } from "./kit.js";

const secret = "a secret of a fair length";

/** A scheduler on a manual clock, with real executors on real links. */
async function startPool() {
  const { s } = await startKit("memory:", { listen: "127.0.0.1:0", secret });
  const calls: { by: string; job?: string; part?: object; attempt: number }[] = [];
  const gate = deferred();
  const linked = (count: number) =>
    expect.poll(async () => (await s.executors.list()).filter((e) => e.pool === "pool").length).toBe(count);
  let count = 0;

  async function join(by: string, tasks = ["remote"], concurrency = 100) {
    const executor = await startExecutor({
      name: "pool",
      secret,
      concurrency,
      scheduler: s.url,
      drainTimeout: 0,
      logger: createLogger({ level: "silent" }),
      tasks: tasks.map((name) =>
        task<any>(name, async ({ job, part, attempt, data }) => {
          calls.push({ by, job: job?.name, part, attempt });
          if (data.holds) await gate.promise;
          if (data.failsOn === by && attempt === 1) throw new Error("not here");
        }),
      ),
    });
    onTestFinished(() => (gate.resolve(), executor.stop()));
    await linked(++count);
    return { leave: async () => (await executor.stop(), await linked(--count)) };
  }

  /** Fires the next second's instants, and gives who ran them. */
  async function tick(runs = 1) {
    const from = calls.length;
    await s.advance("1s");
    await expect.poll(() => calls.length).toBe(from + runs);
    return calls.slice(from);
  }
  const put = (...jobs: Partial<JobInput>[]) =>
    s.jobs.put(
      jobs.map((job, i) => ({
        name: `job${i}`,
        task: "remote",
        executor: "pool",
        triggers: [{ cron: "* * * * * ?" }],
        ...job,
      })),
    );
  return { s, calls, join, tick, put };
}

function deferred() {
  let resolve!: () => void;
  return { promise: new Promise<void>((done) => (resolve = done)), resolve };
}

const byJob = (calls: { by: string; job?: string }[]) => Object.fromEntries(calls.map((call) => [call.job, call.by]));

describe("routing", () => {
  it("round-robin alternates for each job, also when jobs fire together", async () => {
    const { join, tick, put } = await startPool();
    await join("a");
    await join("b");
    await put({}, {});
    const rounds = [byJob(await tick(2)), byJob(await tick(2)), byJob(await tick(2))];
    expect(new Set(Object.values(rounds[0]!)).size).toBe(2);
    expect([rounds[1], rounds[2]]).toEqual([{ job0: rounds[0]!.job1, job1: rounds[0]!.job0 }, rounds[0]]);
  });

  it("random uses every executor", async () => {
    const { join, tick, put } = await startPool();
    await join("a");
    await join("b");
    await put(...Array.from({ length: 60 }, () => ({ route: "random" as const })));
    expect(new Set((await tick(60)).map((call) => call.by))).toEqual(new Set(["a", "b"]));
  });

  it("consistent-hash keeps each job on one executor, and moves only a leaver's jobs", async () => {
    const { join, tick, put } = await startPool();
    await join("a");
    await join("b");
    const c = await join("c");
    await put(...Array.from({ length: 90 }, () => ({ route: "consistent-hash" as const })));
    const before = byJob(await tick(90));
    expect(new Set(Object.values(before)).size).toBe(3);
    expect(byJob(await tick(90))).toEqual(before);
    await c.leave();
    expect(byJob(await tick(90))).toMatchObject(
      Object.fromEntries(Object.entries(before).filter(([, by]) => by !== "c")),
    );
  });

  it("first stays with the oldest executor, and fails over", async () => {
    const { join, tick, put } = await startPool();
    const a = await join("a");
    await join("b");
    await put({ route: "first" });
    const seen = [...(await tick()), ...(await tick())];
    await a.leave();
    await join("c");
    expect([...seen, ...(await tick())].map((call) => call.by)).toEqual(["a", "a", "b"]);
  });

  it("least-busy weighs load against concurrency", async () => {
    const { join, tick, put, calls } = await startPool();
    await join("small", ["remote"], 10);
    await join("large", ["remote"], 30);
    await put({ route: "least-busy", overlap: "allow", data: { holds: true } });
    for (let i = 0; i < 8; i++) await tick();
    expect(calls.filter((call) => call.by === "small")).toHaveLength(2);
  });

  it("broadcast gives each executor a part, and retries a failed part alone", async () => {
    const { s, join, tick, put, calls } = await startPool();
    for (const by of ["a", "b", "c"]) await join(by);
    const retry = { maxAttempts: 2, backoff: "0s" };
    await put({ route: "broadcast", retry, data: { failsOn: "b" }, triggers: [{ cron: "1 0 * * * ?" }] });
    await tick(4);
    expect(calls.map(({ by, part, attempt }) => `${by} ${Object.values(part!).join("/")} #${attempt}`).sort()).toEqual([
      "a 0/3 #1",
      "b 1/3 #1",
      "b 1/3 #2",
      "c 2/3 #1",
    ]);
    await expect
      .poll(async () => (await historyOf(s, "job0")).map((run) => [run.part!.index, run.state, run.attempt]))
      .toEqual([
        [0, "succeeded", 1],
        [1, "succeeded", 2],
        [2, "succeeded", 1],
      ]);
  });

  it("chooses only executors that have the task", async () => {
    const { join, tick, put } = await startPool();
    await join("old");
    await join("new", ["remote", "added"]);
    await put({ task: "added" }, { task: "added", route: "first" }, { task: "added", route: "broadcast" });
    expect([...(await tick(3)), ...(await tick(3))].map((call) => call.by)).toEqual(Array(6).fill("new"));
  });
});
