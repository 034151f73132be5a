import { describe } from "vitest";
import { freshUrl } from "../support/stores.js";
import { it, tickers } from "./kit.js";

const jobs = tickers(4);

describe.concurrent("executors", () => {
  it.beforeEach(async ({ c }) => void (c.store = await freshUrl("sqlite")));

  it("lose nothing to a task that runs for long, blocks the event loop or is frozen", async ({ c, expect }) => {
    const [a, b] = await Promise.all([c.node(), c.node()]);
    await c.executor("e", { scheduler: a.url });
    const remotes = await Promise.all(
      ["blocked", "frozen"].map((name) => c.remoteExecutor({ name, scheduler: a.url })),
    );
    await c.linked(a, 2, 2, 2);
    const held = await c.holdEveryShard(a);
    const runs = await a.runs.schedule(
      "block",
      ["blocked", "frozen"].map((executor) => ({ executor, recover: true })),
    );
    for (const remote of remotes) await remote.waitFor(/started/);
    remotes[1]!.signal("SIGSTOP");
    await expect
      .poll(async () => (await b.executors.list()).map((executor) => executor.state))
      .toEqual(["unresponsive", "ready", "unresponsive"]);
    await a.stop();
    await c.outlastVerdicts(b);

    for (const [i, remote] of remotes.entries()) {
      expect(await b.runs.get(runs[i]!.id)).toMatchObject({ state: "running", attempt: 1 });
      remote.signal("SIGCONT");
      remote.child.stdin.write("!");
      await expect.poll(() => b.runs.get(runs[i]!.id)).toMatchObject({ result: "unblocked", attempt: 1 });
      expect(remote.stdout.match(/started/g)).toHaveLength(1);
    }
    c.open("gate");
    await c.succeedOnce(b, held);
  });

  it("cost no attempt when they stop while dispatches are on their way", async ({ c, expect }) => {
    const a = await c.node({}, { breakable: ["links"] });
    const leaver = await c.executor("leaver", { scheduler: a.url });
    a.on("run:started", ({ executor }) => executor === leaver.id && a.links.blackHole());
    const { id } = await a.runs.schedule("work", {});
    await expect.poll(() => a.runs.get(id)).toMatchObject({ state: "running" });
    await a.node.engine.idle();
    await leaver.stop();
    a.links.heal();
    await c.executor("stayer", { scheduler: a.url });
    await c.succeedOnce(a, new Set([id]));
  });

  it("stop a cancelled run whose dispatch had to be sent again", async ({ c, expect }) => {
    const a = await c.node({}, { breakable: ["links"] });
    await c.executor("e", { scheduler: a.url });
    await c.linked(a, 1);
    a.on("run:started", () => a.links.refuse());
    const { id } = await a.runs.schedule("work", { data: { gate: "gate" } });
    await expect.poll(() => a.runs.get(id)).toMatchObject({ attempt: 1 });
    await a.runs.cancel(id);
    await a.node.engine.idle();
    a.links.heal();
    // If the node was held up for seconds, it has given the run up instead.
    await expect.poll(async () => c.starts[0]?.aborted ?? (await a.runs.get(id))!.state !== "running").toBe(true);
  });

  it("give up a run by force although they were out of reach at the time", async ({ c, expect }) => {
    const a = await c.node({}, { breakable: ["links"] });
    await c.executor("e", { scheduler: a.url, concurrency: 1 });
    await a.jobs.put({ name: "work" });
    const stuck = await a.jobs.run("work", { data: { gate: "never" } });
    await expect.poll(() => c.starts.length).toBe(1);
    a.links.blackHole();
    await a.runs.cancel(stuck.id, { force: true });
    await expect.poll(async () => (await a.runs.get(stuck.id))!.finishedAt).not.toBeNull();
    await a.node.engine.idle();
    a.links.cut();
    a.links.heal();
    const next = await a.jobs.run("work");
    await expect.poll(() => a.runs.get(next.id)).toMatchObject({ state: "succeeded" });
    expect(c.starts[0]).toMatchObject({ aborted: true, ended: false });
  });

  it("spend none of a run's timeout while its dispatch is held up", async ({ c, expect }) => {
    const a = await c.node({ tasks: [c.work("a", "overdue")] }, { breakable: ["links"] });
    await c.executor("e", { scheduler: a.url });
    a.on("run:started", () => a.links.blackHole());
    const { id } = await a.runs.schedule("work", { timeout: "1s" });
    await expect.poll(() => a.runs.get(id)).toMatchObject({ state: "running" });
    // A later run with the same timeout does start, inside the node, and the node stops that one.
    const later = await a.runs.schedule("overdue", { timeout: "1s", data: { gate: "gate" } });
    await expect.poll(() => a.runs.get(later.id)).toMatchObject({ stopping: "timed-out" });
    expect(await a.runs.get(id)).not.toHaveProperty("stopping");
  });

  it("have a late result attached to its own attempt, and never to a newer one", async ({ c, expect }) => {
    const a = await c.node({}, { breakable: ["links"] });
    const cutOff = await c.executor("cut off", { scheduler: a.url });
    const [recovered, givenUp] = await a.runs.schedule("work", [
      { data: { gate: "gate" }, recover: true },
      { data: { gate: "gate" } },
    ]);
    await expect.poll(() => c.starts.length).toBe(2);
    a.links.refuse();
    await expect.poll(() => a.runs.get(givenUp!.id)).toMatchObject({ state: "lost" });
    const other = await c.executor("other", { scheduler: a.node.parts.listener!.url });
    await expect.poll(() => c.starts.length).toBe(3);

    c.open("gate 1");
    a.links.heal();
    const attempts = async () => (await a.runs.get(recovered!.id))!.attempts.map((each) => [each.executor, each.state]);
    await expect.poll(attempts).toEqual([
      [cutOff.id, "succeeded"],
      [other.id, "running"],
    ]);
    await expect.poll(() => a.runs.get(givenUp!.id)).toMatchObject({ state: "succeeded", result: "cut off" });
    c.open("gate 2");
    await expect.poll(() => a.runs.get(recovered!.id)).toMatchObject({ state: "succeeded", result: "other" });
  });

  it("get a task during a deploy only if they have it", async ({ c, expect }) => {
    const [a] = await Promise.all([c.node(), c.node()]);
    await c.executor("old", { scheduler: a.url, tasks: [c.work("old", "other work")] });
    const ids = new Set((await a.runs.schedule("work", Array(120).fill({}))).map(({ id }) => id));
    await c.executor("new", { scheduler: a.url });
    await c.succeedOnce(a, ids);
    expect(new Set(c.starts.map((start) => start.by))).toEqual(new Set(["new"]));
  });

  it("follow the nodes when every address is replaced, one by one or all at once", async ({ c }) => {
    const first = await c.node();
    const balancer = await c.proxy(Number(new URL(first.url).port));
    await c.executor("e", { scheduler: balancer.through(first.url) });
    await first.jobs.put(jobs);
    const held = await c.holdEveryShard(first);
    const second = await c.node();
    await c.linked(second, 2);
    await first.stop();
    await c.keepFiring(jobs);
    await second.stop();
    const third = await c.node();
    balancer.retarget(Number(new URL(third.url).port));
    await c.keepFiring(jobs);
    c.open("gate");
    await c.succeedOnce(third, held);
    await c.firedEachInstantOnce(third, jobs);
  });

  it("report a node that they cannot reach", async ({ c, expect }) => {
    const [a, b] = await Promise.all([c.node(), c.node({}, { breakable: ["links"] })]);
    b.links.refuse();
    await c.executor("e", { scheduler: a.url });
    await expect.poll(() => c.logged.join("\n")).toContain(`Could not reach ${b.url}`);
  });

  it("keep working while the secret is rotated", async ({ c, expect }) => {
    const [older, newer] = ["the older secret of the cluster", "the newer secret of the cluster"];
    let node = await c.node({ secret: older });
    let executor = await c.executor("e", { scheduler: node.url, secret: older });
    await node.jobs.put(jobs);
    for (const secret of [[older, newer], [newer, older], [newer]]) {
      const next = await c.node({ secret });
      await c.linked(next, 2);
      await node.stop();
      node = next;
      const stale = executor;
      executor = await c.executor("e", { scheduler: node.url, secret });
      await c.linked(node, 1, 1);
      await stale.stop();
      await c.keepFiring(jobs, 1);
    }
    await c.firedEachInstantOnce(node, jobs);
    expect(c.logged.filter((line) => /secret/.test(line))).toEqual([]);
    await expect(c.executor("e", { scheduler: node.url, secret: older })).rejects.toThrow(/secret/);
  });
});
