import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { SECRET } from "../link/support.js";
import { killProcesses, startNode, tempDir } from "../support/process.js";
import { PACKAGE, startScriptedCluster } from "./scripted-node.js";

afterEach(killProcesses);

const TASKS = `import { task } from "${PACKAGE}";
let endNeighbour;
export const tasks = [
  task("neighbour", () => new Promise((end) => (endNeighbour = end))),
  task("callback", () => new Promise(() => setTimeout(() => { throw new RangeError("in a callback"); }))),
  task("rejection", ({ signal }) => {
    Promise.reject(new Error("not awaited"));
    return new Promise((end) => signal.addEventListener("abort", () => end("fine")));
  }),
  task("afterwards", () => void setTimeout(() => { setTimeout(endNeighbour); throw new Error("too late"); }, 20)),
];`;

async function start(program?: string) {
  const cluster = await startScriptedCluster();
  const cwd = tempDir();
  writeFileSync(join(cwd, "tasks.mjs"), TASKS);
  writeFileSync(
    join(cwd, "app.mjs"),
    `import { startExecutor } from "${PACKAGE}"; import { tasks } from "./tasks.mjs"; ${program};
     await startExecutor({ tasks, scheduler: "${cluster.url}" });`,
  );
  const command = [new URL("cli/main.js", PACKAGE).pathname, "executor", "tasks.mjs", "--scheduler", cluster.url];
  const executor = startNode(program === undefined ? command : ["app.mjs"], { cwd, env: { CARILLON_SECRET: SECRET } });
  return { executor, node: await cluster.linked() };
}

test.each([
  ["carillon executor", undefined],
  ["an application with its own handler", 'process.on("uncaughtException", () => {})'],
])("in %s, an uncaught error fails only the attempt that threw it", async (_name, program) => {
  const { node } = await start(program);
  ["neighbour", "callback", "rejection"].forEach((name, fence) => node.run(name, fence));
  expect(await node.result(2)).toMatchObject({ outcome: "failed", error: { message: "not awaited" } });
  expect(await node.result(1)).toMatchObject({ outcome: "failed", error: { name: "RangeError" } });
  node.run("afterwards", 3);
  await node.result(0);
  expect(Object.fromEntries(node.outcomes)).toEqual({ 0: "succeeded", 1: "failed", 2: "failed", 3: "succeeded" });
});

test("an application with no handler still ends", async () => {
  const { node, executor } = await start("");
  node.run("callback", 1);
  expect(await executor.exited).toMatchObject({ code: 1, output: expect.stringContaining("in a callback") });
});
