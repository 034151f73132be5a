import { describe } from "vitest";
import { type Api, connect, type Run, task } from "../../src/index.js";
import { saveExecutorEnd } from "../../src/store/cluster/executors.js";
import { startZooKeeper } from "../support/servers/index.js";
import { describeEachStore, describeWith, freshUrl } from "../support/stores.js";
import { type Cluster, it, SERVERS } from "./kit.js";

const concurrency = 5;

async function allRuns(api: Api, state: Run["state"][]) {
  return (await api.runs.list({ state, limit: 1000 })).items;
}

const scheduleQuick = (api: Api, by: string, more = {}) =>
  api.runs.schedule(
    "quick",
    Array.from({ length: 900 }, () => ({ data: { at: 400, by }, ...more })),
  );

/** A sound executor for the same task. It notes what it runs. */
async function successor(c: Cluster, scheduler: string) {
  const ran: string[] = [];
  await c.executor("successor", { scheduler, tasks: [task("quick", ({ runId }) => void ran.push(runId))] });
  return ran;
}

it("gives up the runs of an executor on the word of the node before it", async ({ c, expect }) => {
  c.store = await freshUrl("sqlite");
  const first = await c.node();
  const doomed = await c.remoteExecutor({ scheduler: first.url });
  const { id } = await first.runs.schedule("hang");
  await doomed.waitFor(/started/);
  const executor = (await first.runs.get(id))!.executor!;
  await first.stop();
  await doomed.kill();

  const second = await c.node();
  const peer = second.node.fleet.peer(executor);
  await saveExecutorEnd(second.node.services.db, { id: executor, ending: "lost", at: Date.now() });
  expect([(await second.runs.wait(id)).state, peer.recordedLost]).toEqual(["lost", true]);
});

describe.concurrent("an executor that is killed among quick tasks", () => {
  async function expectFewLost(c: Cluster, api: Api & { url: string }, expect: any) {
    const ran = await successor(c, api.url);
    await expect.poll(() => allRuns(api, ["pending", "running"])).toEqual([]);
    const lost = await allRuns(api, ["lost"]);
    expect(lost.length).toBeGreaterThan(0);
    expect(lost.length).toBeLessThanOrEqual(2 * concurrency);
    expect(lost.map((run) => run.startedAt)).toEqual(lost.map(() => null));
    // It started 400. So none of those ran again, and all the others ran but for those in doubt.
    expect(ran.length).toBeLessThanOrEqual(500);
    expect(await allRuns(api, ["succeeded"])).toHaveLength(900 - lost.length);
  }

  it("loses no more than twice its concurrency, whatever the number of nodes", async ({ c, expect }) => {
    c.store = await freshUrl("sqlite");
    const [a] = await Promise.all([c.node(), c.node(), c.node()]);
    await c.balanced(a, 3);
    const doomed = await c.remoteExecutor({ scheduler: a.url, concurrency });
    await c.linked(a, 3);
    await scheduleQuick(a, "dying");
    await doomed.exited;
    await expectFewLost(c, a, expect);
  });

  describeEachStore(
    "with a node",
    (store) => {
      it("loses no more if it is inside the node, of that node's runs and of those sent through the store", async ({
        c,
        expect,
      }) => {
        c.store = await store.freshUrl();
        const a = await c.node();
        const doomed = await c.remoteExecutor({ store: c.store, concurrency } as object);
        await c.linked(a, 2);
        await c.balanced(a, 2);
        await scheduleQuick(a, "dying");
        await doomed.exited;
        await expectFewLost(c, a, expect);
      });

      it("loses no more if the node that had all its results is killed at the same moment", async ({ c, expect }) => {
        c.store = await store.freshUrl();
        const node = await c.remoteExecutor({ store: c.store, pool: "other", listen: "127.0.0.1:0" } as object);
        const [, scheduler] = await node.waitFor(/serves (\S+)\n/);
        const doomed = await c.remoteExecutor({ scheduler, concurrency });
        const client = connect({ store: c.store });
        await scheduleQuick(client, "blocking").finally(() => client.close());
        await doomed.waitFor(/stopped in/);
        await Promise.all([node.kill(), doomed.kill()]);
        await expectFewLost(c, await c.node(), expect);
      });
    },
    { kinds: ["sqlite", ...SERVERS.kinds] },
  );
});

