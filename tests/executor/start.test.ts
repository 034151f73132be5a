import { describe, expect, onTestFinished, test } from "vitest";
import { startExecutor } from "../../src/executor/start.js";
import { task } from "../../src/executor/task.js";
import { watchExecutors } from "../../src/registry/zookeeper/index.js";
import { keptLogger, SECRET, startDialer } from "../link/support.js";
import { freePort, startNode } from "../support/process.js";
import { startProxy } from "../support/proxy.js";
import { startZooKeeper } from "../support/servers/zookeeper.js";
import { describeWith } from "../support/stores.js";
import { PACKAGE, ScriptedNode, startScriptedCluster } from "./scripted-node.js";

const tasks = [task("hello", () => "hi")];

async function start(options: object) {
  const logger = keptLogger();
  const executor = await startExecutor({ tasks, secret: SECRET, logger, healthListen: "0", ...options });
  onTestFinished(() => executor.stop());
  const get = (path: string) => fetch(executor.healthUrl + path);
  const metric = async (name: string) =>
    Number((await (await get("/metrics")).text()).match(`\ncarillon_executor_${name}{.*} (\\d+)`)![1]);
  return { ...executor, logger, get, metric };
}

test.each([
  [{}, "either a scheduler's URL or a registry"],
  [{ scheduler: "nowhere" }, '"nowhere" is not an address'],
  [{ scheduler: "127.0.0.1:1", secret: "short" }, "at least 16 characters"],
  [{ scheduler: "127.0.0.1:1", concurency: 1 }, 'did you mean "concurrency"'],
  [{ scheduler: "127.0.0.1:1", concurrency: 0 }, "concurrency: "],
  [{ scheduler: "127.0.0.1:1", tasks: {} }, "tasks: holds no task"],
  [{ scheduler: "127.0.0.1:1", listen: "0" }, "listen: goes only with a registry"],
  [{ registry: "zookeeper://127.0.0.1:1" }, "listen: is required"],
])("refuses %j", (options, message) => expect(start(options)).rejects.toThrow(message));

test.each([
  [{ secret: "not-the-scheduler's-secret" }, "the secrets differ"],
  [{ cluster: "other" }, 'not in the cluster "other"'],
])("fails to start with %j, and frees its port", async (options, message) => {
  const { url } = await startScriptedCluster();
  const healthListen = `${await freePort()}`;
  await expect(start({ scheduler: url, healthListen, ...options })).rejects.toThrow(message);
  await start({ scheduler: url, healthListen });
});

test("starts before its scheduler, and is ready once linked", async () => {
  const port = await freePort();
  const executor = await start({ scheduler: `127.0.0.1:${port}` });
  expect([(await executor.get("/health/live")).status, (await executor.get("/health/ready")).status]).toEqual([
    200, 503,
  ]);
  const node = await (await startScriptedCluster({ address: `${port}` })).linked();
  node.run("hello", 1);
  expect((await node.result(1)).result).toBe("hi");
  expect([(await executor.get("/health/ready")).status, await executor.metric("attempts_total")]).toEqual([200, 1]);
});

describe("the built-in registry", () => {
  test("follows a seed to nodes whose addresses are all replaced", async () => {
    const [old, fresh] = [await startScriptedCluster(), await startScriptedCluster()];
    const seed = await startProxy(old.port);
    onTestFinished(() => seed.stop());
    const executor = await start({ scheduler: seed.through(old.url) });
    expect(old.nodes).toHaveLength(1);
    seed.retarget(fresh.port);
    await old.stop();
    await fresh.linked();
    await expect.poll(() => executor.metric("unreachable_nodes")).toBe(0);
  });

  test("dials the nodes that it is told of, and reports and then forgets one that it cannot reach", async () => {
    const [first, second] = [await startScriptedCluster(), await startScriptedCluster()];
    const dead = `http://127.0.0.1:${await freePort()}`;
    const executor = await start({ scheduler: first.url });
    const node = await first.linked();
    node.send({ type: "nodes", addresses: [first.url, second.url, dead] });
    await second.linked();
    await expect.poll(() => executor.metric("unreachable_nodes")).toBe(1);
    expect(executor.logger.warnings).toEqual([expect.stringContaining(dead)]);
    node.send({ type: "nodes", addresses: [first.url, second.url] });
    await expect.poll(() => executor.metric("unreachable_nodes")).toBe(0);
    expect([first.nodes.length, await executor.metric("linked_nodes")]).toEqual([1, 2]);
  });
});

test("a stopped executor leaves nothing running, and has loaded no driver", async () => {
  const cluster = await startScriptedCluster();
  const script = `import { createRequire } from "node:module";
    import { startExecutor, task } from "${PACKAGE}";
    const last = task("last", () => void executor.stop());
    const executor = await startExecutor({ tasks: [last], scheduler: "${cluster.url}" });
    console.log(Object.keys(createRequire("${PACKAGE}").cache).join("\\n"));`;
  const executor = startNode(["--input-type=module", "-e", script], { env: { CARILLON_SECRET: SECRET } });
  const node = await cluster.linked();
  node.run("last", 1);
  const { code, stdout } = await executor.exited;
  expect([code, node.outcomes]).toEqual([0, [[1, "succeeded"]]]);
  expect(stdout).toContain("node_modules/ws/");
  expect(stdout).not.toMatch(/node_modules\/(pg|mysql2|@photostructure|node-zookeeper-client|prom-client)\//);
});

describeWith(["zookeeper"], "with ZooKeeper", () => {
  test("it registers its address, takes work there, and leaves", async () => {
    const zooKeeper = await startZooKeeper();
    onTestFinished(() => zooKeeper.stop());
    const executor = await start({ registry: zooKeeper.url, listen: "0", name: "firstExecutor" });
    let listed: string[] = [];
    const watcher = watchExecutors({
      url: zooKeeper.url,
      cluster: "default",
      logger: keptLogger(),
      onChange: (all) => (listed = all.map(({ address }) => address)),
    });
    onTestFinished(() => watcher.stop());
    await expect.poll(() => listed).toEqual([executor.address]);
    const node = await new Promise<ScriptedNode>((resolve) => {
      startDialer(listed, { role: "node", onChannel: (channel) => resolve(new ScriptedNode(channel)) });
    });
    node.acknowledging = true;
    await node.claim([0, 1]);
    node.run("hello", 1);
    expect((await node.result(1)).result).toBe("hi");
    await executor.stop();
    await expect.poll(() => listed).toEqual([]);
  });
});
