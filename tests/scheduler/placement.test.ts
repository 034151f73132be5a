import { describe, expect, it, onTestFinished } from "vitest";
import { startExecutor, task } from "../../src/index.js";
import { hostOfExecutor, newExecutorId, toHostName } from "../../src/model/ids.js";
import { createLogger } from "../../src/runtime/logger.js";
import { pass, startAlerting } from "../alerts/kit.js";
import { describeEachStore } from "../support/stores.js";
import { historyOf } from "./kit.js";

const secret = "a secret of a fair length";
const PATIENT = { timeout: 30_000, interval: 10 };
const job = { name: "job", task: "remote", executor: "pool" };

async function startHosts(store = "memory:") {
  const { s, open } = await startAlerting(store, { listen: "127.0.0.1:0", secret });
  const calls: string[] = [];
  const isListed = async (id: string) => (await s.executors.list()).some((each) => each.id === id);

  async function join(hostname: string, labels?: string[]) {
    const remote = task<any>("remote", ({ data, attempt }) => {
      calls.push(hostname);
      if (data.failsOn === hostname) throw new Error(`attempt ${attempt} failed`);
    });
    const logger = createLogger({ level: "silent" });
    const options = { name: "pool", secret, scheduler: s.url, drainTimeout: 0, logger };
    const executor = await startExecutor({ ...options, hostname, labels, tasks: [remote] });
    onTestFinished(() => executor.stop());
    await expect.poll(() => isListed(executor.id), PATIENT).toBe(true);
    return async () => {
      await executor.stop();
      await expect.poll(() => isListed(executor.id), PATIENT).toBe(false);
    };
  }
  const story = async () => (await historyOf(s, "job")).map((run) => `${run.host} ${run.state}`);
  return { s, open, calls, join, story: () => expect.poll(story, PATIENT) };
}

describeEachStore("an executor's host", (store) => {
  it("is in history and alerts after the executor has gone", async () => {
    const { s, join, story } = await startHosts(await store.freshUrl());
    const leave = await join("Web2", ["web", "欧洲"]);
    expect(await s.executors.list()).toContainEqual(expect.objectContaining({ host: "web2", labels: ["web", "欧洲"] }));
    await s.jobs.put({ ...job, data: { failsOn: "Web2" }, retry: { maxAttempts: 2, backoff: "0s" } });
    await s.jobs.run("job");
    await story().toEqual(["web2 failed"]);
    await leave();
    await pass(s);
    expect((await historyOf(s, "job"))[0]!.attempts.map((each) => each.host)).toEqual(["web2", "web2"]);
    expect((await s.alerts.list()).items).toMatchObject([{ kind: "failed", host: "web2" }]);
  });
});

describe("an executor's id", () => {
  it.each([
    ["ip-10-0-1-23.eu-west-1.compute.internal", "ip-10-0-1-23.eu-west-1.compute.internal"],
    ["instance-20270102-184812.europe-west1-b.c.a-long-project.internal", "instance-20270102-184812"],
    [`${"pod-".repeat(14)}x7k2p`, `d-${"pod-".repeat(11)}x7k2p`],
    ["fe80::1", "fe80--1"],
    ["my_PC", "my_pc"],
  ])("has room for the host %s", (name, host) => {
    const id = newExecutorId(toHostName(name));
    expect(id).toMatch(/^[\w.-]{1,64}$/);
    expect(hostOfExecutor(id)).toBe(host);
  });

  it("names no host if it has another form", () => {
    expect(["765730176bd69cda", crypto.randomUUID(), "worker_1"].map(hostOfExecutor)).toEqual(Array(3).fill(undefined));
  });
});

