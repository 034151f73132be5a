import { expect, it, onTestFinished } from "vitest";
import { listJobs } from "../../src/cli/job-format.js";
import { type Api, startExecutor, task, type TaskOptions } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { readDeclarations } from "../../src/scheduler/executors/declarations.js";
import { historyOf, startKit } from "../scheduler/kit.js";
import { describeEachStore, type TestStore } from "../support/stores.js";

const secret = "a secret of a fair length";
const patiently = { timeout: 15_000 };
const nightly = (options: TaskOptions = {}) => task("nightly", options, () => {});
const [v1, v2] = [nightly({ cron: "0 1 * * *" }), nightly({ cron: "0 2 * * *" })];

/** The job's pool, schedule and source. */
async function stored(api: Api) {
  const job = await api.jobs.get("nightly");
  return job && [job.executor, job.triggers[0]?.cron, job.status.source];
}

async function startCluster(store: TestStore | string) {
  const { s, url } = await startKit(store, { listen: "127.0.0.1:0", secret });
  /** Resolves once the executor's declarations have been dealt with, which a job of its own shows. */
  const join = async (name: string, ...tasks: ReturnType<typeof nightly>[]) => {
    const errors: string[] = [];
    const logger = createLogger({ level: "silent" });
    logger.error = (_fields, message) => void errors.push(message);
    const marker = task(`marker-${Math.random()}`, { description: "marker" }, () => {});
    const executor = await startExecutor({ name, scheduler: s.url, secret, logger, tasks: [...tasks, marker] });
    onTestFinished(() => executor.stop());
    await expect.poll(() => s.jobs.get(marker.name), patiently).not.toBeNull();
    return { stop: () => executor.stop(), errors };
  };
  const becomes = (...expected: unknown[]) => expect.poll(() => stored(s), patiently).toEqual(expected);
  return { s, url, join, becomes };
}

