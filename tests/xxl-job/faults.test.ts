import { join } from "node:path";
import { describe } from "vitest";
import { freePort, tempDir } from "../support/process.js";
import { it } from "./kit.js";

const END = "----------- xxl-job job execute end(finish) -----------";
/** A run that the nodes took for lost would be sent again. */
const RECOVERS = { recover: true };
const paramsOf = ({ runs }) => runs.map((run) => run.executorParams).sort();

describe.concurrent("when an instance", () => {
  it("dies, its run is lost and recovers elsewhere, and the next goes there at no cost", async ({ site, expect }) => {
    const gateway = await site.gateway();
    const [dying, other] = [await site.instance([gateway]), await site.instance([gateway])];
    const held = await site.start("hold", "a", { route: "first", ...RECOVERS });
    await expect.poll(() => dying.runs).toHaveLength(1);
    dying.stop();
    expect(await site.ended(await site.start("echo", "b", { route: "first" }))).toMatchObject({
      state: "succeeded",
      attempt: 1,
    });

    await expect.poll(() => paramsOf(other)).toEqual(["a", "b"]);
    other.finish("a");
    expect((await site.ended(held)).attempts.map(({ state }) => state)).toEqual(["lost", "succeeded"]);
    await expect.poll(() => site.scheduler.executors.list()).toMatchObject([{ address: other.address }]);
  });

  it("restarts on the same address, its run is lost", async ({ site, expect }) => {
    const instance = await site.instance([await site.gateway()]);
    const held = await site.start("hold", "a");
    await expect.poll(() => instance.runs).toHaveLength(1);
    instance.restart();
    expect(await site.ended(held)).toMatchObject({
      state: "lost",
      error: { message: expect.stringContaining("restarted") },
    });
    expect((await site.ended(await site.start("echo", "b"))).state).toBe("succeeded");
  });

  it("was only cut off, its result replaces the loss", async ({ site, expect }) => {
    const instance = await site.instance([await site.gateway()]);
    const held = await site.start("hold", "a");
    await expect.poll(() => instance.runs).toHaveLength(1);
    instance.closePort();
    expect((await site.ended(held)).state).toBe("lost");
    await instance.listen();
    instance.finish("a");
    await expect.poll(() => instance.answers).toContain(200);
    expect(await site.ended(held)).toMatchObject({ state: "succeeded", result: "finished a" });
  });

  it("is frozen, it gets no work and keeps its run", async ({ site, expect }) => {
    const instance = await site.instance([await site.gateway()]);
    const held = await site.start("hold", "a");
    await expect.poll(() => instance.runs).toHaveLength(1);
    let thaw;
    instance.frozen = new Promise((resolve) => (thaw = resolve));
    await expect.poll(() => site.ready()).toEqual([]);
    thaw();
    await expect.poll(() => site.ready()).toEqual([instance.address]);
    instance.finish("a");
    expect(await site.ended(held)).toMatchObject({ state: "succeeded", attempt: 1 });
  });

  it("stops in good order, it gets no work, and its runs end as it says", async ({ site, expect }) => {
    const instance = await site.instance([await site.gateway()]);
    const ids = [await site.start("hold", "a"), await site.start("hold", "b")];
    await expect.poll(() => instance.runs).toHaveLength(2);
    await instance.register("registryRemove");
    await expect.poll(() => site.ready()).toEqual([]);
    instance.closePort();
    instance.finish("a");
    instance.finish("b", 500, "web container destroy and kill the job. [job running, killed]");
    expect([(await site.ended(ids[0])).state, (await site.ended(ids[1])).state]).toEqual(["succeeded", "lost"]);
    await expect.poll(() => site.scheduler.executors.list()).toEqual([]);
  });
});

