import { expect, onTestFinished, test } from "vitest";
import { startScheduler } from "../../src/index.js";
import { SECRET } from "../link/support.js";
import { TestProcess } from "../support/process.js";
import { programPath } from "../support/programs.js";
import { describeWith } from "../support/stores.js";
import { startScriptedCluster } from "./scripted-node.js";

function startPython(url: string) {
  const args = ["-B", "examples/python-executor/tasks.py", url];
  const python = new TestProcess(programPath("python3"), args, { env: { CARILLON_SECRET: SECRET } });
  onTestFinished(async () => {
    await python.kill();
  });
  return python;
}

describeWith(["python3"], "the Python executor", () => {
  test("runs a real scheduler's work", async () => {
    const scheduler = await startScheduler({ store: "memory:", listen: "127.0.0.1:0", secret: SECRET });
    onTestFinished(() => scheduler.stop());
    const python = startPython(scheduler.url!);
    const schedule = async (task: string, data: object) => {
      const { id } = await scheduler.runs.schedule(task, { executor: "python", data });
      return { id, read: () => scheduler.runs.get(id) };
    };
    const sum = await schedule("add", { numbers: [1, 2, 3] });
    const broken = await schedule("add", {});
    const long = await schedule("wait", { seconds: 600 });
    await expect.poll(sum.read).toMatchObject({ state: "succeeded", result: 6 });
    await expect.poll(broken.read).toMatchObject({ state: "failed", error: { name: "KeyError" } });
    await expect.poll(async () => JSON.stringify(await scheduler.runs.logs(long.id))).toContain("Waiting");
    await scheduler.runs.cancel(long.id);
    await expect.poll(long.read).toMatchObject({ state: "cancelled" });
    expect(await python.kill("SIGTERM")).toMatchObject({ code: 0, output: "" });
  });

  test("follows a directory, keeps its work across links, and drains", async () => {
    const cluster = await startScriptedCluster();
    const python = startPython(`${cluster.url}/another-name`);
    const first = await cluster.linked();
    first.run("add", 1, { data: { numbers: Array(40_000).fill(2) } });
    first.run("wait", [2, 2], { data: { seconds: 600 } });
    first.run("wait", 3, { data: { seconds: 600 }, timeout: 10 });
    first.run("add", 4, { epoch: 0 });
    expect([(await first.result(1)).result, (await first.result(3)).outcome]).toEqual([80_000, "timed-out"]);
    await expect.poll(() => first.updates.some(({ fence }) => fence === 2)).toBe(true);
    first.channel.close("restart");
    const second = await cluster.linked(1);
    expect(second.all("claimed")[0].holding).toEqual([[0, 2, "r2"]]);
    python.signal("SIGTERM");
    await expect.poll(() => second.credit?.draining).toBe(true);
    second.run("add", 5);
    second.send({ type: "stop", shard: 0, fence: 2, reason: "cancelled" });
    expect((await python.exited).code).toBe(0);
    expect(second.outcomes).toEqual([
      [5, "returned"],
      [2, "cancelled"],
    ]);
  });
});