describe("labels and hosts", () => {
  it("narrow the executors that each route chooses from", async () => {
    const { s, calls, join } = await startHosts();
    await Promise.all([join("db1", ["eu"]), join("web1", ["web"]), join("web2", ["web", "eu"])]);
    const hostsOf = async (count: number, options: object) => {
      await s.runs.schedule("remote", Array(4).fill({ executor: "pool", ...options }));
      await expect.poll(() => calls.length, PATIENT).toBe(count);
      return [...new Set(calls.splice(0))].sort();
    };
    expect(await hostsOf(4, { labels: ["web"] })).toEqual(["web1", "web2"]);
    expect(await hostsOf(4, { labels: ["web", "eu"], route: "first" })).toEqual(["web2"]);
    expect(await hostsOf(4, { hosts: ["WEB2"], route: "consistent-hash" })).toEqual(["web2"]);
    expect(await hostsOf(4, { labels: ["eu"], hosts: ["db1", "web1"] })).toEqual(["db1"]);
    expect(await hostsOf(8, { labels: ["eu"], route: "broadcast" })).toEqual(["db1", "web2"]);
  });

  it("keep work waiting, with the reason, until an executor fits or the job is edited", async () => {
    const { s, open, join, story } = await startHosts();
    await join("web1", ["web"]);
    const triggers = [{ cron: "1 0 0 * * ?" }];
    await s.jobs.put({ ...job, labels: ["gpu"], triggers });
    const { id } = await s.runs.schedule("remote", { executor: "pool", hosts: ["web2", "web3"] });
    for (const wait of ["2s", "31s", "6s", "6s"]) await pass(s, wait);
    expect((await s.alerts.list()).items.map((alert) => alert.message).sort()).toEqual([
      'No executor labelled "gpu" in the pool "pool" has the task "remote"',
      'No executor on "web2" or "web3" in the pool "pool" has the task "remote"',
    ]);
    expect(JSON.stringify(await s.jobs.explain("job"))).toContain('No executor labelled \\"gpu\\"');

    await s.jobs.put({ ...job, labels: ["web"], triggers });
    await story().toEqual(["web1 succeeded"]);
    await join("web3");
    await expect.poll(() => s.runs.get(id), PATIENT).toMatchObject({ state: "succeeded", host: "web3" });
    await pass(s, "6s");
    expect((await open()).filter((alert) => alert.endsWith("no-executor"))).toEqual([]);
  });

  it("let no backlog for an absent label hide other one-offs of its task", async () => {
    const { s, calls, join } = await startHosts();
    await join("web1");
    // More than a lane's share of memory.
    const stuck = { executor: "pool", labels: ["gpu"], priority: 9, data: { text: "x".repeat(200_000) } };
    await s.runs.schedule("remote", [...Array(70).fill(stuck), { executor: "pool" }]);
    await expect.poll(() => calls, PATIENT).toEqual(["web1"]);
  });

  it("let no run for an absent label hold up others under the same limit", async () => {
    const { s, calls, join } = await startHosts();
    await join("web1");
    const limited = { executor: "pool", limits: [{ concurrency: 1 }] };
    await s.runs.schedule("remote", [{ ...limited, labels: ["gpu"], priority: 9 }, limited, limited]);
    await expect.poll(() => calls, PATIENT).toEqual(["web1", "web1"]);
    await join("gpu1", ["gpu"]);
    await expect.poll(() => calls, PATIENT).toEqual(["web1", "web1", "gpu1"]);
  });

  it.each([
    [{ hosts: [] }, "hosts: must not be empty"],
    [{ hosts: ["web1", "WEB1"] }, "names a host twice"],
    [{ hosts: ["web1, web2"] }, "must be one name"],
    [{ labels: ["web,eu"] }, "must be one label"],
  ])("refuse %j", async (placement, message) => {
    const { s } = await startHosts();
    await expect(s.jobs.put({ ...job, ...placement })).rejects.toThrow(message);
  });
});