describeEachStore("declared jobs", (store) => {
  it("follow a rolling deploy, a rollback and a schedule's removal, once the executors agree", async () => {
    const { s, join, becomes } = await startCluster(store);
    const old = await Promise.all([join("billing", v1), join("billing", v1)]);
    expect((await s.jobs.get("nightly"))!.status.version).toBe(1);
    const next = await join("billing", v2);
    await old[0].stop();
    await join("billing");
    expect(await stored(s)).toEqual(["billing", "0 1 * * *", "tasks:billing"]);
    await old[1].stop();
    await becomes("billing", "0 2 * * *", "tasks:billing");

    const back = await join("billing", v1);
    expect(await stored(s)).toEqual(["billing", "0 2 * * *", "tasks:billing"]);
    await next.stop();
    await becomes("billing", "0 1 * * *", "tasks:billing");

    await s.jobs.pause("nightly");
    const without = await join("billing", nightly());
    await back.stop();
    await becomes("billing", undefined, "tasks:billing");
    await without.stop();
    await join("billing", v1);
    expect(await s.jobs.get("nightly")).toMatchObject({ triggers: [{ cron: "0 1 * * *" }], status: { paused: true } });
  });

  it("give a second pool an error, and go to it only when the first has been gone a while", async () => {
    const { s, join, becomes } = await startCluster(store);
    const first = await join("billing", v1);
    const second = await join("invoices", v1);
    await expect
      .poll(() => second.errors)
      .toEqual([expect.stringContaining("nightly is declared by the pool billing")]);
    await first.stop();
    await join("invoices");
    const restarted = await join("billing", v1);
    await s.advance("1m");
    expect([await stored(s), restarted.errors]).toEqual([["billing", "0 1 * * *", "tasks:billing"], []]);

    await restarted.stop();
    await join("invoices");
    await s.advance("11s");
    await becomes("invoices", "0 1 * * *", "tasks:invoices");
  });

  it("are shown as orphaned, and left as they are, when the task has left every executor", async () => {
    const { s, join } = await startCluster(store);
    const orphaned = async () => (await s.jobs.list({ search: "nightly" })).items[0]!.status.orphaned;
    const old = await join("billing", v1);
    await join("billing");
    await expect.poll(orphaned, patiently).toBeUndefined();
    await old.stop();
    await expect.poll(orphaned, patiently).toBe(true);
    expect(await listJobs([(await s.jobs.get("nightly"))!])).toMatch(/nightly +billing +orphaned/);
    expect(await s.jobs.get("nightly")).toMatchObject({
      triggers: [{ cron: "0 1 * * *" }],
      status: { orphaned: true },
    });
  });

  it("tell the executor of one that is refused, and put it when it can be", async () => {
    const { s, join, becomes } = await startCluster(store);
    const { errors } = await join("billing", nightly({ cron: "0 1 * * *", exclude: ["closed"] }));
    await expect.poll(() => errors).toEqual([expect.stringContaining('there is no calendar "closed"')]);
    await s.calendars.put("closed", { weekly: ["SUN"] });
    await s.advance("1m");
    await becomes("billing", "0 1 * * *", "tasks:billing");
  });

  if (store.kind === "memory") return;

  it("wait after the scheduler's restart, when only some executors may have linked again", async () => {
    const before = await startCluster(store);
    await (await before.join("billing", v1)).stop();
    await before.s.stop();
    const { s } = await startKit(before.url, { listen: "127.0.0.1:0", secret, now: "2027-03-01T00:01:00Z" });
    const tasks = [v2, task("marker", { description: "marker" }, () => {})];
    const logger = createLogger({ level: "silent" });
    const executor = await startExecutor({ name: "billing", scheduler: s.url, secret, logger, tasks });
    onTestFinished(() => executor.stop());
    await expect.poll(() => s.jobs.get("marker"), patiently).not.toBeNull();
    expect((await stored(s))![1]).toBe("0 1 * * *");
    await s.advance("16s");
    await expect.poll(async () => (await stored(s))![1], patiently).toBe("0 2 * * *");
  });

  it("follow a rolling deploy of schedulers that have the tasks themselves", async () => {
    const url = await store.freshUrl();
    const start = async (version: typeof v1) => (await startKit(url, { tasks: [version] })).s;
    const old = await start(v1);
    const next = await start(v2);
    expect((await stored(next))![1]).toBe("0 1 * * *");
    await old.stop();
    await expect.poll(async () => (await stored(next))![1], patiently).toBe("0 2 * * *");
  });

  it("follow each start of a lone process, and keep an operator's edit or deletion", async () => {
    const url = await store.freshUrl();
    const start = async (version: typeof v1, pool = "a", then?: (api: Api) => Promise<unknown>) => {
      const { s } = await startKit(url, { tasks: [version], pool });
      await then?.(s);
      const job = await stored(s);
      await s.stop();
      return job;
    };
    await start(v1);
    expect(await start(v2)).toEqual(["a", "0 2 * * *", "tasks:a"]);
    expect(await start(v1, "b")).toEqual(["b", "0 1 * * *", "tasks:b"]);
    await start(v1, "b", (s) => s.jobs.delete("nightly"));
    expect(await start(v1, "c")).toBeNull();
    const revised = nightly({ cron: "0 1 * * *", revision: 2 });
    await start(revised, "c", (s) => s.triggers.put("nightly", "cron", { cron: "0 9 * * *" }, { force: true }));
    expect(await start(v2, "d")).toEqual(["d", "0 9 * * *", null]);
    expect(await start(nightly(), "d")).toEqual(["d", "0 9 * * *", null]);
  });

  it("let a jobs file take over one that is no longer declared", async () => {
    const url = await store.freshUrl();
    await (await startKit(url, { tasks: [v1] })).s.stop();
    const { s } = await startKit(url, { tasks: [nightly()] });
    await s.advance("1d");
    expect(await historyOf(s, "nightly")).toEqual([]);
    await s.jobs.apply({ source: "file", jobs: [{ name: "nightly", triggers: [{ cron: "0 3 * * *" }] }] });
    expect(await stored(s)).toEqual(["default", "0 3 * * *", "file"]);
  });
});

it("takes a declaration to be the same whichever defaults its executor fills in", () => {
  const hashOf = (job: object, policies?: []) =>
    readDeclarations({ pool: "a", jobs: [{ name: "nightly", ...job }], policies }, () => {}).valid[0]!.hash;
  const { job } = nightly({ cron: "0 1 * * *", timeout: "1m" });
  const from010 = { group: "default", executor: "a", route: "round-robin", recover: false, overlap: "wait", ...job };
  expect(job).toEqual({ name: "nightly", timeout: "1m", triggers: [{ cron: "0 1 * * *" }] });
  expect(hashOf(from010)).toBe(hashOf(job!, []));
  expect(hashOf({ ...job, recover: false }, [])).not.toBe(hashOf(job!, []));
});
