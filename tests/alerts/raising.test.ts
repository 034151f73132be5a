import sql from "sql-template-tag";
import { expect, it } from "vitest";
import { at } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";
import { openBeside, pass, startAlerting } from "./kit.js";

const job = (name: string, more = {}) => ({ name, task: "work", ...more });
const FAIL = { data: { fails: 99 } };

describeEachStore("raising alerts", (store) => {
  it("tells of a failure after the last retry, and of a recovery once it has lasted", async () => {
    const { s, hook, open } = await startAlerting(store);
    await s.jobs.put(job("settle", { retry: { maxAttempts: 2, backoff: "1m" } }));
    await s.jobs.run("settle", { data: { fails: 1 } });
    await pass(s, "2m");
    const run = await s.jobs.run("settle", FAIL);
    await pass(s, "30s");
    expect(await open()).toEqual([]);
    expect(hook.requests).toEqual([]);

    await pass(s, "30s", "10s");
    const alert = { kind: "failed", group: "default", job: "settle", message: "attempt 2 failed", runId: run.id };
    expect(await s.alerts.list()).toMatchObject({ items: [alert], total: 1 });
    expect(hook.payloads()).toMatchObject([
      { type: "alerts.opened", data: { opened: { failed: 1 }, alerts: [alert] } },
    ]);

    await s.jobs.run("settle");
    await pass(s, "59s");
    expect(await open()).toEqual([]);
    expect(hook.requests).toHaveLength(1);
    await pass(s, "1s", "10s");
    expect(hook.summaries()).toEqual(["settle failed", "settle succeeded after failing"]);
    expect(hook.payloads()[1].type).toBe("alerts.recovered");
  });

  it("tells of a timeout, but not of a cancelled or skipped run", async () => {
    const { s, open } = await startAlerting(store);
    await s.jobs.put([
      job("hangs", { timeout: "5s", data: { takes: "1h" }, triggers: [{ at: at(0) }] }),
      job("skips", { overlap: "skip", data: { takes: "15s" }, triggers: [{ every: "10s", repeat: 1 }] }),
    ]);
    const run = await s.runs.schedule("work", { data: { takes: "1h" } });
    await s.settle();
    await s.runs.cancel(run);
    await pass(s, "20s");
    expect(await open()).toEqual(["hangs timed-out"]);
  });

  it("keeps a job that fails every other run to one message, with a reminder after six hours", async () => {
    const { s, hook } = await startAlerting(store);
    await s.jobs.put(job("flaky"));
    for (let i = 0; i < 5; i++) {
      await s.jobs.run("flaky", i % 2 ? {} : FAIL);
      await pass(s, "40s");
    }
    await pass(s, "5h");
    expect(hook.summaries()).toEqual(["flaky failed"]);
    await s.advance("1h");
    await s.jobs.run("flaky", FAIL);
    await pass(s, "10s");
    expect(hook.payloads().map(({ data }) => data.alerts[0].count)).toEqual([1, 4]);
  });

  it("makes one short message of an outage, and one of its end", async () => {
    const { s, hook } = await startAlerting(store);
    // More notes than one transaction applies.
    const count = store.kind === "memory" ? 2100 : 300;
    const triggers = [
      { at: at(1), ...FAIL },
      { at: at(100), name: "cure" },
    ];
    await s.jobs.put(Array.from({ length: count }, (_, i) => job(`job-${i}`, { triggers })));
    await s.jobs.put(job("other", { timeout: "1s", data: { takes: "1h" }, triggers: [{ at: at(2) }] }));
    await pass(s, "2s", "5s", "10s");
    const jobs = `${count.toLocaleString("en")} jobs`;
    expect(hook.summaries()).toEqual([`${jobs} failed, 1 job timed out`]);
    expect(hook.payloads()[0].data.unlisted).toBe(count - 20);
    expect(hook.payloads()[0].data.alerts.at(-1).job).toBe("other");
    expect(hook.requests[0]!.body.length).toBeLessThan(20_000);

    const first = await s.alerts.list({ limit: 200 });
    const second = await s.alerts.list({ limit: 101, cursor: first.cursor! });
    expect(first.total).toBe(count + 1);
    expect(new Set([...first.items, ...second.items].map((alert) => alert.job)).size).toBe(301);

    await pass(s, "90s", "1m", "10s");
    expect(hook.summaries().slice(1)).toEqual([`${jobs} succeeded after failing`]);
  }, 120_000);

  it("tells of misfires, except those of a pause", async () => {
    const { s, hook, open } = await startAlerting(store);
    const every = (misfire: string) => ({ triggers: [{ every: "1h", misfire }] });
    await s.jobs.put([job("drops", every("skip")), job("catches-up", every("once")), job("rests", every("skip"))]);
    await s.settle();
    await s.jobs.pause("rests");
    await s.jumpTo(at(3.5 * 3600));
    await s.jobs.resume("rests");
    await pass(s, "10s");
    expect(hook.summaries()).toEqual(["2 jobs misfired"]);
    expect(hook.payloads()[0].data.alerts[0].message).toBe("3 fires not on time, as no scheduler was firing");
    expect(await open()).toEqual(["drops misfired"]);
  });

  it("tells of work with no executor after a grace, until its pool is corrected", async () => {
    const { s, hook, open } = await startAlerting(store);
    const triggers = [{ every: "1h" }];
    await s.jobs.put([job("typo", { executor: "biling", triggers }), job("held", { executor: "gone", triggers })]);
    await s.runs.schedule("unknown", [{}, {}]);
    await pass(s, "29s");
    expect(await open()).toEqual([]);
    await pass(s, "1s", "10s");
    expect(await open()).toEqual(["held no-executor", "typo no-executor", "unknown no-executor"]);

    await s.jobs.put(job("typo", { triggers }));
    await s.jobs.pause("held");
    await pass(s, "1m", "10s", "20m", "20m");
    expect(await open()).toEqual(["unknown no-executor"]);
    expect(hook.summaries()).toEqual([
      "2 jobs found no executor, 1 one-off task found no executor",
      "typo found an executor",
    ]);
  });

  it("tells of a run far longer than its job's or task's usual, while it runs", async () => {
    const { s, hook, open } = await startAlerting(store);
    await s.jobs.put([job("report"), job("always-long"), job("new")]);
    const start = async (takes: string) => {
      await s.jobs.run("report", { data: { takes } });
      await s.runs.schedule("work", { data: { takes } });
      await s.jobs.run("always-long", { data: { takes: "5m" } });
    };
    for (let i = 0; i < 3; i++) await start("40s").then(() => pass(s, "5m"));
    await start("5m");
    await s.jobs.run("new", { data: { takes: "5m" } });
    await pass(s, "110s");
    expect(await open()).toEqual([]);
    await pass(s, "20s", "10s");
    expect(await open()).toEqual(["report slow", "work slow"]);
    expect(hook.payloads()[0].data.alerts[0].message).toBe("Still running after 2 min; it usually takes 40 s");
    await pass(s, "3m", "1m", "10s");
    expect(hook.summaries()).toEqual([
      "1 job ran far longer than usual, 1 one-off task ran far longer than usual",
      "1 job ended a slow run, 1 one-off task ended a slow run",
    ]);
  });

  it("counts succeedWithin from the last success, though history has forgotten it", async () => {
    const { s, hook, open } = await startAlerting(store, { retention: { maxAge: "1m" } });
    await s.jobs.put(job("backup", { succeedWithin: "1h" }));
    await pass(s, "50m");
    await s.jobs.run("backup");
    await pass(s, "30m");
    await s.jobs.put(job("backup", { succeedWithin: "1h", description: "An edit is no success" }));
    await expect.poll(async () => (await s.runs.list()).items).toEqual([]);
    await pass(s, "30m");
    expect(await open()).toEqual([]);
    await pass(s, "1m", "10s", "3h");
    expect(await open()).toEqual(["backup overdue"]);

    await s.jobs.run("backup");
    await pass(s, "1m", "10s");
    expect(hook.summaries()).toEqual(["backup went too long without a success", "backup succeeded after too long"]);
  });

  it("does not count succeedWithin during any kind of pause, or once it is removed", async () => {
    const { s, open } = await startAlerting(store);
    const watched = { succeedWithin: "1h" };
    await s.jobs.put([
      job("by-job", watched),
      job("by-group", { ...watched, group: "g" }),
      job("by-trigger", { ...watched, triggers: [{ name: "t", cron: "0 0 1 1 *" }] }),
      job("from-birth", { ...watched, initial: { paused: true } }),
      job("removed", watched),
      job("deleted", watched),
    ]);
    await pass(s, "61m");
    expect(await open()).toHaveLength(5);
    await s.jobs.pause("by-job");
    await s.groups.pause("g");
    await s.triggers.pause("by-trigger", "t");
    await s.jobs.put(job("removed"));
    await s.jobs.delete("deleted");
    await pass(s, "5h");
    expect(await open()).toEqual([]);

    await Promise.all([s.jobs.resume("by-job"), s.groups.resume("g"), s.triggers.resume("by-trigger", "t")]);
    await pass(s, "1h");
    expect(await open()).toEqual([]);
    await pass(s, "1m");
    expect(await open()).toEqual(["by-group overdue", "by-job overdue", "by-trigger overdue"]);
  });

  it("gives one-off work one alert for its task, which only retrying all of it ends, and a quiet day drops", async () => {
    const { s, hook, open } = await startAlerting(store);
    const ONCE = { data: { fails: 1 } };
    const [first] = await s.runs.schedule("work", [ONCE, { ...FAIL, group: "other" }]);
    await s.advance("1s");
    const others = await s.runs.schedule("work", [ONCE, ONCE]);
    await pass(s);
    expect((await s.alerts.list({ group: "default" })).items).toMatchObject([{ job: null, task: "work", count: 3 }]);

    await s.runs.schedule("work");
    await s.runs.retryMany({ ids: others.map(({ id }) => id) });
    await pass(s, "10s", "1m", "10s");
    expect(await open()).toEqual(["work failed", "work failed"]);

    await s.runs.retry(first!);
    await pass(s, "1m", "10s");
    expect(hook.summaries()).toEqual(["2 one-off tasks failed", "work (one-off) succeeded after failing"]);
    expect(await open()).toEqual(["work failed"]);
    await pass(s, "1d", "10s");
    expect(await open()).toEqual([]);
    expect(hook.requests).toHaveLength(2);
  });

  it("tells of a one-off failure that joins an open alert, once, an hour after the first", async () => {
    const { s, hook, open } = await startAlerting(store);
    await s.runs.schedule("work", FAIL);
    await pass(s, "10s", "10m");
    const { id } = await s.runs.schedule("work", FAIL);
    await pass(s, "49m", "10s");
    expect(hook.requests).toHaveLength(1);
    await pass(s, "1m", "10s", "2h", "10s");
    expect(hook.payloads().map(({ data }) => data.alerts)).toMatchObject([[{ count: 1 }], [{ count: 2, runId: id }]]);
    expect(await open()).toEqual(["work failed"]);
  });
});

