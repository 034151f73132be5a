import { expect, it, onTestFinished } from "vitest";
import { type JobInput, startExecutor, startScheduler, task } from "../../src/index.js";
import { createLogger } from "../../src/runtime/logger.js";
import { at, historyOf, startKit, storyOf } from "../scheduler/kit.js";
import { startCli } from "../support/process.js";
import { describeEachStore } from "../support/stores.js";

const HOUR = 3600;
const hourly = (rest: object = {}): JobInput => ({
  name: "job",
  task: "work",
  triggers: [{ cron: "0 0 * * * ?" }],
  ...rest,
});
const lastHours = (count: number) => ({ from: at(-count * HOUR), to: at(-1) });

describeEachStore("backfill", (store) => {
  it.each(["job", "group"])("is held by a pause of its %s when the job has no triggers left", async (scope) => {
    const { s, calls } = await startKit(store);
    await s.jobs.put(hourly({ data: { takes: "1s" } }));
    await s.backfills.start("job", lastHours(2));
    await s.settle();
    await s.jobs.put(hourly({ triggers: [] }));
    await (scope === "job" ? s.jobs.pause("job") : s.groups.pause("default"));
    await s.advance("1m");
    expect(calls).toHaveLength(1);
    await (scope === "job" ? s.jobs.resume("job") : s.groups.resume("default"));
    await s.settle();
    expect(calls).toHaveLength(2);
  });

  it("runs past instants in order, at its rate, each with its trigger's data", async () => {
    const { s, calls } = await startKit(store);
    const triggers = [
      { name: "east", cron: "0 0 * * * ?", data: { side: "east" } },
      { name: "west", every: "90m", data: { side: "west" } },
    ];
    await s.jobs.put(hourly({ data: { kept: true }, triggers }));
    await s.settle();
    calls.length = 0;
    const started = await s.backfills.start("job", { ...lastHours(3), rate: 0.5 });
    expect(started).toMatchObject({ state: "running", total: 5, skipped: 0, startedBy: "library" });
    await s.advance("3s");
    expect(await s.backfills.get(started)).toMatchObject({
      succeeded: 2,
      open: 1,
      reached: at(-2 * HOUR).toISOString(),
    });
    await s.advance("1m");
    expect(calls.map((call) => `${call.at} ${call.scheduled / HOUR} ${call.data.side} ${call.data.kept}`)).toEqual([
      "0 -3 east true",
      "2 -3 west true",
      "4 -2 east true",
      "6 -1.5 west true",
      "8 -1 east true",
    ]);
    expect((await s.backfills.list({ job: "job" })).items).toMatchObject([
      { id: started.id, state: "completed", succeeded: 5, open: 0 },
    ]);
    expect((await historyOf(s, "job"))[0]).toMatchObject({ origin: "backfill", trigger: "east" });
    expect(await s.backfills.start("job", lastHours(3))).toMatchObject({ state: "completed", total: 0, skipped: 5 });
  });

  it("takes the instants that failed or were missed, under the schedule of their time, or else all", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put(hourly());
    await s.advance("1h");
    await s.jobs.put(hourly({ data: { fails: 1 } }));
    await s.advance("1h");
    await s.jobs.put(hourly());
    await s.jumpTo(at(4 * HOUR + 600));
    await s.jobs.put(hourly({ triggers: [{ cron: "0 30 * * * ?" }] }));
    await s.jobs.pause("job");
    await s.advance("1h");
    const range = { from: at(1), to: at(9 * HOUR) };

    const dry = await s.backfills.start("job", { ...range, dryRun: true });
    expect(dry).toMatchObject({ state: "dry-run", total: 2, skipped: 2, owed: 1, to: s.now().toISOString() });
    expect(dry.instants).toEqual(
      [2, 3].map((hour) => ({ scheduledAt: at(hour * HOUR).toISOString(), trigger: "cron" })),
    );
    expect((await s.backfills.list()).items).toEqual([]);

    calls.length = 0;
    await s.backfills.start("job", { ...range, all: true });
    await s.advance("5s");
    expect(calls).toEqual([]);
    await s.jobs.resume("job");
    await s.advance("5s");
    expect(calls.map((call) => call.scheduled / HOUR)).toEqual([4.5, 1, 2, 3, 4]);
  });

  it.each(["wait", "skip", "replace"])(
    "under overlap %s takes turns with live runs, and costs none",
    async (overlap) => {
      const { s, calls } = await startKit(store);
      await s.jobs.put(
        hourly({ overlap, data: { takes: "4m" }, triggers: [{ cron: "0 0/10 * * * ?", misfire: "skip" }] }),
      );
      await s.advance("11m");
      const { id } = await s.backfills.start("job", lastHours(0.5));
      await s.advance("24m");
      expect(calls.map((call) => `${call.at / 60}: ${call.scheduled / 60}`)).toEqual([
        "10: 10",
        "14: -30",
        "18: -20",
        "22: 20",
        "26: -10",
        "30: 30",
      ]);
      expect(new Set((await storyOf(s, "job")).map((line) => line.replace(/^\S+ /, "")))).toEqual(
        new Set(["succeeded"]),
      );
      expect(await s.backfills.get(id)).toMatchObject({ state: "completed", succeeded: 3 });
    },
  );

  it("leaves half of the pool to others where the job allows overlap", async () => {
    const { s, starts } = await startKit(store, { concurrency: 4 });
    await s.jobs.put(hourly({ overlap: "allow", data: { takes: "10s", fails: 1 } }));
    const { id } = await s.backfills.start("job", { ...lastHours(5), rate: 1 });
    await s.advance("1m");
    expect(starts()).toEqual([0, 1, 10, 11, 20]);
    expect(await s.backfills.get(id)).toMatchObject({ state: "completed", succeeded: 0, failed: 5 });
  });

  it("stops when it is cancelled or its job is deleted, and lets a running run finish", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put(hourly({ overlap: "allow", data: { takes: "10s" } }));
    const first = await s.backfills.start("job", { ...lastHours(30), rate: 0.1 });
    await s.advance("5s");
    await expect(s.backfills.start("job", lastHours(1))).rejects.toThrow(`the backfill ${first.id} is running`);
    expect(await s.backfills.cancel(first)).toMatchObject({ state: "cancelled" });
    await s.advance("1m");
    expect(calls).toHaveLength(1);
    expect(await s.backfills.cancel(first)).toMatchObject({ succeeded: 1, cancelled: 9, open: 0 });

    const second = await s.backfills.start("job", { ...lastHours(30), rate: 0.1 });
    await s.advance("5s");
    await s.jobs.delete("job");
    await s.advance("1m");
    expect(calls).toHaveLength(2);
    const page = await s.backfills.list({ limit: 1 });
    expect(page.items).toMatchObject([{ id: second.id, state: "cancelled", total: 29, succeeded: 1, open: 0 }]);
    expect(await s.backfills.list({ cursor: page.cursor! })).toMatchObject({ items: [{ id: first.id }], cursor: null });
  });

  it("ends with its job, also if one of that name is put again at once", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put(hourly({ data: { takes: "1s" } }));
    const { id } = await s.backfills.start("job", lastHours(5));
    await s.settle();
    await s.jobs.delete("job");
    await s.jobs.put(hourly());
    await s.advance("1m");
    expect(calls).toHaveLength(1);
    expect(await s.backfills.get(id)).toMatchObject({ state: "cancelled" });
  });

  it("keeps count while retention deletes its runs, and then refuses that range unless forced", async () => {
    const { s, calls } = await startKit(store, { retention: { maxRunsPerJob: 2 } });
    await s.jobs.put(hourly());
    await s.backfills.start("job", lastHours(2));
    await s.advance("1s");
    const { id } = await s.backfills.start("job", { ...lastHours(8), rate: 1 });
    await s.advance("3s");
    await expect.poll(() => storyOf(s, "job"), { timeout: 20_000 }).not.toContain(`${-5 * HOUR} succeeded`);
    await s.advance("1m");
    expect(await s.backfills.get(id)).toMatchObject({ state: "completed", total: 6, succeeded: 6, skipped: 2 });
    expect(calls.map((call) => call.scheduled / HOUR)).toEqual([-2, -1, -8, -7, -6, -5, -4, -3]);
    await expect(s.backfills.start("job", lastHours(8))).rejects.toThrow(/has been pruned.*--force/);
    expect(await s.backfills.start("job", { ...lastHours(8), force: true })).toMatchObject({ state: "running" });
  });

  it("reads dates in the job's zone, and refuses what makes no sense", async () => {
    const { s } = await startKit(store);
    await s.jobs.put([
      hourly({ triggers: [{ cron: "0 0 2 * * ?", timeZone: "Asia/Shanghai", exclude: [{ dates: ["2027-02-02"] }] }] }),
      { name: "busy", executor: "none", triggers: [{ cron: "* * * * * ?" }] },
      { name: "step", triggers: [{ dependsOn: ["job"] }] },
    ]);
    const dry = await s.backfills.start("job", { from: "2027-02-01", to: "2027-02-03", dryRun: true });
    expect(dry.instants!.map((each) => each.scheduledAt)).toEqual([
      "2027-01-31T18:00:00.000Z",
      "2027-02-02T18:00:00.000Z",
    ]);
    const refusals = [
      ["busy", { from: "2020-01-01", to: "2027-01-01" }, "the limit for one backfill is 1000000"],
      ["step", lastHours(1), "backfill the jobs that it depends on"],
      ["job", { from: at(-1), to: at(-2) }, "from: is after to"],
      ["job", { from: at(5), to: at(6) }, "from: is in the future"],
      ["job", { from: "yesterday", to: at(0) }, /^from: .* is not an ISO 8601 time/],
      ["job", { ...lastHours(1), rate: 0 }, /^rate: /],
      ["nobody", lastHours(1), 'there is no job "nobody"'],
    ] as const;
    for (const [job, options, message] of refusals)
      await expect(s.backfills.start(job, options)).rejects.toThrow(message);
    expect(await s.backfills.get("nothing")).toBeNull();
  });
});

