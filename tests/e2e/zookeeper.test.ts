import { afterEach, expect, it, onTestFinished } from "vitest";
import { startExecutor, startScheduler } from "../cli/support.js";
import { folderWith } from "../support/folder.js";
import { killProcesses } from "../support/process.js";
import { startZooKeeper } from "../support/servers/index.js";
import { describeWith, freshUrl } from "../support/stores.js";

const TASKS = `
import { task } from "carillon";
export const firstTask = task("firstTask", ({ scheduledAt }) => {
  console.log(scheduledAt.toISOString());
  return process.pid;
});`;

const JOBS = `
jobs:
  - name: firstTask
    executor: firstExecutor
    triggers:
      - cron: "0/1 * * * * ?"`;

afterEach(killProcesses);

describeWith(["postgres", "zookeeper", "java"], "separate processes on PostgreSQL and ZooKeeper", () => {
  it("alternate between two executors, survive the kill of one, and lose no instant to a restart", async () => {
    const [zookeeper, store] = await Promise.all([startZooKeeper(), freshUrl("postgres")]);
    onTestFinished(() => zookeeper.stop());
    const cwd = folderWith({
      "tasks.ts": TASKS,
      "jobs.yaml": JOBS,
      "executor.properties": `executor_name=firstExecutor\nservice_address=127.0.0.1:0\nregistry_address=127.0.0.1:${zookeeper.port}\n`,
    });
    const [victim, survivor] = await Promise.all([
      startExecutor(["--name", "firstExecutor", "--registry", zookeeper.url, "--listen", "127.0.0.1:0"], { cwd }),
      startExecutor(["--config", "executor.properties"], { cwd }),
    ]);
    const start = () => startScheduler(["--store", store, "--registry", zookeeper.url, "--jobs", "jobs.yaml"], { cwd });
    let scheduler = await start();

    const allRuns = async () => (await scheduler.api.runs.list({ job: "firstTask", limit: 1000 })).items.reverse();
    /** The first `count` runs that are due after now, once they have ended. */
    async function comingRuns(count: number) {
      const now = new Date().toISOString();
      const ended = async () => (await allRuns()).filter((run) => run.scheduledAt > now && run.finishedAt);
      await expect.poll(async () => (await ended()).length, { interval: 250 }).toBeGreaterThanOrEqual(count);
      return (await ended()).slice(0, count);
    }
    const ready = async () => (await scheduler.api.executors.list()).filter(({ state }) => state === "ready").length;

    await expect.poll(ready).toBe(2);
    const pids = (await comingRuns(4)).map((run) => run.result);
    expect(new Set(pids)).toEqual(new Set([victim.pid, survivor.pid]));
    expect(pids.slice(2)).toEqual(pids.slice(0, 2));

    await victim.kill("SIGKILL");
    await expect.poll(ready).toBe(1);
    expect((await comingRuns(3)).map((run) => run.result)).toEqual([survivor.pid, survivor.pid, survivor.pid]);

    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      await scheduler.process.kill(signal);
      scheduler = await start();
      await comingRuns(2);
    }
    await scheduler.api.jobs.pause("firstTask");
    await expect.poll(async () => (await allRuns()).every((run) => run.finishedAt)).toBe(true);

    // A run stands for its own instant and any that it caught up on.
    const runs = (await allRuns()).filter((run) => run.finishedAt);
    const instants = runs.flatMap(({ scheduledAt, missed }) =>
      Array.from({ length: missed + 1 }, (_, i) => Date.parse(scheduledAt) - (missed - i) * 1000),
    );
    expect(instants).toEqual(instants.map((_, i) => instants[0] + i * 1000));
    expect(runs.filter((run) => run.cause === "downtime")).toEqual([]);
    // Only the kill of an executor may cost a run.
    const unsuccessful = runs.filter((run) => run.state !== "succeeded").map((run) => run.state);
    expect([[], ["lost"]]).toContainEqual(unsuccessful);

    expect((await survivor.kill("SIGTERM")).code).toBe(0);
    const executed = `${victim.stdout}${survivor.stdout}`.trim().split("\n");
    expect(new Set(executed).size).toBe(executed.length);
    const succeeded = runs.filter((run) => run.state === "succeeded").map((run) => run.scheduledAt);
    expect(executed).toEqual(expect.arrayContaining(succeeded));
  }, 180_000);
});