describeEachStore(
  "the alerts' tables",
  (store) => {
    it("get no row from healthy jobs, and are emptied again after trouble", async () => {
      const { s, url } = await startAlerting(store);
      const db = await openBeside(url);
      // Serial ids show every note there has been, even those that have been applied and deleted.
      const nextNoteId = () =>
        db.transaction(async (tx) => {
          await tx.run(sql`INSERT INTO {alert_notes} (total, body) VALUES (1, 'damaged')`);
          return (await tx.one<{ id: number }>(sql`SELECT MAX(id) AS id FROM {alert_notes}`))!.id;
        });
      const before = await nextNoteId();
      await s.jobs.put(job("healthy", { triggers: [{ every: "1s", repeat: 5 }] }));
      await pass(s, "6s");
      expect(await nextNoteId()).toBe(before + 1);

      await s.jobs.put(job("sick", { succeedWithin: "1s", ...FAIL, triggers: [{ at: at(7) }] }));
      await pass(s, "10s");
      expect((await s.alerts.list()).total).toBe(2);
      await s.jobs.delete("sick");
      await s.alerts.deleteDestination("hook");
      await pass(s);
      const left = sql`SELECT 1 FROM {alerts} UNION ALL SELECT 1 FROM {alert_notes}
        UNION ALL SELECT 1 FROM {alert_watches} UNION ALL SELECT 1 FROM {alert_deliveries}`;
      expect(await db.all(left)).toEqual([]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