describeEachStore(
  "backfill across nodes",
  (store) => {
    it("runs each instant, and its dependent, once when the node that feeds it is killed", async () => {
      const [url, secret] = [await store.freshUrl(), "a-secret-that-is-long-enough-0123456789"];
      const logger = createLogger({ level: "silent" });
      const doomed = startCli(["scheduler", "--listen", "127.0.0.1:0"], {
        env: { CARILLON_STORE: url, CARILLON_SECRET: secret },
      });
      await doomed.waitFor(/listening on/);
      const heir = await startScheduler({ store: url, secret, listen: "127.0.0.1:0", standby: true, logger });
      onTestFinished(() => heir.stop());
      const seen: string[] = [];
      const work = task("work", async ({ job, scheduledAt }) => {
        if (seen.push(`${job!.name} ${+scheduledAt}`) === 20) doomed.signal("SIGKILL");
      });
      const executor = await startExecutor({ name: "default", tasks: [work], secret, scheduler: heir.url!, logger });
      onTestFinished(() => executor.stop());
      await expect.poll(async () => (await heir.executors.list())[0]?.nodes.length, { timeout: 30_000 }).toBe(2);

      await heir.jobs.put([
        hourly({ triggers: [{ cron: "0 0 * * * ? 2020,2099" }] }),
        { name: "step", task: "work", triggers: [{ dependsOn: ["job"] }] },
      ]);
      const { id } = await heir.backfills.start("job", { from: "2020-01-01", to: "2020-01-01", rate: 1000 });
      await doomed.exited;
      await heir.activate();
      await expect
        .poll(() => heir.backfills.get(id), { timeout: 50_000 })
        .toMatchObject({ state: "completed", succeeded: 24 });
      await expect.poll(() => new Set(seen).size, { timeout: 30_000 }).toBe(48);
      expect(seen).toHaveLength(48);
    }, 120_000);

    it("runs each instant once through a handover and a restart, over more than one page", async () => {
      const url = await store.freshUrl();
      const seen: number[] = [];
      const work = task("work", async ({ scheduledAt }) => void seen.push(+scheduledAt));
      const start = async () => {
        const node = await startScheduler({ store: url, tasks: [work], logger: createLogger({ level: "silent" }) });
        onTestFinished(() => node.stop());
        return node;
      };
      const reaches = (count: number) =>
        expect.poll(() => seen.length, { timeout: 30_000, interval: 5 }).toBeGreaterThan(count);
      const first = await start();
      await first.jobs.put(hourly({ overlap: "allow", triggers: [{ cron: "0 0 * * * ? 2020,2099" }] }));
      const { id, total } = await first.backfills.start("job", { from: "2020-01-01", to: "2020-02-11", rate: 1000 });
      await reaches(50);
      const second = await start();
      await first.stop();
      await reaches(Math.min(seen.length + 50, total - 1));
      await second.stop();
      const third = await start();
      await expect.poll(() => third.backfills.get(id), { timeout: 50_000 }).toMatchObject({ state: "completed" });
      expect(await third.backfills.get(id)).toMatchObject({ total: 1008, succeeded: 1008 });
      expect([seen.length, new Set(seen).size]).toEqual([1008, 1008]);
    }, 120_000);
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
