import sql from "sql-template-tag";
import { expect, it, onTestFinished } from "vitest";
import type { Api, JobInput, JobRef } from "../../src/index.js";
import { createApi } from "../../src/operations/api.js";
import { explanationSchema } from "../../src/operations/explain/answers.js";
import { invoke } from "../../src/operations/calls/invoke.js";
import { APPLICATION } from "../../src/operations/calls/operation.js";
import { openStore } from "../../src/store/open.js";
import { at, historyOf, secondsOf, startKit } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const iso = (seconds: number) => at(seconds).toISOString();
const job = (trigger: object = {}, rest: object = {}): JobInput => ({
  name: "job",
  task: "work",
  triggers: [{ cron: "0 0/10 * * * ?", ...trigger }],
  ...rest,
});

async function ask(api: Api, when?: number | string, ref: JobRef = "job") {
  const explanation = await api.jobs.explain(ref, { at: typeof when === "number" ? at(when) : when });
  expect(explanationSchema.parse(explanation)).toEqual(explanation);
  for (const { text } of explanation.answers) {
    expect(text).not.toMatch(/undefined|null|NaN/);
    if (process.env.CARILLON_TEST_LOG) console.log(text);
  }
  return explanation.answers;
}

describeEachStore("explain", (store) => {
  it("tells of runs that ended, are under way, are between attempts or are to come", async () => {
    const { s } = await startKit(store);
    await s.jobs.put(job({}, { data: { takes: "10s", fails: 2 }, retry: { maxAttempts: 2, backoff: "1m" } }));
    expect(await ask(s)).toMatchObject([{ code: "upcoming", trigger: "cron", firesAt: iso(600) }]);
    await s.advance("605s");
    expect(await ask(s)).toMatchObject([{ code: "running", instant: iso(600), attempt: 1 }, { code: "upcoming" }]);
    await s.advance("10s");
    expect(await ask(s, 600)).toMatchObject([{ code: "retrying", attempt: 1, error: "attempt 1 failed" }]);
    await s.advance("2m");
    const ran = { code: "ran", state: "failed", lateBy: 0, attempts: 2, error: "attempt 2 failed" };
    expect(await ask(s, 600)).toMatchObject([ran]);
    expect(await ask(s)).toMatchObject([{ code: "upcoming" }, ran]);
    expect(await ask(s, 1800)).toMatchObject([{ code: "upcoming", instant: iso(1800) }]);
  });

  it("finds the instant meant by a minute, a day, or the time to which jitter moved it", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put(job({ cron: "17 0 9 * * ?", timeZone: "Asia/Shanghai", jitter: "50m" }));
    await s.advance("2h");
    const [{ at: started, scheduled }] = calls as [(typeof calls)[0]];
    expect(started - scheduled).toBeGreaterThan(120);
    for (const typed of ["2027-03-01 09:00", "2027-03-01", `${iso(started).slice(0, 16)}Z`]) {
      expect(await ask(s, typed)).toMatchObject([
        { code: "ran", instant: iso(3617), lateBy: 0, jitter: Math.round((started - scheduled) * 1000) },
      ]);
    }
    expect((await ask(s, "2027-03-01"))[0]!.text).toMatch(
      /^The run for 2027-03-01 09:00:17\+08:00 started on time after a jitter/,
    );
    await expect(ask(s, "9 o'clock")).rejects.toThrow(/^at: /);
    await expect(ask(s, undefined, "nobody")).rejects.toThrow('there is no job "nobody"');
  });

  it("names the calendar that excluded an instant, and owns up when it has changed since", async () => {
    const { s } = await startKit(store);
    await s.calendars.put("closed", { daily: { from: "00:05", to: "00:15" } });
    await s.jobs.put(job({ exclude: ["closed", { daily: { from: "00:20", to: "00:25" } }] }));
    await s.advance("35m");
    expect(await ask(s, 600)).toMatchObject([{ code: "excluded", calendar: "closed", instant: iso(600) }]);
    expect(await ask(s, 1200)).toMatchObject([{ code: "excluded", calendar: null, index: 1 }]);
    await s.calendars.put("closed", { daily: { from: "00:28", to: "00:32" } });
    expect(await ask(s, 600)).toMatchObject([{ code: "unknown" }, { code: "calendar-changed", changedAt: iso(2100) }]);
    expect(await ask(s, 1800)).toMatchObject([{ code: "ran" }]);
  });

  it.each([
    ["trigger", (s: Api, verb: "pause" | "resume") => s.triggers[verb]("job", "cron")],
    ["job", (s: Api, verb: "pause" | "resume") => s.jobs[verb]("job")],
    ["group", (s: Api, verb: "pause" | "resume") => s.groups[verb]("default")],
    ["all", (s: Api, verb: "pause" | "resume") => s.cluster[verb]()],
  ])("says who paused it and when, now and afterwards: %s", async (scope, act) => {
    const { s } = await startKit(store);
    await s.jobs.put(job());
    await s.advance("1m");
    await act(s, "pause");
    await s.advance("24m");
    const paused = { code: "paused", scope, by: "library", from: iso(60) };
    expect(await ask(s)).toMatchObject([{ ...paused, until: null }]);
    expect(await ask(s, 600)).toMatchObject([{ ...paused, until: null }]);
    await act(s, "resume");
    await s.advance("6m");
    await act(s, "pause");
    expect(await ask(s, 600)).toMatchObject([
      { code: "caught-up", cause: "pause", count: 2, first: iso(600), last: iso(1200), state: "succeeded" },
      { ...paused, until: iso(1500) },
    ]);
    expect(await ask(s, 1800)).toMatchObject([{ code: "ran" }]);
  });

  it("names the run that an instant waits behind, waited behind, or was skipped for", async () => {
    const { s } = await startKit(store);
    await s.jobs.put([
      job({}, { data: { takes: "630s" } }),
      job({}, { name: "skips", overlap: "skip", data: { takes: "630s" } }),
    ]);
    await s.advance("1210s");
    const [first, other] = [(await historyOf(s, "job"))[0]!, (await historyOf(s, "skips"))[0]!];
    expect(await ask(s)).toMatchObject([
      { code: "running" },
      { code: "behind-run", runId: first.id, instant: iso(1200), until: null },
    ]);
    expect(await ask(s, 1200, "skips")).toMatchObject([{ code: "skipped", behind: other.id }]);
    const manual = await s.jobs.run("job");
    await s.settle();
    expect(await ask(s, 1210)).toMatchObject([{ code: "queued", origin: "manual" }, { code: "behind-run" }]);
    await s.runs.cancel(manual);
    await s.advance("11m");
    expect(await ask(s, 1210)).toMatchObject([{ code: "ended-unstarted", state: "cancelled" }]);
    expect(await ask(s, 1200)).toMatchObject([
      { code: "ran", lateBy: 30_000 },
      { code: "behind-run", runId: first.id, until: iso(1230) },
    ]);
  });

  it("says when no executor has the task, or none has room", async () => {
    const { s } = await startKit(store, { concurrency: 1 });
    await s.jobs.put([
      job({ priority: 1 }),
      job({}, { name: "hog", data: { takes: "5m" } }),
      job({}, { name: "typo", task: "wrok" }),
      job({}, { name: "alone", executor: "billing" }),
    ]);
    await s.advance("11m");
    expect(await ask(s, 600, "typo")).toMatchObject([
      { code: "no-executor", pool: "default", task: "wrok", executors: 1 },
    ]);
    expect(await ask(s, undefined, "alone")).toMatchObject([{ code: "no-executor", pool: "billing", executors: 0 }]);
    expect((await ask(s, 600)).at(-1)).toMatchObject({ code: "no-room", pool: "default", capacity: 1 });
  });

  it("gives the bounds of the outage in which an instant misfired", async () => {
    const { s } = await startKit(store);
    await s.jobs.put(job({ misfire: "skip" }));
    await s.advance("12m");
    await s.jumpTo(at(35 * 60));
    expect(await ask(s, 1200)).toMatchObject([
      { code: "misfired", cause: "downtime", count: 2 },
      { code: "outage", kind: "cut-off", from: iso(720), until: iso(2100) },
    ]);
    await s.standby();
    await s.advance("10m");
    const standby = { code: "outage", kind: "standby", from: iso(2100) };
    expect(await ask(s, 2400)).toMatchObject([{ ...standby, until: null }]);
    await s.activate();
    await s.advance("0s");
    expect(await ask(s, 2400)).toMatchObject([{ code: "misfired" }, { ...standby, until: iso(2700) }]);
  });

  it("tells of clock changes that move a fire, or show its time twice", async () => {
    const { s } = await startKit(store, { now: "2027-03-27T12:00:00Z" });
    await s.jobs.put(job({ cron: "0 30 2 * * ?", timeZone: "Europe/Berlin" }));
    await s.advance("1d");
    expect(await ask(s, "2027-03-28 02:30")).toMatchObject([
      { code: "clock-moved", wallTime: "2027-03-28T02:30:00", instant: "2027-03-28T01:00:00.000Z" },
      { code: "ran" },
    ]);
    expect(await ask(s, "2027-10-31T02:30+01:00")).toMatchObject([
      { code: "clock-repeated", firstAt: "2027-10-31T00:30:00.000Z" },
    ]);
  });

  it("goes by the definition of the time, through a job's whole life", async () => {
    const { s } = await startKit(store);
    await s.jobs.put(job());
    await s.advance("21m");
    await s.jobs.put(job({ cron: "0 5/10 * * * ?", endAt: at(1600) }));
    await s.advance("19m");
    expect(await ask(s)).toMatchObject([{ code: "finished", lastAt: iso(1500) }, { code: "ran" }]);
    await s.jobs.delete("job");
    expect(await ask(s)).toMatchObject([{ code: "deleted", deletedAt: iso(2400) }]);
    await s.advance("20m");
    await s.jobs.put({ name: "job", task: "work" });
    expect(await ask(s)).toMatchObject([{ code: "no-triggers" }, { code: "ran" }]);
    expect(await ask(s, -600)).toMatchObject([{ code: "not-created", createdAt: iso(0) }]);
    expect(await ask(s, 900)).toMatchObject([{ code: "not-scheduled", version: 1, next: iso(1200) }]);
    expect(await ask(s, 1200)).toMatchObject([{ code: "ran" }]);
    expect(await ask(s, 2100)).toMatchObject([{ code: "finished" }]);
    expect(await ask(s, 3000)).toMatchObject([{ code: "deleted", deletedAt: iso(2400) }]);
  });

  it("says which upstream job it waits for, or fell short", async () => {
    const { s } = await startKit(store);
    await s.jobs.put([
      job({}, { name: "quick" }),
      job({}, { name: "slow", data: { takes: "1m", fails: 1 } }),
      { name: "job", task: "work", triggers: [{ dependsOn: ["quick", "slow"] }] },
    ]);
    expect(await ask(s)).toMatchObject([{ code: "depends-on", upstreams: [{ name: "quick" }, { name: "slow" }] }]);
    await s.advance("630s");
    const upstreams = (state: string) => [
      { name: "quick", state: "succeeded" },
      { name: "slow", state },
    ];
    expect(await ask(s)).toMatchObject([
      { code: "awaiting-upstream", instant: iso(600), upstreams: upstreams("unfinished") },
    ]);
    await s.advance("1m");
    expect(await ask(s, 600)).toMatchObject([{ code: "condition-unmet", upstreams: upstreams("failed") }]);
    await s.runs.retry((await historyOf(s, "slow"))[0]!);
    await s.advance("2m");
    expect(await ask(s, 600)).toMatchObject([{ code: "ran", origin: "dependency", lateBy: 0 }]);
  });

  it("does not guess before the horizon of history", async () => {
    const { s } = await startKit(store, { retention: { maxRunsPerJob: 2 } });
    await s.jobs.put(job());
    await s.advance("50m");
    await expect
      .poll(async () => secondsOf((await historyOf(s, "job"))[0]!.scheduledAt), { timeout: 20_000 })
      .toBeGreaterThan(1200);
    expect(await ask(s, 1200)).toMatchObject([
      { code: "unknown", horizon: expect.stringMatching(/T00:[23]0:00.001Z/) },
    ]);
    expect(await ask(s, 2400)).toMatchObject([{ code: "ran" }]);
  });
});

