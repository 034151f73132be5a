import { z } from "zod";
import { invalidInput } from "../../model/errors.js";
import { instantSchema, nameSchema, positiveDurationSchema } from "../../model/fields.js";
import { LIMITS } from "../../model/limits.js";
import { fitsPlacement, type Placement } from "../../model/placement.js";
import { isoTime } from "../../model/run.js";
import { atField } from "../../model/validate.js";
import { Pacer } from "../../runtime/pacer.js";
import { readOverrides } from "../../store/limits/overrides.js";
import { DAY, SECOND } from "../../time/civil.js";
import { parseDuration } from "../../time/duration.js";
import { parseInstant } from "../../time/index.js";
import { visibleGroups } from "../calls/access.js";
import { type Context, operation } from "../calls/operation.js";
import { listExecutors } from "../monitoring/executors.js";
import { measureJobs, measurePools } from "./durations.js";
import { applyLimits } from "./limits.js";
import { readOneOffs } from "./one-offs.js";
import { findOverruns } from "./overruns.js";
import { emptyPool, forecastPool, type ForecastPool } from "./pool.js";
import { type ForecastJob, readWorkload, type Span } from "./read.js";
import { fillTimetables } from "./streams.js";
import { forecastSchema, type PoolForecast } from "./view.js";

const ASSUMED_DURATION = SECOND;
const BUCKETS = ["1s", "5s", "10s", "30s", "1m", "5m", "15m", "30m", "1h"].map(parseDuration);
const MOST_BUCKETS = 360;

const forecastInput = z
  .strictObject({
    from: instantSchema.optional().describe("The present if left out, or past; UTC unless it has an offset"),
    to: instantSchema.optional().describe("The end of the forecast"),
    period: positiveDurationSchema.optional().describe("Instead of `to`: this long after `from`; a day if left out"),
    pool: nameSchema.optional().describe("Only this pool"),
    group: nameSchema.optional().describe("Only this group's jobs"),
  })
  .refine(({ to, period }) => to === undefined || period === undefined, "give either to or period, not both");

/** In whole seconds. */
function spanOf(input: z.output<typeof forecastInput>, now: number): Span {
  const read = (key: "from" | "to"): number | undefined =>
    input[key] === undefined ? undefined : atField([key], () => parseInstant(input[key]!));
  const from = Math.floor(Math.max(now, read("from") ?? now) / SECOND) * SECOND;
  const to = Math.ceil((read("to") ?? from + parseDuration(input.period ?? "1d")) / SECOND) * SECOND;
  const path = [input.to === undefined ? "period" : "to"];
  if (to <= from) throw invalidInput([{ path, message: `must be after ${isoTime(from)}, where the forecast starts` }]);
  if (to - from <= LIMITS.forecastDays * DAY) return { from, to };
  throw invalidInput([{ path, message: `the limit for one forecast is ${LIMITS.forecastDays} days` }]);
}

async function setDurations(
  { db, now }: Context,
  jobs: ForecastJob[],
  pool: string | undefined,
  pacer: Pacer,
): Promise<void> {
  // Only so many jobs are looked up one by one, so those of the pool that was asked about go first.
  const asked: number[] = [];
  const others: number[] = [];
  await pacer.each(jobs, (job) => {
    if (job.name !== null) ((pool ?? job.pool) === job.pool ? asked : others).push(job.id);
  });
  const [meanOf, byPool] = [await measureJobs(db, asked.concat(others)), await measurePools(db, now())];
  await pacer.each(jobs, (job) => {
    const own = job.name === null ? undefined : meanOf(job.id);
    job.duration = own ?? byPool.get(job.pool) ?? ASSUMED_DURATION;
    job.source = own !== undefined ? "job" : byPool.has(job.pool) ? "pool" : "assumed";
  });
}

/** Every pool that has an executor or some work, by name. A broadcast makes a run for each host or executor. */
async function poolsOf(context: Context, jobs: ForecastJob[], pacer: Pacer): Promise<ForecastPool[]> {
  const pools = new Map<string, ForecastPool>();
  const poolNamed = (name: string): ForecastPool => pools.get(name) ?? pools.set(name, emptyPool(name)).get(name)!;
  const ready = (await listExecutors(context)).filter(({ state }) => state === "ready");
  const partsOf = (pool: string, placement: Placement): number =>
    placement.hosts?.length ?? ready.filter((each) => each.pool === pool && fitsPlacement(each, placement)).length;
  for (const { pool, concurrency } of ready) {
    poolNamed(pool!).capacity += concurrency;
  }
  await pacer.each(jobs, (job) => {
    if (job.streams.length === 0) return;
    const pool = poolNamed(job.pool);
    if (job.name !== null) pool.durations[job.source]++;
    if (job.source === "job") pool.measured.push(job);
    for (const stream of job.streams) {
      if (job.broadcast) stream.size = Math.max(1, partsOf(job.pool, job.broadcast));
      if (stream.timetable.series.length > 0) pool.streams.push(stream);
    }
  });
  return [...pools.values()].sort((a, b) => a.name.localeCompare(b.name));
}

export const forecast = {
  get: operation({
    summary: "Forecast each pool's fires and load against its capacity, with the peaks and the jobs that overrun.",
    role: "viewer",
    route: "GET /forecast",
    input: forecastInput,
    output: forecastSchema,
    scope: "handler",
    args: (options?: z.input<typeof forecastInput>) => ({ ...options }),
    async handler(input, context) {
      const { db } = context;
      const span = spanOf(input, context.now());
      const bucket = BUCKETS.find((size) => size * MOST_BUCKETS >= span.to - span.from) ?? BUCKETS.at(-1)!;
      const pacer = new Pacer();
      const groups = visibleGroups(context.actor, input.group);
      // Jobs of other pools are read too, as this pool's may depend on them.
      const workload = await readWorkload(db, groups, span, pacer);
      const jobs = workload.jobs.concat(await readOneOffs(db, groups, span, context.now()));
      await setDurations(context, jobs, input.pool, pacer);
      await fillTimetables(db, workload, span, pacer);

      const all = await poolsOf(context, jobs, pacer);
      const limits = await applyLimits(all, await readOverrides(db), span, pacer);
      const wanted = all.filter(({ name }) => (input.pool ?? name) === name);
      const pools: PoolForecast[] = [];
      for (const pool of wanted) pools.push(await forecastPool(pool, span, bucket, pacer));
      const overruns = await findOverruns(wanted, pacer);
      return {
        from: isoTime(span.from),
        to: isoTime(span.to),
        bucket,
        pools,
        ...overruns,
        limits,
        unreadable: workload.unreadable,
      };
    },
  }),
};
