import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { afterAll, beforeAll, beforeEach, expect, it, onTestFinished } from "vitest";
import { startNode } from "../support/process.js";
import { startZooKeeper, type ZooKeeperServer } from "../support/servers/index.js";
import { describeWith } from "../support/stores.js";
import { operator, proxyTo, register, SERVER_SETTINGS, SHORT_SESSION, watch } from "./harness.js";

describeWith(["zookeeper", "java"], "the ZooKeeper registry under faults", () => {
  let server: ZooKeeperServer;
  let tests = 0;
  let url: string;
  let folder: string;
  beforeAll(async () => void (server = await startZooKeeper({ settings: SERVER_SETTINGS })));
  afterAll(() => server?.stop());
  beforeEach(() => {
    url = `${server.url}/test${++tests}`;
    folder = `/test${tests}/job_registry/billing`;
  });

  it("says that credentials are needed when the server enforces authentication", async () => {
    const strict = await startZooKeeper({
      settings: { "enforce.auth.enabled": true, "enforce.auth.schemes": "digest" },
    });
    onTestFinished(() => strict.stop());
    await expect.poll(watch(strict.url).warned).toMatch(/credentials needed \(see CARILLON_REGISTRY_AUTH\)/);
    await register(strict.url, "a:1", { auth: "ops:secret" }).ready;
    await expect.poll(watch(strict.url, { auth: "ops:secret" }).latest).toEqual(["billing a:1"]);
  });

  it("waits for a server that is unreachable at first", async () => {
    await server.crash();
    const executor = register(url, "a:1");
    const watcher = watch(url);
    await expect.poll(executor.warned).toContain(`ZooKeeper at 127.0.0.1:${server.port} is unreachable`);
    await server.start();
    await expect.poll(watcher.latest).toEqual(["billing a:1"]);
  });

  it("keeps its entry, credentials and watches over a crash of the server", async () => {
    const auth = { auth: "ops:secret" };
    const executor = register(url, "a:1", auth);
    await executor.ready;
    const watcher = watch(url, auth);
    await watcher.ready;
    await server.crash();
    await expect.poll(watcher.warned).toMatch(/unreachable/);
    await server.start();
    await register(url, "b:1", auth).ready;
    await expect.poll(() => watcher.lists).toEqual([["billing a:1"], ["billing a:1", "billing b:1"]]);
    const zk = await operator(server.port, auth.auth);
    expect(await zk.entries(folder)).toEqual({ "address-0000000000": "a:1", "address-0000000001": "b:1" });
    await executor.stop();
    await expect.poll(watcher.latest).toEqual(["billing b:1"]);
  });

  it("registers again after data loss, and meanwhile keeps the executor listed", async () => {
    const proxy = await proxyTo(server.port);
    const executor = register(proxy.through(url), "a:1");
    await executor.ready;
    const watcher = watch(url);
    await watcher.ready;
    proxy.refuse();
    await server.wipe();
    // This one takes the very path that the first had.
    await register(url, "b:1").ready;
    await expect.poll(() => watcher.lists).toEqual([["billing a:1"], ["billing a:1", "billing b:1"]]);
    proxy.heal();
    const zk = await operator(server.port);
    await expect.poll(() => zk.entries(folder)).toEqual({ "address-0000000000": "b:1", "address-0000000001": "a:1" });
    await register(url, "c:1").ready;
    await expect.poll(watcher.latest).toContain("billing c:1");
    await executor.stop();
    await expect.poll(watcher.latest).toEqual(["billing b:1", "billing c:1"]);
  });

  it("notices a silent partition, and registers again after its session has expired", async () => {
    const proxy = await proxyTo(server.port);
    const executor = register(proxy.through(url), "a:1", SHORT_SESSION);
    await executor.ready;
    const zk = await operator(server.port);
    proxy.blackHole();
    await expect.poll(executor.warned).toMatch(/did not answer/);
    await expect.poll(() => zk.addresses(folder)).toEqual([]);
    proxy.heal();
    await expect.poll(() => zk.addresses(folder)).toEqual(["a:1"]);
    expect(executor.warned()).toMatch(/session has expired/);
  });

  it("keeps the last list through a silent partition, and catches up after it", async () => {
    const proxy = await proxyTo(server.port);
    const leaving = register(url, "a:1");
    await leaving.ready;
    const watcher = watch(proxy.through(url), SHORT_SESSION);
    await watcher.ready;
    // Its session began later and is longer, so the watcher's has expired by the time this entry goes.
    await register(proxy.through(url), "marker:1", { pool: "marker", sessionTimeout: 3000 }).ready;
    await expect.poll(watcher.latest).toEqual(["billing a:1", "marker marker:1"]);
    const zk = await operator(server.port);
    proxy.blackHole();
    await leaving.stop();
    await register(url, "b:1").ready;
    await expect.poll(() => zk.addresses(folder.replace("billing", "marker"))).toEqual([]);
    expect(watcher.latest()).toEqual(["billing a:1", "marker marker:1"]);
    proxy.heal();
    await expect.poll(watcher.latest).toEqual(["billing b:1", "marker marker:1"]);
    expect(watcher.warned()).toMatch(/session has expired/);
  });

  it("moves on from a server that accepts but never answers", async () => {
    const [first, second] = [await proxyTo(server.port), await proxyTo(server.port)];
    first.blackHole();
    second.blackHole();
    const both = url.replace(`:${server.port}`, `:${first.port},127.0.0.1:${second.port}`);
    const executor = register(both, "a:1", SHORT_SESSION);
    await expect.poll(executor.warned).toMatch(/did not answer.*; .*did not answer/);
    second.heal();
    await executor.ready;
    const zk = await operator(server.port);
    await expect.poll(() => zk.addresses(folder)).toEqual(["a:1"]);
  });

  it("does not wait out a long session for a server that never answers", async () => {
    const proxy = await proxyTo(server.port);
    proxy.blackHole();
    const executor = register(proxy.through(url), "a:1");
    await expect.poll(executor.warned).toMatch(/did not answer within 5000 ms/);
    proxy.heal();
    await executor.ready;
  });

  it("resumes its session on another server of the list", async () => {
    const proxies = [await proxyTo(server.port), await proxyTo(server.port)];
    const both = url.replace(`127.0.0.1:${server.port}`, proxies.map(({ port }) => `127.0.0.1:${port}`).join());
    await register(both, "a:1").ready;
    proxies.find(({ accepted }) => accepted > 0)!.refuse();
    const zk = await operator(server.port);
    await zk.call("remove", `${folder}/address-0000000000`);
    await expect.poll(() => zk.entries(folder)).toEqual({ "address-0000000001": "a:1" });
  });

  it("leaves one entry when the answer to its creation is lost", async () => {
    const proxy = await proxyTo(server.port);
    const zk = await operator(server.port);
    const executor = register(proxy.through(url), "a:1");
    await executor.ready;
    const cut = proxy.cutAfter((chunk) => chunk.includes("a:1"));
    await zk.call("remove", `${folder}/address-0000000000`);
    await cut;
    await expect.poll(() => zk.entries(folder)).toEqual({ "address-0000000002": "a:1" });
  });

  it("registers again after its process was frozen, and lets the process exit once stopped", async () => {
    const script = `import { registerExecutor } from "#built/registry/zookeeper/index.js";
      const options = { url: "${url}", cluster: "default", logger: console, sessionTimeout: 1500 };
      process.once("SIGTERM", registerExecutor({ ...options, pool: "billing", address: "a:1" }).stop);`;
    const executor = startNode(["--input-type=module", "-e", script]);
    await executor.waitFor(/Registered a:1/);
    const zk = await operator(server.port);
    executor.signal("SIGSTOP");
    await expect.poll(() => zk.addresses(folder)).toEqual([]);
    executor.signal("SIGCONT");
    await expect.poll(() => zk.addresses(folder)).toEqual(["a:1"]);
    expect(await executor.kill("SIGTERM")).toMatchObject({ code: 0 });
  });

  it("stops while ZooKeeper is silent, long before the session would end", async () => {
    const proxy = await proxyTo(server.port);
    const registered = register(proxy.through(url), "a:1");
    await registered.ready;
    proxy.blackHole();
    const waiting = register(proxy.through(url), "b:1");
    await expect.poll(() => proxy.accepted).toBe(2);
    await Promise.all([registered.stop(), waiting.stop()]);
    expect(registered.warned()).toMatch(/will expire by itself/);
    await expect(waiting.ready).rejects.toThrow("Stopped before it could register");
  });

  it("deregisters when stopped just after its connection broke", async () => {
    const proxy = await proxyTo(server.port);
    const executor = register(proxy.through(url), "a:1");
    await executor.ready;
    proxy.cut();
    await executor.stop();
    expect(await (await operator(server.port)).addresses(folder)).toEqual([]);
  });
});

it("warns of a server that speaks another protocol", async () => {
  const stranger = createServer((socket) => socket.on("error", () => {}).end(Buffer.from([0, 0, 0, 1, 7])));
  await once(stranger.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void stranger.close());
  const watcher = watch(`zookeeper://127.0.0.1:${(stranger.address() as AddressInfo).port}`);
  await expect.poll(watcher.warned).toMatch(/answer that could not be read/);
});
