import fc from "fast-check";
import { expect, it } from "vitest";
import type { JobInput, TriggerInput } from "../../src/index.js";
import { seriesOf } from "../../src/operations/forecast/series.js";
import { loadAt, eachStarts, timelineOf } from "../../src/operations/forecast/timeline.js";
import { forecastSchema } from "../../src/operations/forecast/view.js";
import { Pacer } from "../../src/runtime/pacer.js";
import { compileSchedule } from "../../src/time/index.js";
import { at, startKit } from "../scheduler/kit.js";
import { describeEachStore } from "../support/stores.js";

const job = (name: string, trigger: TriggerInput, rest: object = {}): JobInput => ({
  name,
  task: "work",
  triggers: [trigger],
  ...rest,
});
const pick = fc.constantFrom;

it("reduces any schedule to series that hold exactly its fires", () => {
  const cron = fc
    .tuple(
      pick("0", "0/15", "0,1,5", "10-14", "7/25"),
      pick("*", "0", "0,10,25,30,40,50", "5-20", "0/7"),
      pick("*", "2", "9-17", "0,1,3,4", "1/2"),
    )
    .map((fields) => ({ cron: `${fields.join(" ")} * * ?` }));
  const kinds = fc.oneof(
    cron,
    cron,
    pick<object[]>(
      { every: "47s" },
      { every: "90500ms", repeat: 300 },
      { daily: { from: "01:00", to: "04:00", every: "7m" } },
      { calendarInterval: { every: 5, unit: "hour" } },
    ),
  );
  const exclude = pick<any[]>(
    undefined,
    [{ daily: { from: "03:10:20", to: "10:00:07" } }],
    [{ cron: "* 0/2 * * * ?" }],
  );
  const day = pick("2027-03-27T12:00Z", "2027-10-30T12:00Z", "2027-10-02T06:00Z");
  const zone = pick("UTC", "Europe/Berlin", "Australia/Lord_Howe");
  fc.assert(
    fc.property(kinds, exclude, zone, day, fc.nat(7_200_000), (kind, exclude, timeZone, start, offset) => {
      const spec = { ...kind, exclude, timeZone };
      const after = Date.parse(start) + offset;
      const until = after + 86_400_000;
      const schedule = compileSchedule(spec, { anchor: Date.parse(start) });
      const stepped: number[] = [];
      for (let fire = schedule.next(after); fire !== null && fire <= until; fire = schedule.next(fire))
        stepped.push(fire);
      const series = [...seriesOf(spec, { anchor: Date.parse(start) }, after, until)];
      const counted = series.flatMap(({ first, step, count }) =>
        Array.from({ length: count }, (_, i) => first + i * step),
      );
      expect(counted.sort((a, b) => a - b).join()).toBe(stepped.join());
    }),
    { seed: 7, numRuns: 300 },
  );
});

it("counts a week of every second as one series", () => {
  const spec = { cron: "* * * * * ?", timeZone: "Asia/Shanghai" };
  const series = [...seriesOf(spec, { anchor: 0 }, -1, 7 * 86_400_000 - 1)];
  expect(series).toEqual([{ first: 0, step: 1000, count: 604_800, gap: 1000 }]);
});

it("adds up the same load as placing every run by itself", async () => {
  const span = { from: 100_000, to: 400_000 };
  const parts = fc.record({
    first: fc.nat(200_000),
    step: pick(1000, 2000, 7000, 2500),
    count: fc.integer({ min: 1, max: 200 }),
    shift: fc.nat(50_000),
    duration: fc.nat(20_000),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(parts, { maxLength: 60, size: "max" }), async (all) => {
      const expected = Array<number>(300).fill(0);
      const streams = all.map(({ shift, duration, ...series }): any => {
        for (let i = 0; i < series.count; i++) {
          const start = Math.floor((series.first + i * series.step + shift - span.from) / 1000);
          for (let s = 0; s < duration / 1000; s++)
            if (start + s in expected) expected[start + s]! += Math.min(1, duration / 1000 - s);
        }
        return {
          job: { duration, overlap: "allow" },
          timetable: { series: [{ ...series, gap: series.step }] },
          shift,
          since: 0,
          size: 1,
        };
      });
      const { load } = await timelineOf(streams, span, new Pacer());
      expect(Math.max(...expected.map((level, cell) => Math.abs(level - load[cell]!)))).toBeLessThan(1e-6);
      let shares = 0;
      for (const stream of streams) eachStarts(stream, span, (starts) => (shares += loadAt(77, starts)));
      expect(shares).toBeCloseTo(expected[77]!, 6);
    }),
    { seed: 7, numRuns: 30 },
  );
});

