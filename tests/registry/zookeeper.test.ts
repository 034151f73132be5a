import zookeeper from "node-zookeeper-client";
import { afterAll, beforeAll, beforeEach, expect, it } from "vitest";
import { startZooKeeper, type ZooKeeperServer } from "../support/servers/index.js";
import { describeWith } from "../support/stores.js";
import { operator, register, SERVER_SETTINGS, watch } from "./harness.js";

describeWith(["zookeeper", "java"], "the ZooKeeper registry", () => {
  let server: ZooKeeperServer;
  let tests = 0;
  let url: string;
  let root: string;
  beforeAll(async () => void (server = await startZooKeeper({ settings: SERVER_SETTINGS })));
  afterAll(() => server?.stop());
  beforeEach(() => {
    const chroot = `/missing/chroot${++tests}`;
    url = server.url + chroot;
    root = `${chroot}/job_registry`;
  });

  it("keeps sequential entries under /job_registry until they stop", async () => {
    const zk = await operator(server.port);
    const first = register(server.url, "10.0.0.1:7421", { pool: "firstExecutor" });
    await first.ready;
    await register(server.url, "wss://worker.example/link", { pool: "firstExecutor" }).ready;
    expect(await zk.entries("/job_registry/firstExecutor")).toEqual({
      "address-0000000000": "10.0.0.1:7421",
      "address-0000000001": "wss://worker.example/link",
    });
    await first.stop();
    expect(await zk.addresses("/job_registry/firstExecutor")).toEqual(["wss://worker.example/link"]);
    expect(first.warned()).toBe("");
  });

  it("follows pools of any name that come and go later", async () => {
    const watcher = watch(url);
    await watcher.ready;
    expect(watcher.lists).toEqual([[]]);
    const pools = ["..", "a%2Fb", "a/b", "结算", "🔔", "\uF8FF\uFFFD"];
    const executors = pools.map((pool) => register(url, "a:1", { pool }));
    await expect.poll(watcher.latest).toEqual(pools.map((pool) => `${pool} a:1`));
    await Promise.all(executors.map((executor) => executor.stop()));
    await expect.poll(watcher.latest).toEqual([]);
    expect(watcher.warnings).toEqual([]);
  });

  it("keeps clusters apart", async () => {
    await register(url, "a:1").ready;
    await register(url, "b:1", { cluster: "eu/west" }).ready;
    const watchers = [watch(url), watch(url, { cluster: "eu/west" })];
    await Promise.all(watchers.map(({ ready }) => ready));
    expect(watchers.map(({ lists }) => lists)).toEqual([[["billing a:1"]], [["billing b:1"]]]);
    expect(await (await operator(server.port)).addresses(`${root}@eu%2Fwest/billing`)).toEqual(["b:1"]);
  });

  it("closes its nodes to those without the credentials, and tells them so", async () => {
    url = `${server.url}/private`;
    root = "/private/job_registry";
    await register(url.replace("//", "//ops:hunter2@"), "a:1").ready;
    const zk = await operator(server.port, "ops:hunter2");
    for (const path of ["/private", root, `${root}/billing`, `${root}/billing/address-0000000000`]) {
      expect(await zk.call("getACL", path)).toMatchObject([{ id: { scheme: "digest" } }]);
    }
    const wrong = register(url, "b:1", { auth: "ops:hunter3" });
    const none = watch(url);
    await expect.poll(wrong.warned).toMatch(/credentials are wrong/);
    await expect.poll(none.warned).toMatch(/needs credentials/);
    expect(wrong.warned()).not.toMatch(/hunter/);
    expect(none.lists).toEqual([]);
    await expect.poll(watch(url, { auth: "ops:hunter2" }).latest).toEqual(["billing a:1"]);
  });

  it("works in a chroot whose parent is closed to it", async () => {
    const zk = await operator(server.port, "admin:secret");
    await zk.call("create", "/closed", zookeeper.ACL.CREATOR_ALL_ACL);
    await zk.call("create", "/closed/open");
    await register(`${server.url}/closed/open`, "a:1").ready;
    expect(await zk.addresses("/closed/open/job_registry/billing")).toEqual(["a:1"]);
  });

  it("repairs an entry that someone deletes or overwrites", async () => {
    const zk = await operator(server.port);
    const folder = `${root}/billing`;
    await register(url, "a:1").ready;
    await zk.call("remove", `${folder}/address-0000000000`);
    await expect.poll(() => zk.entries(folder)).toEqual({ "address-0000000001": "a:1" });
    await zk.call("setData", `${folder}/address-0000000001`, Buffer.from("elsewhere:1"));
    await expect.poll(() => zk.entries(folder)).toEqual({ "address-0000000002": "a:1" });
  });

  it("recovers when the whole tree is deleted", async () => {
    const zk = await operator(server.port);
    const watcher = watch(url);
    await Promise.all([watcher.ready, register(url, "a:1").ready]);
    const transaction = zk.transaction();
    for (const path of [`${root}/billing/address-0000000000`, `${root}/billing`, root]) transaction.remove(path, -1);
    await new Promise((resolve, reject) => transaction.commit((error) => (error ? reject(error) : resolve(null))));
    await register(url, "b:1").ready;
    await expect.poll(watcher.latest).toEqual(["billing a:1", "billing b:1"]);
  });

  it("replaces the entry of a process that died at the same address", async () => {
    const zk = await operator(server.port);
    await zk.call("mkdirp", `${root}/billing`);
    await zk.call("create", `${root}/billing/address-`, Buffer.from("a:1"), zookeeper.CreateMode.EPHEMERAL_SEQUENTIAL);
    await register(url, "a:1").ready;
    expect(await zk.entries(`${root}/billing`)).toEqual({ "address-0000000001": "a:1" });
  });

  it("lists once an address that two live executors advertise", async () => {
    const zk = await operator(server.port);
    await register(url, "a:1").ready;
    await register(url, "a:1").ready;
    await expect
      .poll(() => zk.entries(`${root}/billing`))
      .toEqual({ "address-0000000001": "a:1", "address-0000000002": "a:1" });
    await expect.poll(watch(url).latest).toEqual(["billing a:1"]);
  });

  it("reports each junk or unreadable entry once, and lists the rest", async () => {
    const zk = await operator(server.port, "other:secret");
    const folder = `${root}/billing`;
    await zk.call("mkdirp", folder);
    await zk.call("create", `${root}/closed`, zookeeper.ACL.CREATOR_ALL_ACL);
    await zk.call("create", `${folder}/address-closed`, Buffer.from("c:1"), zookeeper.ACL.CREATOR_ALL_ACL);
    await zk.call("create", `${folder}/address-empty`);
    await zk.call("create", `${folder}/address-binary`, Buffer.from([0xac, 0xed, 0, 5]));
    await zk.call("create", `${folder}/address-huge`, Buffer.alloc(500_000, "a"));
    await zk.call("create", `${folder}/lock`, Buffer.from("l:1"));
    const watcher = watch(url);
    await watcher.ready;
    await register(url, "a:1").ready;
    await expect.poll(watcher.latest).toEqual(["billing a:1"]);
    await zk.call("setData", `${folder}/address-empty`, Buffer.from("b:1\n"));
    await expect.poll(watcher.latest).toEqual(["billing a:1", "billing b:1"]);
    const ignored = watcher.warnings.map((warning) => /^Ignoring \S+\/(\S+) /.exec(warning)![1]!).sort();
    expect(ignored).toEqual(["address-binary", "address-closed", "address-empty", "address-huge", "closed", "lock"]);
  });
});
