import type { ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { httpTask } from "../../src/executor/http-task.js";
import { shellTask } from "../../src/executor/shell-task.js";
import { loadTasksFile } from "../../dist/executor/tasks-file.js";
import { listen } from "../../src/runtime/listener.js";
import { runTask } from "../../src/testing/run-task.js";
import { SECRET } from "../link/support.js";
import { startNode, TestProcess } from "../support/process.js";
import { programPath } from "../support/programs.js";
import { describeWith } from "../support/stores.js";
import { isAlive, PACKAGE, setUp, startScriptedCluster } from "./scripted-node.js";

afterEach(() => vi.unstubAllEnvs());

describe("shellTask", () => {
  test("data stays text, and the executor's secret is withheld", async () => {
    vi.stubEnv("CARILLON_SECRET", SECRET);
    const data = `$(echo no); '账单' "x"`;
    const command = 'printf "%s\\n" "$1" "$WORD" "$CARILLON_DATA" "[$CARILLON_SECRET]"; cat';
    const echo = shellTask<string>("echo", { command, args: (word) => [word], env: (WORD) => ({ WORD }) });
    const { log, result } = await runTask(echo, { data });
    const json = JSON.stringify(data);
    expect(log.map(({ text }) => text)).toEqual([data, data, json, "[]", json]);
    expect(result).toBe(json);
  });

  test("takes the largest data, and bounds a line without an end", async () => {
    const { log, outcome } = await runTask(shellTask("cat", { command: ["cat"] }), { data: "x".repeat(250_000) });
    expect([outcome, log.length]).toEqual(["succeeded", 1]);
    expect(log[0].text).toMatch(/x… \[cut\]$/);
  });

  test.each([
    ["echo disk full >&2; exit 3", "The command exited with code 3: disk full"],
    [["no-such-program"], "Could not start no-such-program"],
  ])("explains the failure of %j", async (command, message) => {
    expect((await runTask(shellTask("t", { command }))).error!.message).toContain(message);
  });

  test("cancelling ends the whole group, even if it ignores SIGTERM", async () => {
    const stubborn = shellTask("t", { command: 'trap "" TERM; sleep 600 & echo $!; wait', killAfter: "50ms" });
    const { node } = await setUp({ tasks: [stubborn] });
    node.run("t", 1);
    await expect.poll(() => node.updates.at(-1)?.log).toHaveLength(1);
    const pid = Number(node.updates.at(-1)!.log![0][2]);
    expect(isAlive(pid)).toBe(true);
    node.send({ type: "stop", shard: 0, fence: 1, reason: "cancelled" });
    expect((await node.result(1)).outcome).toBe("cancelled");
    await expect.poll(() => isAlive(pid)).toBe(false);
  });

  test("the whole group ends with an executor that is killed", async () => {
    const cluster = await startScriptedCluster();
    const program = `import { shellTask, startExecutor } from "${PACKAGE}";
      const tasks = [shellTask("t", { command: 'trap "" TERM; sleep 600 & echo $$ $!; wait' })];
      await startExecutor({ tasks, scheduler: "${cluster.url}", secret: "${SECRET}" });`;
    const executor = startNode(["--input-type=module", "-e", program]);
    onTestFinished(async () => {
      await executor.kill();
    });
    const node = await cluster.linked();
    node.run("t", 1);
    await expect.poll(() => node.updates.at(-1)?.log).toHaveLength(1);
    const pids = node.updates.at(-1)!.log![0][2].split(" ").map(Number);
    expect(pids.map(isAlive)).toEqual([true, true]);
    process.kill(executor.pid, "SIGKILL");
    await expect.poll(() => pids.map(isAlive)).toEqual([false, false]);
  });

  test("what it leaves in the background ends with it", async () => {
    const { result } = await runTask(shellTask("t", { command: "sleep 600 & echo $!" }));
    expect(result).toMatch(/^\d+$/);
    await expect.poll(() => isAlive(Number(result))).toBe(false);
  });
});

describe("httpTask", () => {
  async function service() {
    const listener = await listen({ address: "0" });
    const { server, url } = listener;
    onTestFinished(() => listener.close());
    server.on("request", (request, response) => {
      const status = Number(request.url!.match(/\/(\d+)/)?.[1] ?? 200);
      void text(request).then((body) => {
        response.writeHead(status, { "content-type": "application/json", location: "/elsewhere" });
        response.end(JSON.stringify({ url: request.url, key: request.headers["idempotency-key"], body }));
      });
    });
    return httpTask<string>("call", { url: `${url}/base/?key=1`, path: (data) => [data] });
  }

  test("sends the data and the run's id, and cannot be led off its path", async () => {
    const call = await service();
    const { node } = await setUp({ tasks: [call] });
    node.run("call", 1, { data: "../账?", job: "账单" });
    expect((await node.result(1)).result).toEqual({
      url: "/base/..%2F%E8%B4%A6%3F?key=1",
      key: "r1",
      body: '"../账?"',
    });
    expect(await runTask(call, { data: ".." })).toMatchObject({ outcome: "failed", permanent: true });
  });

  test.each([
    ["302", true],
    ["400", true],
    ["429", undefined],
    ["503", undefined],
  ])("status %s fails, permanently: %s", async (data, permanent) => {
    const outcome = await runTask(await service(), { data });
    expect(outcome).toMatchObject({ permanent, error: { message: expect.stringContaining(`status ${data}`) } });
  });

  /** Answers only when the test says so. */
  async function slowService(options: (url: string) => object) {
    const listener = await listen({ address: "0" });
    onTestFinished(() => listener.close());
    const responses: ServerResponse[] = [];
    listener.server.on("request", (_request, response) => responses.push(response));
    const call = httpTask("call", { url: `${listener.url}/work`, ...options(listener.url) });
    const { node } = await setUp({ tasks: [call] });
    node.run("call", 1);
    await expect.poll(() => responses).toHaveLength(1);
    const stop = (force?: true) => node.send({ type: "stop", shard: 0, fence: 1, reason: "timed-out", force });
    return { node, responses, stop };
  }

  test("a stopped attempt asks the server to stop, and holds its place until the server answers", async () => {
    const { node, responses, stop } = await slowService((url) => ({ onStop: { url: `${url}/stop` } }));
    stop();
    await expect.poll(() => responses[1]?.req).toMatchObject({ url: "/stop", headers: { "idempotency-key": "r1" } });
    responses[1].end();
    expect((await node.claim([0, 1])).holding).toHaveLength(1);
    responses[0].end("done after all");
    expect((await node.result(1)).outcome).toBe("timed-out");
  });

  test("by default it hangs up only when it is given up", async () => {
    const { node, responses, stop } = await slowService(() => ({}));
    stop();
    await expect.poll(() => node.updates).toHaveLength(1);
    expect([node.results, responses[0].destroyed]).toEqual([[], false]);
    stop(true);
    await expect.poll(() => responses[0].destroyed).toBe(true);
  });

  test("it can be told to hang up at once", async () => {
    const { node, responses, stop } = await slowService(() => ({ onStop: "disconnect" }));
    stop();
    expect((await node.result(1)).outcome).toBe("timed-out");
    await expect.poll(() => responses[0].destroyed).toBe(true);
  });
});

describeWith(["java"], "the Java adapter", () => {
  test("runs a job once for each run id, passes on its failure, and interrupts it on a timeout", async () => {
    vi.stubEnv("ADAPTER_TOKEN", SECRET);
    const java = new TestProcess(programPath("java"), ["examples/java-adapter/Adapter.java", "0"]);
    onTestFinished(async () => {
      await java.kill();
    });
    const url = `http://127.0.0.1:${(await java.waitFor(/port (\d+)\s/))[1]}`;
    vi.stubEnv("ADAPTER_URL", url);
    const { node } = await setUp({ ...(await loadTasksFile("examples/java-adapter/tasks.ts")), concurrency: 1 });
    node.run("settle", [1, 2], { id: "same", data: "东" });
    node.run("settle", 3, { data: 1 });
    node.run("settle", 4);
    expect((await node.result(4)).error!.message).toContain("status 500: java.lang.IllegalStateException: Nothing");
    const once = { settlement: 1, of: "东" };
    expect(node.results.map(({ result }) => result)).toEqual([once, once, { settlement: 2, of: 1 }, undefined]);
    expect((await fetch(`${url}/jobs/settle`, { method: "POST" })).status).toBe(401);
    node.run("pause", 5, { data: 600_000, timeout: 300 });
    expect((await node.result(5)).outcome).toBe("timed-out");
  });
});