it("adds up a span of many cells, with runs that began before it", async () => {
  const series = [{ first: -5000, step: 1000, count: 200_000, gap: 1000 }];
  const job = { duration: 2500, overlap: "allow" };
  const stream: any = { job, timetable: { series }, shift: 0, since: -5000, size: 1 };
  const { fires, load } = await timelineOf([stream, stream, stream], { from: 0, to: 120_001_000 }, new Pacer());
  expect([load.length, ...new Set(fires), ...new Set(load)]).toEqual([120_001, 3, 7.5]);
});

describeEachStore("forecast", (store) => {
  it("counts each job and one-off once, however they fall into pages", async () => {
    const { s } = await startKit(store);
    const daily = (i: number) => ({ cron: `${i % 60} 0 ${i % 2 ? 5 : 20} * * ?` });
    const rest = (i: number) => ({ group: i % 3 ? "many" : "few", data: "x".repeat(i < 50 ? 20_000 : 1) });
    await s.jobs.put(Array.from({ length: 240 }, (_, i) => job(`j${i}`, daily(i), rest(i))));
    await s.runs.schedule(
      "work",
      Array.from({ length: 2100 }, (_, i) => ({ at: at(100 + i / 8) })),
    );
    const counted = async (options: object) => {
      const { fires, durations } = (await s.forecast.get(options)).pools[0]!;
      return [fires, durations.assumed];
    };
    expect(await counted({})).toEqual([2340, 240]);
    expect(await counted({ period: "6h" })).toEqual([2220, 240]);
    expect(await counted({ group: "few" })).toEqual([80, 80]);
  });

  it("counts the fires that then happen", async () => {
    const { s, calls } = await startKit(store);
    await s.jobs.put([
      job("cron", { cron: "0 0/2 * * * ?", exclude: [{ daily: { from: "00:03", to: "00:05" } }], jitter: "90s" }),
      job("every", { every: "70s", repeat: 3 }),
      job("delay", { delay: "100s" }),
      job("once", { at: at(333) }),
      job("paused", { every: "1s" }, { initial: { paused: true } }),
      job("step", { dependsOn: ["every"] }),
      job("next-step", { dependsOn: ["step"] }),
      job("alarm", { dependsOn: ["every"], on: "failure" }),
    ]);
    await s.runs.schedule("work", [{ at: at(44) }, { at: at(44) }, { at: at(9999) }]);
    await s.advance("10s");
    const forecast = await s.forecast.get({ period: "10m" });
    expect(forecastSchema.parse(forecast)).toMatchObject({ from: at(10).toISOString(), bucket: 5000, unreadable: 0 });
    calls.length = 0;
    await s.advance("599s");
    const expected = forecast.pools[0]!.buckets.flatMap((bucket) => Array(bucket.fires).fill(bucket.at));
    expect(expected).toEqual(calls.map((call) => at(call.at - (call.at % 5)).toISOString()));
    expect(forecast.pools[0]!.fires).toBe(21);
  });

  it("agrees with firing, a job's status and explain where jitter meets the end or excluded time", async () => {
    const { s, calls } = await startKit(store);
    await s.calendars.put("barred", { daily: { from: "00:02:10", to: "00:05" } });
    const bounds = { ends: { endAt: at(130) }, barred: { exclude: ["barred"], endAt: at(299) } };
    await s.jobs.put(
      Object.entries(bounds).flatMap(([name, bound]) =>
        [1, 2, 3].map((i) => job(`${name}-${i}`, { cron: "0/20 1-9 * * * ?", jitter: "50m", ...bound })),
      ),
    );
    const { buckets } = (await s.forecast.get({ period: "10m" })).pools[0]!;
    const { nextFireAt } = (await s.jobs.get("barred-1"))!.status;
    const glanced = (await s.jobs.glance(["barred-1"], { fires: 4 }))[0]!.triggers[0]!.next;
    await s.advance("2h");

    expect(calls).toHaveLength(24);
    expect(Math.max(...calls.map((call) => call.at))).toBeLessThan(130);
    expect(buckets.flatMap((bucket) => Array(bucket.fires).fill(bucket.at))).toEqual(
      calls.map((call) => at(call.at - (call.at % 5)).toISOString()),
    );
    const starts = (await s.runs.list({ job: "barred-1" })).items.map((run) => run.startedAt!).sort();
    expect([nextFireAt, glanced]).toEqual([starts[0], starts]);
    const { answers } = await s.jobs.explain("barred-1", { at: starts[3]! });
    expect(answers).toMatchObject([{ code: "ran", instant: at(120).toISOString(), lateBy: 0 }]);
  });

  it("finds a peak and its jobs, and a jitter that does flatten it", async () => {
    const { s } = await startKit(store, { concurrency: 10 });
    const burst = (jitter?: string) =>
      Array.from({ length: 40 }, (_, i) => job(`j${i}`, { cron: "0 0 2 * * ?", jitter }, { data: { takes: "20s" } }));
    await s.jobs.put([...burst(), job("far", { cron: "0 0 * * * ?" }, { executor: "other", group: "far" })]);
    await s.jobs.run("j7");
    await s.advance("1m");

    const { pools } = await s.forecast.get();
    expect(pools).toMatchObject([
      {
        pool: "default",
        capacity: 10,
        fires: 40,
        peak: 40,
        overCapacityFor: 20_000,
        durations: { job: 1, pool: 39, assumed: 0 },
      },
      { pool: "other", capacity: 0, fires: 24, durations: { assumed: 1 } },
    ]);
    const [peak, ...others] = pools[0]!.peaks;
    expect(others).toEqual([]);
    expect(peak).toMatchObject({
      at: at(7200).toISOString(),
      concurrency: 40,
      jobs: 40,
      jitter: { amount: "5m", jobs: 40, names: { length: 40 } },
    });
    expect(peak!.main).toHaveLength(5);
    expect(peak!.main[0]).toMatchObject({ duration: 20_000, concurrency: 1 });
    expect(pools[0]!.buckets.find((bucket) => bucket.fires > 0)).toEqual({
      at: peak!.at,
      fires: 40,
      mean: 2.667,
      peak: 40,
    });

    await s.jobs.put(burst(peak!.jitter!.amount));
    const after = await s.forecast.get({ pool: "default" });
    expect(after.pools).toMatchObject([{ fires: 40, overCapacityFor: 0 }]);
    expect((await s.forecast.get({ group: "far", period: "7d" })).pools).toMatchObject([{ fires: 0 }, { fires: 168 }]);
  });

  it("names the jobs that will run into themselves, and loads the pool as their policy lets them", async () => {
    const { s } = await startKit(store);
    const slow = { data: { takes: "3m" } };
    const later = { cron: "0 * 5 * * ?" };
    await s.jobs.put([
      job("waits", later, slow),
      job("overlaps", later, { ...slow, overlap: "allow" }),
      job("fits", { cron: "0 0/5 7 * * ?" }, slow),
      {
        name: "pair",
        task: "work",
        ...slow,
        triggers: [{ cron: "0 0 9 * * ?" }, { name: "second", cron: "0 2 9 * * ?" }],
      },
    ]);
    for (const name of ["waits", "overlaps", "fits", "pair"]) await s.jobs.run(name);
    await s.advance("5m");
    const { overrunning, overrunningTotal, pools } = await s.forecast.get();
    expect(overrunning.map(({ name, gap, duration }) => `${name} ${gap} ${duration}`).sort()).toEqual([
      "overlaps 60000 180000",
      "pair 120000 180000",
      "waits 60000 180000",
    ]);
    expect([overrunningTotal, pools[0]!.peak, pools[0]!.peaks[0]!.jitter]).toEqual([3, 4, null]);
  });

  it("refuses a span that is empty or too long", async () => {
    const { s } = await startKit(store);
    await expect(s.forecast.get({ period: "15d" })).rejects.toThrow("period: the limit for one forecast is 14 days");
    await expect(s.forecast.get({ to: at(-5) })).rejects.toThrow(/^to: must be after/);
    await expect(s.forecast.get({ to: at(5), period: "1h" })).rejects.toThrow("not both");
  });
});
