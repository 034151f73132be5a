import { expect, onTestFinished, test } from "vitest";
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
