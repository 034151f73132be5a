import { describe } from "vitest";
import { runCli } from "../support/process.js";
import { it, SECRET } from "./kit.js";
import { post, ScriptedInstance, TOKEN } from "./scripted-instance.js";

const END = "----------- xxl-job job execute end(finish) -----------";

describe.concurrent("a run", () => {
  it.for(["2.2", "2.5", "3.4", "go"] as const)("ends as an executor of %s says", async (version, { site, expect }) => {
    const instance = await site.instance([await site.gateway()], version);
    const ids = [
      await site.start("echo", "订单 <7>"),
      await site.start("fail", "no stock"),
      await site.start("absent", ""),
    ];
    const [echoed, failed, absent] = await Promise.all(ids.map((id) => site.ended(id)));

    expect(echoed).toMatchObject({ state: "succeeded", result: "订单 <7>" });
    expect(await site.logOf(ids[0])).toEqual(["start", "Param:订单 <7>", END]);
    expect(failed).toMatchObject({
      state: "failed",
      error: { message: "java.lang.IllegalStateException: no stock", stack: expect.stringContaining("Jobs.java:1") },
    });
    expect(absent.error?.message).toBe(
      `The instance ${instance.address} refused the run: job handler [absent] not found.`,
    );
    await expect.poll(() => instance.answers.filter((code) => code === 200)).toHaveLength(2);
  });

  it("names its instance, and calls only a named handler whatever its data says", async ({ site, expect }) => {
    const instance = await site.instance([await site.gateway()]);
    const data = { param: { a: 1 }, jobId: 12, glueType: "GLUE_SHELL", glueSource: "echo" };
    const run = await site.ended(await site.start("echo", "", { data, timeout: "90500ms" }));

    expect(instance.runs).toEqual([
      {
        jobId: 12,
        executorHandler: "echo",
        executorParams: '{"a":1}',
        executorBlockStrategy: "SERIAL_EXECUTION",
        executorTimeout: 0,
        logId: expect.toSatisfy(Number.isSafeInteger),
        logDateTime: Date.parse(run.scheduledAt),
        glueType: "BEAN",
        glueSource: "",
        glueUpdatetime: 0,
        broadcastIndex: 0,
        broadcastTotal: 1,
      },
    ]);
    const host = new URL(instance.address).host.replace(":", "-");
    expect(run.host).toBe(host);
    expect(await site.scheduler.executors.list()).toMatchObject([{ pool: "shop", host, address: instance.address }]);
    expect((await site.scheduler.jobs.get('echo ""'))?.status.orphaned).toBeFalsy();
  });

  it("shows its log while it runs, and is cancelled alone among its job's runs", async ({ site, expect }) => {
    const instance = await site.instance([await site.gateway()], "3.4");
    const first = await site.start("hold", "a", { overlap: "allow" });
    const { id: second } = await site.scheduler.jobs.run('hold "a"', { data: { param: "b" } });
    await expect.poll(() => instance.runs).toHaveLength(2);
    await expect.poll(() => site.logOf(second)).toEqual(["start", "Param:b"]);
    instance.log("b", "half way");
    await expect.poll(() => site.logOf(second)).toEqual(["start", "Param:b", "half way"]);

    await site.scheduler.runs.cancel(first);
    expect((await site.ended(first)).state).toBe("cancelled");
    instance.finish("b");
    expect(await site.ended(second)).toMatchObject({ state: "succeeded", result: "finished b" });
    expect(instance.kills).toHaveLength(1);
  });

  it("times out and is retried", async ({ site, expect }) => {
    const instance = await site.instance([await site.gateway()]);
    const run = await site.ended(
      await site.start("hold", "a", { timeout: "1s", retry: { maxAttempts: 2, backoff: "1ms" } }),
    );
    expect(run).toMatchObject({ state: "timed-out", attempt: 2 });
    expect(new Set(instance.runs.map(({ logId }) => logId)).size).toBe(2);
    expect(instance.kills).toHaveLength(2);
  });

  it.for([
    ["cancelled", { overlap: "replace" }],
    ["timed-out", { timeout: "1s" }],
  ] as const)("follows one that is %s only when that has really ended", async ([state, job], { site, expect }) => {
    const instance = await site.instance([await site.gateway()]);
    const first = await site.start("stubborn", "a", job);
    await expect.poll(() => instance.runs).toHaveLength(1);
    await site.scheduler.jobs.run('stubborn "a"', { data: { param: "b" } });
    await expect.poll(() => instance.kills).toHaveLength(1);
    // Each line takes another look at the killed thread, which is idle to all appearances.
    for (const line of ["1", "2", "3", "4", "5"]) {
      instance.log("a", line);
      await expect.poll(() => site.logOf(first)).toContain(line);
    }
    expect(instance.runs).toHaveLength(1);

    instance.finish("a");
    expect((await site.ended(first)).state).toBe(state);
    await expect.poll(() => instance.runs).toHaveLength(2);
  });

  it("goes where its route says", async ({ site, expect }) => {
    const gateway = await site.gateway();
    const instances = [await site.instance([gateway]), await site.instance([gateway]), await site.instance([gateway])];
    const counts = (param) => instances.map(({ runs }) => runs.filter((run) => run.executorParams === param).length);
    for (const route of ["round-robin", "first", "consistent-hash", "random", "least-busy"]) {
      await site.ended(await site.start("echo", route, { route }));
      for (let i = 0; i < 2; i++) await site.ended((await site.scheduler.jobs.run(`echo "${route}"`)).id);
      expect(counts(route).reduce((sum, count) => sum + count)).toBe(3);
    }
    expect([counts("round-robin"), counts("first"), Math.max(...counts("consistent-hash"))]).toEqual([
      [1, 1, 1],
      [3, 0, 0],
      3,
    ]);

    await site.start("echo", "all", { route: "broadcast" });
    await expect.poll(() => counts("all")).toEqual([1, 1, 1]);
    const parts = instances.map(({ runs }) => `${runs.at(-1).broadcastIndex}/${runs.at(-1).broadcastTotal}`);
    expect(parts).toEqual(["0/3", "1/3", "2/3"]);
  });
});