describe("a broadcast that names its hosts", () => {
  const broadcast = { ...job, route: "broadcast" as const, hosts: ["web3", "web1", "web2"] };

  it("runs once on each, waits for one that restarts, and fails for one that stays away", async () => {
    const { s, calls, join, story } = await startHosts();
    await Promise.all([join("web1"), join("web1"), join("db1")]);
    await s.jobs.put({ ...broadcast, retry: { maxAttempts: 3 } });
    await s.jobs.run("job");
    await story().toEqual(["web3 pending", "web1 succeeded", "web2 pending"]);
    await join("web2");
    await s.advance("29s");
    await story().toEqual(["web3 pending", "web1 succeeded", "web2 succeeded"]);
    expect(JSON.stringify(await s.jobs.explain("job"))).toContain('No executor on \\"web3\\" in');
    await pass(s, "1s");
    await story().toEqual(["web3 failed", "web1 succeeded", "web2 succeeded"]);
    const message = 'No executor on "web3" in the pool "pool" has the task "remote"';
    const [absent] = await historyOf(s, "job");
    expect(absent).toMatchObject({
      part: { index: 0, total: 3 },
      attempts: [],
      error: { name: "HostAbsent", message },
    });
    expect((await s.alerts.list()).items).toMatchObject([{ kind: "failed", host: "web3", message }]);

    await join("web3");
    await s.runs.retry(absent!.id);
    await story().toEqual(["web3 succeeded", "web1 succeeded", "web2 succeeded"]);
    expect(calls).toEqual(["web1", "web2", "web3"]);
  });

  it("fails for each host when all are absent, whether a trigger or a call asked for it", async () => {
    const { s, join, story } = await startHosts();
    const hosts = ["web1", "web2"];
    await s.jobs.put({ ...broadcast, hosts, triggers: [{ cron: "1 * * * * ?" }] });
    const { id } = await s.runs.schedule("remote", { executor: "pool", route: "broadcast", hosts });
    await pass(s, "31s");
    await story().toEqual(["web1 failed", "web2 failed"]);
    for (const part of [id, `${id}.1`]) expect((await s.runs.get(part))!.error!.name).toBe("HostAbsent");
    expect((await s.alerts.list()).items.map((alert) => alert.kind)).toEqual(["failed", "failed"]);

    await s.advance("40s");
    await join("web2");
    await s.advance("20s");
    await story().toEqual(["web1 failed", "web2 failed", "web1 failed", "web2 succeeded"]);
  });

  it("does not recover from its alert while a host may fail again", async () => {
    const { s, join, story } = await startHosts();
    await join("web1");
    await s.jobs.put({ ...broadcast, hosts: ["web1", "web2"], triggers: [{ cron: "1 * * * * ?" }] });
    await s.advance("1s");
    await story().toEqual(["web1 succeeded", "web2 pending"]);
    await s.advance("60s");
    await story().toEqual(["web1 succeeded", "web2 failed", "web1 succeeded", "web2 pending"]);
    await pass(s);
    expect((await s.alerts.list()).items).toMatchObject([{ kind: "failed", host: "web2", recoveredAt: null }]);

    await join("web2");
    await s.advance("1s");
    await story().toEqual(["web1 succeeded", "web2 failed", "web1 succeeded", "web2 succeeded"]);
    await pass(s);
    expect((await s.alerts.list()).items).toEqual([]);
  });

  it("gives its hosts time to link to a node that has just started", async () => {
    const { s, join, story } = await startHosts();
    await s.jobs.put({ ...broadcast, hosts: ["web1"], triggers: [{ cron: "1-3 0 0 * * ?" }] });
    await s.advance("2s");
    await story().toEqual(["web1 pending"]);
    await join("web1");
    await s.advance("1s");
    await story().toEqual(Array(3).fill("web1 succeeded"));
  });

  it("never moves a part's retry to another host", async () => {
    const { s, calls, join, story } = await startHosts();
    const [leave] = await Promise.all([join("web1"), join("web2")]);
    const retry = { maxAttempts: 2, backoff: "5s" };
    await s.jobs.put({ ...broadcast, hosts: ["web1", "web2"], retry, data: { failsOn: "web1" } });
    await s.jobs.run("job");
    await expect
      .poll(() => historyOf(s, "job"), PATIENT)
      .toMatchObject([{ state: "pending", attempt: 1 }, { state: "succeeded" }]);
    await leave();
    await s.advance("35s");
    await story().toEqual(["web1 failed", "web2 succeeded"]);
    expect(calls.sort()).toEqual(["web1", "web2"]);
  });

  it("takes its hosts in turn under a limit, past one that is absent", async () => {
    const { s, join, story } = await startHosts();
    await Promise.all([join("web1"), join("web2")]);
    await s.jobs.put({ ...broadcast, limits: [{ concurrency: 1 }] });
    await s.jobs.run("job");
    await story().toEqual(["web3 pending", "web1 succeeded", "web2 succeeded"]);
    await s.advance("30s");
    await story().toEqual(["web3 failed", "web1 succeeded", "web2 succeeded"]);
  });

  it("costs the other hosts no instant for one that is absent", async () => {
    const { s, join, story } = await startHosts();
    await join("web1");
    const triggers = [{ cron: "5/5 * * * * ?" }];
    await s.jobs.put({ ...broadcast, hosts: ["web1", "web2"], overlap: "skip", triggers });
    await s.advance("5s");
    await story().toEqual(["web1 succeeded", "web2 pending"]);
    await s.advance("5s");
    await story().toEqual(["web1 succeeded", "web2 failed", "web1 succeeded", "web2 pending"]);
  });
});
