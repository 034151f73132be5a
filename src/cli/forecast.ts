import type { Command } from "commander";
import { jobLabel } from "../model/job-label.js";
import { describeLimit } from "../model/limit-label.js";
import type { Forecast, Peak, PoolForecast } from "../operations/forecast/view.js";
import { printable } from "../runtime/printable.js";
import { roughDuration } from "../time/duration.js";
import { apiCommand, type Call, withApi } from "./kit/api.js";
import { listing, plural, time, withProgress } from "./kit/output.js";

interface Flags {
  period?: string;
  from?: string;
  to?: string;
  pool?: string;
  group?: string;
}

const BARS = "▁▂▃▄▅▆▇█";
const CHART_WIDTH = 72;

const amount = (value: number): string =>
  Math.max(value, 0.01).toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : 0 });
const labelOf = ({ group, name }: Peak["main"][number] | Forecast["overrunning"][number]): string =>
  jobLabel({ group, name: name ?? "(one-off work)" });

/** Each column is the busiest second in its stretch of time. */
function chart({ buckets, peak }: PoolForecast): string {
  const each = Math.ceil(buckets.length / CHART_WIDTH);
  return Array.from({ length: Math.ceil(buckets.length / each) }, (_, i) => {
    const highest = Math.max(...buckets.slice(i * each, (i + 1) * each).map((bucket) => bucket.peak));
    return highest > 0 ? BARS[Math.ceil((highest / peak) * BARS.length) - 1] : "·";
  }).join("");
}

function describePeak({ at, concurrency, jobs, main, jitter }: Peak): string[] {
  const others = jobs > main.length ? ` and ${amount(jobs - main.length)} more` : "";
  const lines = [`  ${time(at)}: ${amount(concurrency)} at once, from ${main.map(labelOf).join(", ")}${others}`];
  if (!jitter) return lines;
  const effect = `on ${plural(jitter.jobs, "job")} would bring it to about ${amount(jitter.concurrency)}; --json names them`;
  return [...lines, `    jitter: ${jitter.amount} ${effect}`];
}

function describePool(pool: PoolForecast): string {
  const { capacity, fires, peak, overCapacityFor, durations } = pool;
  const room = capacity > 0 ? `of a capacity of ${amount(capacity)}` : "and no executor";
  const over = capacity > 0 && overCapacityFor > 0 ? `; over it for ${roughDuration(overCapacityFor)}` : "";
  const head = `Pool ${pool.pool}: ${plural(fires, "fire")}, at most ${amount(peak)} at once ${room}${over}`;
  if (fires === 0) return head;
  const sources = [
    durations.job && `${plural(durations.job, "job")} by their own runs`,
    durations.pool && `${plural(durations.pool, "job")} by the pool's mean`,
    durations.assumed && `${plural(durations.assumed, "job")} assumed to take 1s, as nothing has run`,
  ].filter(Boolean);
  const basis = sources.length > 0 ? [`  Durations: ${sources.join("; ")}`] : [];
  return [head, `  ${chart(pool)}`, ...pool.peaks.flatMap(describePeak), ...basis].join("\n");
}

function describeDelays(limit: Forecast["limits"][number]): string {
  const { label, delayed, longestWait } = limit;
  return `The limit "${label}" (${describeLimit(limit)}) will delay ${plural(delayed, "run")}, by up to ${roughDuration(longestWait)}`;
}

async function describe({
  from,
  to,
  pools,
  overrunning,
  overrunningTotal,
  limits,
  unreadable,
}: Forecast): Promise<string> {
  const overruns = await listing(overrunning, "No job that has run takes longer than the time between its fires", {
    JOB: labelOf,
    TRIGGER: (job) => job.trigger,
    TAKES: (job) => roughDuration(job.duration),
    GAP: (job) => roughDuration(job.gap),
    OVERLAP: (job) => job.overlap,
  });
  return [
    `From ${time(from)} to ${time(to)}`,
    ...(pools.length > 0 ? pools.map(describePool) : ["There is no such pool, or nothing is scheduled"]),
    ...(limits.length > 0 ? [printable(limits.map(describeDelays).join("\n"))] : []),
    overrunningTotal > 0 ? `Running into themselves: ${plural(overrunningTotal, "job")}\n${overruns}` : overruns,
    ...(unreadable > 0 ? [`Left out as broken: ${plural(unreadable, "trigger")}`] : []),
  ].join("\n\n");
}

async function forecast({ api, flags: { period, from, to, pool, group }, show }: Call<Flags>): Promise<void> {
  const result = await withProgress("Forecasting", () => api.forecast.get({ period, from, to, pool, group }));
  await show(result, () => describe(result));
}

export function addForecastCommand(program: Command): void {
  apiCommand(program, "forecast", "show each pool's coming load against its capacity", [
    "carillon forecast",
    "carillon forecast --period 7d --pool billing",
  ])
    .option("--period <duration>", "how far ahead to look, up to 14d (default: 1d)")
    .option("--from <time>", "where to start; UTC unless it has an offset (default: now)")
    .option("--to <time>", "where to end, instead of --period")
    .option("--pool <pool>", "only this pool")
    .option("--group <group>", "only this group's jobs")
    .action(withApi(forecast));
}