describe.concurrent("a task that blocks its executor", () => {
  it.beforeEach(async ({ c }) => void (c.store = await freshUrl("sqlite")));

  it("has a start time and a timeout, and the queue behind it goes elsewhere", async ({ c, expect }) => {
    const a = await c.node();
    const blocked = await c.remoteExecutor({ scheduler: a.url, concurrency });
    await scheduleQuick(a, "blocking", { timeout: "1s" });
    const [, id] = await blocked.waitFor(/stopped in (\S+)\n/);
    await successor(c, a.url);
    await expect.poll(() => a.runs.get(id!)).toMatchObject({ stopping: "timed-out", startedAt: expect.any(String) });
    await expect
      .poll(async () => (await allRuns(a, ["pending", "running"])).length)
      .toBeLessThanOrEqual(2 * concurrency);
    expect((await allRuns(a, ["running"])).filter((run) => run.startedAt).map((run) => run.id)).toEqual([id]);
    blocked.child.stdin.write("!");
    await expect.poll(() => allRuns(a, ["succeeded"])).toHaveLength(899);
    expect(await a.runs.get(id!)).toMatchObject({ state: "timed-out", attempt: 1 });
  });

  it("can be given up by force, which frees its job", async ({ c, expect }) => {
    const a = await c.node();
    const blocked = await c.remoteExecutor({ scheduler: a.url });
    await a.jobs.put({ name: "block" });
    const { id } = await a.jobs.run("block");
    await blocked.waitFor(/started/);
    await c.executor("sound", { scheduler: a.url, tasks: [task("block", () => "sound")] });
    await expect
      .poll(async () => (await a.executors.list()).map(({ state }) => state).sort())
      .toEqual(["ready", "unresponsive"]);
    const next = await a.jobs.run("block");
    await a.runs.cancel(id, { force: true });
    await expect.poll(() => a.runs.get(next.id)).toMatchObject({ result: "sound" });
    expect(await a.runs.get(id)).toMatchObject({ state: "cancelled", reason: "it was given up by force" });
  });

  /** The second process is killed after the first loses its link, so its run is lost only when the first's would have been. */
  async function outlivesTheDead(
    c: Cluster,
    api: Api,
    start: (name: string) => any,
    unlink: () => unknown,
    expect: any,
  ) {
    const [busy, dead] = await Promise.all([start("busy"), start("dead")]);
    const canary = await api.runs.schedule("hang", { executor: "dead" });
    await dead.waitFor(/started/);
    const run = await api.runs.schedule("block", { executor: "busy", recover: true });
    await busy.waitFor(/started/);
    await expect.poll(() => api.runs.get(run.id)).toMatchObject({ startedAt: expect.any(String) });
    await unlink();
    await dead.kill();
    await expect.poll(() => api.runs.get(canary.id)).toMatchObject({ state: "lost" });
    expect(await api.runs.get(run.id)).toMatchObject({ state: "running", attempt: 1 });
    busy.child.stdin.write("!");
    await expect.poll(() => api.runs.get(run.id)).toMatchObject({ result: "unblocked", attempt: 1 });
    expect(c.logged.join()).not.toContain("No link to");
  }

  const dropLinks = (a: Awaited<ReturnType<Cluster["node"]>>) => () =>
    a.node.fleet.linked.find(({ pool }) => pool === "busy")!.channel!.close("the test has broken it");

  it("is not lost when its links break", async ({ c, expect }) => {
    const a = await c.node();
    await outlivesTheDead(c, a, (name) => c.remoteExecutor({ name, scheduler: a.url }), dropLinks(a), expect);
  });

  describeWith(["zookeeper"], "with ZooKeeper", () => {
    it("is not lost, even if it cannot dial a node", async ({ c, expect }) => {
      const registry = (await c.server(startZooKeeper())).url;
      const a = await c.node({ registry }, { breakable: ["links"] });
      const start = (name: string) => c.remoteExecutor({ name, registry, listen: "127.0.0.1:0" });
      await outlivesTheDead(c, a, start, () => (a.links.refuse(), dropLinks(a)()), expect);
    });
  });

  it("is not lost when the executor is inside a node, which loses its lease", async ({ c, expect }) => {
    const a = await c.node();
    const start = (pool: string) => c.remoteExecutor({ pool, store: c.store } as object);
    const loseLease = () => expect.poll(() => a.node.fleet.linked.map(({ pool }) => pool)).toEqual(["dead"]);
    await outlivesTheDead(c, a, start, loseLease, expect);
  });
});
