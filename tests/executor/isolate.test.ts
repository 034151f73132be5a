import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { loadTasksFile } from "../../dist/executor/tasks-file.js";
import { killProcesses, startNode, tempDir } from "../support/process.js";
import { SECRET } from "../link/support.js";
import { isAlive, PACKAGE, setUp, startScriptedCluster } from "./scripted-node.js";

afterEach(killProcesses);

const TASKS = `
import { PermanentError, task } from "carillon";
export const context = { twice: (n: number) => 2 * n };
export const work = task("work", { isolate: true }, async ({ data, log, progress, state, saveState, context }) => {
  log("pid", process.pid);
  progress(0.5);
  saveState(context.twice(state));
  if (data === "spin") for (;;);
  if (data === "exit") process.exit(3);
  if (data === "stray") await new Promise(() => Promise.reject(new RangeError("astray")));
  if (data === "refuse") throw new PermanentError("no");
  return data === "large" ? "x".repeat(100_000) : process.pid;
});`;

async function isolated() {
  const file = join(tempDir(), "tasks.ts");
  writeFileSync(file, TASKS);
  return setUp(await loadTasksFile(file));
}

test("an isolated task has its log, progress, state and context, in a process that is reused and then ended", async () => {
  const { node, executor } = await isolated();
  node.run("work", 1, { state: 21 });
  const first = await node.result(1);
  const pid = first.result as number;
  expect(first).toMatchObject({
    state: 42,
    progress: { fraction: 0.5 },
    log: [[expect.any(Number), "info", `pid ${pid}`]],
  });
  expect(pid).not.toBe(process.pid);
  node.run("work", 2, { state: 1, data: "refuse" });
  expect(await node.result(2)).toMatchObject({ permanent: true, state: 2, error: { name: "PermanentError" } });
  node.run("work", 3, { state: 1, data: "large" });
  expect(await node.result(3)).toMatchObject({ resultCut: true, log: [[expect.any(Number), "info", `pid ${pid}`]] });
  executor.close();
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test("a spinning task is heard and then stopped by force, and crashes fail only their own runs", async () => {
  const { node } = await isolated();
  ["spin", "exit", "stray"].forEach((data, fence) => node.run("work", fence, { state: 1, data }));
  expect((await node.result(1)).error!.message).toBe("The task's process exited with code 3");
  expect((await node.result(2)).error).toMatchObject({ name: "RangeError", message: "astray" });
  await expect.poll(() => node.updates.some(({ fence, progress }) => fence === 0 && progress)).toBe(true);
  node.send({ type: "stop", shard: 0, fence: 0, reason: "cancelled" });
  const { outcome, log, state } = await node.result(0);
  expect([outcome, state, isAlive(Number(log![0][2].slice(4)))]).toEqual(["cancelled", 2, false]);
});

test("in a one-file program the child does not start again, and dies with the executor even while it spins", async () => {
  const cluster = await startScriptedCluster();
  const program = join(tempDir(), "program.mjs");
  writeFileSync(
    program,
    `import { startExecutor, task } from "${PACKAGE}";
     const spin = task("spin", { isolate: true }, ({ log, context }) => { log(context.pid()); for (;;); });
     await startExecutor({ tasks: [spin], scheduler: "${cluster.url}", context: { pid: () => process.pid } });`,
  );
  const executor = startNode([program], { env: { CARILLON_SECRET: SECRET } });
  const node = await cluster.linked();
  node.run("spin", 1);
  await expect.poll(() => node.updates.at(-1)?.log ?? node.results[0]).toHaveLength(1);
  const pid = Number(node.updates.at(-1)!.log![0][2]);
  expect([isAlive(pid), pid === executor.pid, cluster.nodes.length]).toEqual([true, false, 1]);
  await executor.kill();
  await expect.poll(() => isAlive(pid)).toBe(false);
});

test("a one-file program may also run an isolated task on its own scheduler", async () => {
  const program = join(tempDir(), "program.mjs");
  writeFileSync(
    program,
    `import { startScheduler, task } from "${PACKAGE}";
     const where = task("where", { isolate: true }, ({ context }) => [context, process.ppid]);
     const scheduler = await startScheduler({ store: "memory:", tasks: [where], context: "given" });
     const { id } = await scheduler.runs.schedule(where);
     while (!(await scheduler.runs.get(id)).result) await new Promise((resolve) => setTimeout(resolve, 20));
     console.log((await scheduler.runs.get(id)).result.join());
     await scheduler.stop();`,
  );
  const running = startNode([program]);
  expect(await running.exited).toMatchObject({ code: 0, output: `given,${running.pid}\n` });
});