describe.concurrent("the admin's side", () => {
  it("refuses a wrong token and malformed requests", async ({ site, expect }) => {
    const { url } = await site.gateway();
    const good = { registryGroup: "EXECUTOR", registryKey: "shop", registryValue: "http://127.0.0.1:1/" };
    const answers = await Promise.all([
      post(`${url}/api/registry`, good, "another"),
      post(`${url}/api/registry`, good, ""),
      post(`${url}/api/registry`, { ...good, registryKey: " " }),
      post(`${url}/api/registry`, { ...good, registryValue: "ftp://127.0.0.1/" }),
      post(`${url}/api/registry`, undefined),
      post(`${url}/api/callback`, [{ logId: 1 }]),
      post(`${url}/jobinfo/add`, {}),
    ]);
    const faults = [
      "token is wrong",
      "token is wrong",
      "registryKey",
      "not an address",
      "not JSON",
      "handleCode",
      "Only POST",
    ];
    expect(answers).toEqual(faults.map((fault) => ({ code: 500, msg: expect.stringContaining(fault) })));
    await expect.poll(async () => (await fetch(`${url}/health/ready`)).status).toBe(200);
    expect(await site.scheduler.executors.list()).toEqual([]);
  });

  it("gives no work to an instance that refuses its token, and says why", async ({ site, expect, onTestFinished }) => {
    const { url, process } = await site.gatewayProcess();
    const instance = new ScriptedInstance("2.5", "another");
    onTestFinished(() => instance.stop());
    instance.admins = [url];
    await instance.listen();
    await instance.register();
    await process.waitFor(/of shop gets no work: The access token is wrong/);
    expect(await site.ready()).toEqual([]);
    expect(process.output).not.toContain(TOKEN);
  });

  it.for([
    [undefined, "needs the executors' access token"],
    ["default_token", "everyone knows"],
  ])("does not start with the token %s", async ([token, fault], { expect }) => {
    const env = { CARILLON_SECRET: SECRET, CARILLON_XXL_JOB_TOKEN: token };
    const { code, stderr } = await runCli(["gateway", "xxl-job", "--listen", "0", "--scheduler", "127.0.0.1:1"], {
      env,
    });
    expect([code, stderr]).toEqual([2, expect.stringContaining(fault!)]);
  });
});
