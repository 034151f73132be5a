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
  if (data === "rejection") await new Promise(() => Promise.reject(new RangeError("unhandled")));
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
  ["spin", "exit", "rejection"].forEach((data, fence) => node.run("work", fence, { state: 1, data }));
  expect((await node.result(1)).error!.message).toBe("The task's process exited with code 3");
  expect((await node.result(2)).error).toMatchObject({ name: "RangeError", message: "unhandled" });
  await expect.poll(() => node.updates.some(({ fence, progress }) => fence === 0 && progress)).toBe(true);
  node.send({ type: "stop", shard: 0, fence: 0, reason: "cancelled" });
  const { outcome, log, state } = await node.result(0);
  expect([outcome, state, isAlive(Number(log![0][2].slice(4)))]).toEqual(["cancelled", 2, false]);
});

/** A program whose module `work.mjs` exports the isolated task. */
function writeProgram(work: string, main: string) {
  const cwd = tempDir();
  const header = `import { startExecutor, startScheduler, task } from "${PACKAGE}";`;
  writeFileSync(join(cwd, "work.mjs"), `${header} ${work}`);
  writeFileSync(join(cwd, "main.mjs"), `${header} import * as tasks from "./work.mjs"; console.log("main"); ${main}`);
  return startNode(["main.mjs"], { cwd, env: { CARILLON_SECRET: SECRET } });
}

test("the child loads only the task's module, and dies with the executor even while it spins", async () => {
  const cluster = await startScriptedCluster();
  const executor = writeProgram(
    `export const context = { pid: () => process.pid };
     export const spin = task("spin", { isolate: import.meta.url }, ({ log, context }) => { log(context.pid()); for (;;); });`,
    `await startExecutor({ tasks, scheduler: "${cluster.url}" });`,
  );
  const node = await cluster.linked();
  node.run("spin", 1);
  await expect.poll(() => node.updates.at(-1)?.log ?? node.results[0]).toHaveLength(1);
  const pid = Number(node.updates.at(-1)!.log![0][2]);
  expect([isAlive(pid), pid === executor.pid, cluster.nodes.length]).toEqual([true, false, 1]);
  await executor.kill();
  await expect.poll(() => isAlive(pid)).toBe(false);
  expect((await executor.exited).output).toBe("main\n");
});

test("a module that starts an executor is stopped from doing so in the child", async () => {
  const cluster = await startScriptedCluster();
  writeProgram(
    `export const work = task("work", { isolate: import.meta.url }, () => {});
     await startExecutor({ tasks: [work], scheduler: "${cluster.url}" });`,
    "",
  );
  const node = await cluster.linked();
  node.run("work", 1);
  expect((await node.result(1)).error!.message).toMatch(/work\.mjs starts an executor.*a module that starts nothing/);
  expect(cluster.nodes).toHaveLength(1);
});

test.each([
  ["true", "works only in a tasks file"],
  ["import.meta.url", "is in the program's main file"],
  ['"/no/such/module.js"', "does not exist"],
  ['"work.mjs"', "must be true, or the module"],
])("a program that says isolate: %s is refused at its start", async (isolate, fault) => {
  const start = `await startScheduler({ store: "memory:", tasks: [task("t", { isolate: ${isolate} }, () => {})] });`;
  const { code, output } = await writeProgram("", start).exited;
  expect([code, output]).toEqual([1, expect.stringContaining(fault)]);
});