describe.concurrent("when a gateway", () => {
  it("dies after killing a handler that goes on, the job's next run still waits", async ({ site, expect }) => {
    const gateway = await site.gatewayProcess();
    const instance = await site.instance([gateway]);
    const first = await site.start("stubborn", "a", { timeout: "1s" });
    await expect.poll(() => instance.kills).toHaveLength(1);
    await gateway.process.kill();
    await site.gatewayProcess(gateway.url);
    await site.scheduler.jobs.run('stubborn "a"', { data: { param: "b" } });
    // Each line takes another look at the idle thread.
    for (const line of ["1", "2", "3", "4", "5", "6"]) {
      instance.log("a", line);
      await expect.poll(() => site.logOf(first)).toContain(line);
    }
    expect(instance.runs).toHaveLength(1);
    instance.finish("a");
    // This gateway did not interrupt it, and so takes the handler's word.
    expect((await site.ended(first)).state).toBe("succeeded");
    await expect.poll(() => instance.runs).toHaveLength(2);
  });

  it.for(["SIGKILL", "SIGTERM"] as const)(
    "restarts after %s, nothing is lost or sent twice",
    async (signal, { site, expect }) => {
      const gateway = await site.gatewayProcess();
      const instance = await site.instance([gateway]);
      const [early, late, cancelled] = await Promise.all(
        ["a", "b", "c"].map((each) => site.start("hold", each, RECOVERS)),
      );
      await expect.poll(() => instance.runs).toHaveLength(3);
      await expect.poll(() => site.logOf(late)).toHaveLength(2);
      await gateway.process.kill(signal);
      instance.finish("a");
      await site.scheduler.runs.cancel(cancelled);
      const waiting = await site.start("echo", "d");

      // The instance does not register again.
      await site.gatewayProcess(gateway.url);
      expect(await site.ended(early)).toMatchObject({ state: "succeeded", attempt: 1, result: "finished a" });
      expect((await site.ended(cancelled)).state).toBe("cancelled");
      expect((await site.ended(waiting)).state).toBe("succeeded");
      instance.finish("b");
      expect(await site.ended(late)).toMatchObject({ state: "succeeded", attempt: 1 });
      expect(await site.logOf(late)).toEqual(["start", "Param:b", END]);
      expect(paramsOf(instance)).toEqual(["a", "b", "c", "d"]);
      expect(instance.kills).toHaveLength(1);
      await expect.poll(() => site.scheduler.executors.list()).toMatchObject([{ state: "ready" }]);
    },
  );

  it("restarts together with the only node, nothing is lost or sent twice", async ({ site, expect }) => {
    const options = { store: `sqlite:${join(tempDir(), "store.db")}`, listen: `127.0.0.1:${await freePort()}` };
    const node = await site.node(options);
    const gateway = await site.gatewayProcess();
    const instance = await site.instance([gateway]);
    const ids = [await site.start("hold", "a", RECOVERS), await site.start("hold", "b", RECOVERS)];
    await expect.poll(() => instance.runs).toHaveLength(2);

    // The gateway has this callback when it dies, and must not have accepted it.
    await node.stop();
    instance.finish("a");
    await expect.poll(() => instance.answers[0]).toBe(500);
    await gateway.process.kill();
    await site.node(options);
    await site.gatewayProcess(gateway.url);
    await instance.register();
    instance.finish("b");
    for (const id of ids) expect(await site.ended(id)).toMatchObject({ state: "succeeded", attempt: 1 });
    expect(paramsOf(instance)).toEqual(["a", "b"]);
  });

  it("restarts together with an instance, the run is lost", async ({ site, expect }) => {
    const gateway = await site.gateway();
    const instance = await site.instance([gateway]);
    const held = await site.start("hold", "a");
    await expect.poll(() => instance.runs).toHaveLength(1);
    await gateway.stop();
    instance.restart();
    await site.gateway();
    expect((await site.ended(held)).state).toBe("lost");
    expect(instance.runs).toHaveLength(1);
  });

  it("is killed beside another, that takes over; till then instances may call either", async ({ site, expect }) => {
    const store = `sqlite:${join(tempDir(), "store.db")}`;
    await site.node({ store });
    const active = await site.gatewayProcess();
    const standby = await site.gateway();
    await site.node({ store });
    await expect.poll(async () => (await fetch(`${standby.url}/health/ready`)).status).toBe(200);
    const instance = await site.instance([standby]);
    await instance.register();
    expect((await site.ended(await site.start("echo", "a", { route: "broadcast" }))).part).toEqual({
      index: 0,
      total: 1,
    });
    await expect.poll(() => instance.answers).toContain(200);

    const held = await site.start("hold", "b", RECOVERS);
    await expect.poll(() => instance.runs).toHaveLength(2);
    await active.process.kill();
    expect((await site.ended(await site.start("echo", "c"))).state).toBe("succeeded");
    instance.finish("b");
    expect(await site.ended(held)).toMatchObject({ state: "succeeded", attempt: 1 });
    expect(paramsOf(instance)).toEqual(["a", "b", "c"]);
  });

  it("freezes beside another, it sends nothing when it wakes", async ({ site, expect }) => {
    const active = await site.gatewayProcess();
    const standby = await site.gateway();
    const instance = await site.instance([active]);
    const held = await site.start("hold", "a", RECOVERS);
    await expect.poll(() => instance.runs).toHaveLength(1);
    active.process.signal("SIGSTOP");
    const stranded = await site.start("echo", "stranded");
    instance.admins = [standby.url];
    instance.finish("a");
    expect(await site.ended(held)).toMatchObject({ state: "succeeded", attempt: 1 });

    active.process.signal("SIGCONT");
    await active.process.waitFor(/is standing by/);
    expect((await site.ended(await site.start("echo", "b"))).state).toBe("succeeded");
    // On a slow machine the node may have noticed the silence first, and kept that run for the other gateway.
    const [one, other] = await Promise.all([held, stranded].map((id) => site.scheduler.runs.get(id)));
    const wasSentToIt = one!.executor === other!.executor;
    await expect.poll(() => paramsOf(instance)).toEqual(wasSentToIt ? ["a", "b"] : ["a", "b", "stranded"]);
    expect(await site.ready()).toEqual([instance.address]);
  });
});