describeEachStore(
  "explain on a shared store",
  (store) => {
    it("tells a fire that is about to start from one whose nodes have gone silent", async () => {
      const { s, url } = await startKit(store);
      await s.jobs.put(job());
      await s.advance("599s");
      const direct = await openStore({ store: url, cluster: "default", tablePrefix: "carillon_" });
      onTestFinished(() => direct.close());
      const observer = (seconds: number) =>
        createApi((call) =>
          invoke({ db: direct.db, now: () => +at(seconds) } as never, { ...call, actor: APPLICATION }),
        );
      expect(await ask(observer(600))).toMatchObject([{ code: "starting", instant: iso(600) }]);
      expect(await ask(observer(700))).toMatchObject([{ code: "outage", kind: "down", from: iso(599), until: null }]);
    });

    it("gives the time for which no scheduler was running, and what broke a trigger", async () => {
      const { s: first, url } = await startKit(store);
      await first.calendars.put("closed", { dates: ["2030-01-01"] });
      await first.jobs.put([job(), job({ exclude: ["closed"] }, { name: "damaged" })]);
      await first.advance("5m");
      await first.stop();
      const direct = await openStore({ store: url, cluster: "default", tablePrefix: "carillon_" });
      onTestFinished(() => direct.close());
      await direct.db.run(sql`DELETE FROM {calendars}`);

      const { s } = await startKit(url, { now: at(1500) });
      await s.advance("0s");
      const outage = { code: "outage", kind: "down", from: iso(300), until: iso(1500) };
      expect(await ask(s, 1200)).toMatchObject([
        { code: "caught-up", cause: "downtime" },
        { code: "ran", lateBy: 300_000 },
        outage,
      ]);
      const broken = { code: "broken", trigger: "cron", error: expect.stringContaining('no calendar named "closed"') };
      for (const when of [undefined, 1200, 1260]) expect(await ask(s, when, "damaged")).toMatchObject([broken]);
    });
  },
  { kinds: ["sqlite", "postgres", "mariadb", "mysql"] },
);
