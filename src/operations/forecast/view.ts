import { z } from "zod";
import { LIMITS } from "../../model/limits.js";
import { timeSchema } from "../../model/run.js";
import { limitFields } from "../../model/run-limit.js";

export const SOURCES = ["job", "pool", "assumed"] as const;
export type ForecastSource = (typeof SOURCES)[number];

const concurrency = z.number().describe("Runs under way, averaged over one second");
const timed = {
  group: z.string(),
  name: z.string().nullable().describe("Null for one-off work"),
  duration: z.number().describe("Milliseconds"),
  source: z.enum(SOURCES).describe("Whose runs the duration was measured on; `assumed` if there are none"),
};

const peakSchema = z.object({
  at: timeSchema,
  concurrency,
  jobs: z.int().describe("How many jobs make it up"),
  main: z.array(z.object({ ...timed, concurrency })),
  jitter: z
    .object({
      amount: z.string().describe("A duration, to give as `jitter` to the triggers in this peak"),
      jobs: z.int().describe("How many jobs it would move"),
      names: z.array(z.object({ group: timed.group, name: timed.name })).describe(`Those jobs, up to ${LIMITS.page}`),
      concurrency: concurrency.describe("The expected peak with it"),
    })
    .nullable()
    .describe("Null where jitter would not help"),
});

const poolSchema = z.object({
  pool: z.string(),
  capacity: z.int().describe("What its executors that are ready now can run at once"),
  fires: z.int(),
  peak: concurrency,
  overCapacityFor: z.int().describe("Milliseconds in which more is due than it can run"),
  durations: z
    .object({ job: z.int(), pool: z.int(), assumed: z.int() })
    .describe("How many jobs have their duration from each source"),
  buckets: z.array(
    z.object({ at: timeSchema, fires: z.int(), mean: z.number(), peak: concurrency.describe("In its busiest second") }),
  ),
  peaks: z.array(peakSchema).describe("Highest first"),
});

export const forecastSchema = z
  .object({
    from: timeSchema,
    to: timeSchema.describe("Not included"),
    bucket: z.int().describe("Milliseconds; the first and last bucket may be shorter"),
    pools: z.array(poolSchema),
    overrunning: z
      .array(
        z.object({
          ...timed,
          pool: z.string(),
          trigger: z.string(),
          gap: z.number().describe("The fewest milliseconds between two of its fires"),
          overlap: z.string().describe("The job's policy"),
        }),
      )
      .describe("Jobs that will run into themselves, worst first; at most a hundred"),
    overrunningTotal: z.int(),
    limits: z
      .array(
        z.object({
          ...limitFields,
          delayed: z.int().describe("Runs that it will keep waiting"),
          longestWait: z.int().describe("Milliseconds, up to the forecast's end"),
        }),
      )
      .describe(
        "The limits that will delay runs, the longest wait first. Fires and load count those runs when they start",
      ),
    unreadable: z.int().describe("Jobs and triggers that were left out because they are broken"),
  })
  .meta({ id: "Forecast" });

export type Forecast = z.output<typeof forecastSchema>;
export type PoolForecast = Forecast["pools"][number];
export type Peak = PoolForecast["peaks"][number];
