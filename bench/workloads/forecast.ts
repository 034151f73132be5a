import { monitorEventLoopDelay, performance } from "node:perf_hooks";
import { type JobInput, startScheduler, type TriggerInput } from "carillon";
import { scoped } from "../harness/contender.js";
import type { Options } from "../harness/options.js";
import { compare, format, type Target } from "../harness/report.js";
import { newStore } from "../harness/stores.js";
import { sleep, timed, until } from "../harness/time.js";

const ZONES = Intl.supportedValuesOf("timeZone").filter((_, i) => i % 10 === 0);

/** A fifth each: every second, intervals, and crons for every few minutes, every hour and every day. Most are unique. */
function triggerOf(i: number): TriggerInput {
  const n = Math.floor(i / 5);
  const [second, minute, timeZone] = [n % 60, Math.floor(n / 60) % 60, ZONES[n % ZONES.length]];
  return [
    { cron: "* * * * * ?", timeZone, jitter: "10s" },
    { every: `${1 + (n % 600)}s`, startAt: new Date(n * 1001) },
    { cron: `${second} ${minute % 5}/5 8-18 * * ?`, timeZone },
    { cron: `${second} ${minute} * * * ?`, timeZone },
    { cron: `${second} ${minute} ${n % 23} * * ?`, timeZone },
  ][i % 5]!;
}

async function isIdle(): Promise<boolean> {
  const before = performance.eventLoopUtilization();
  await sleep(500);
  return performance.eventLoopUtilization(before).utilization < 0.1;
}

export function forecast(options: Options): Promise<Target[]> {
  return scoped(async (defer) => {
    const { count = 100_000 } = options;
    const store = await newStore(options.store?.[0] ?? "postgres");
    defer(() => store.drop());
    const scheduler = await startScheduler({ store: store.url, standby: true });
    defer(() => scheduler.stop());
    const jobOf = (i: number): JobInput => ({ name: `job-${i}`, executor: `pool-${i % 7}`, triggers: [triggerOf(i)] });
    await scheduler.jobs.put(Array.from({ length: count }, (_, i) => jobOf(i)));
    await store.tidy();
    // Even on standby it loads the triggers that are due soon, which is no part of a forecast.
    await until("the scheduler to settle", isIdle);

    const name = `Forecast of ${format(count)} triggers`;
    const medians = await compare(name, [{ name }], options, async () => {
      const stalls = monitorEventLoopDelay({ resolution: 1 });
      const before = process.cpuUsage();
      stalls.enable();
      const took = await timed(() => scheduler.forecast.get());
      stalls.disable();
      const { user, system } = process.cpuUsage(before);
      return { "a day, s": took / 1000, "CPU, s": (user + system) / 1e6, "longest stall, ms": stalls.max / 1e6 };
    });
    return [{ name: `${name}: a day, s`, value: medians.get(name)!["a day, s"]!, must: 2, atMost: true }];
  });
}
