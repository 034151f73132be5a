/** How the cluster is doing. Neither answer costs more as history grows. */
import sql from "sql-template-tag";
import { z } from "zod";
import { nameSchema } from "../../model/fields.js";
import { jobIdOfRun, runIdRange } from "../../model/ids.js";
import { FAILURE_STATES, isoTime, runSchema, timeSchema } from "../../model/run.js";
import { allOf, inGroups } from "../../store/filters.js";
import { keyOf } from "../../store/jobs/rows.js";
import { type RunRow, selectRuns, viewRun } from "../../store/runs/record.js";
import type { CounterRow, FinishedRunRow, JobRow } from "../../store/tables.js";
import { MINUTE } from "../../time/civil.js";
import { visibleGroups } from "../calls/access.js";
import { type Context, noInput, operation } from "../calls/operation.js";
import { readMarks, runMarkSchema } from "../runs/marks.js";

const FAILURES_READ = 1000;
const OPEN_RUNS_READ = 10_000;
const LISTED = 20;

const minutes = z.int().min(1).max(1440).default(60).describe("How far to look back");
const seriesInput = z.strictObject({
  minutes,
  step: z.int().min(1).max(60).default(1).describe("Minutes in each point"),
  pool: nameSchema.optional(),
});
const attentionInput = z.strictObject({ minutes });

const pointSchema = z.object({
  at: timeSchema.describe("The start of the step in which these runs finished"),
  succeeded: z.int(),
  failed: z.int().describe("Failed, timed out or lost"),
  missed: z.int().describe("Instants that got no run of their own"),
  started: z.int(),
  meanLateness: z.number().nullable().describe("Milliseconds from due to started"),
  maxLateness: z.number().nullable(),
});

const failingSchema = z.object({
  latest: runSchema,
  count: z.int(),
  recent: z.array(runMarkSchema).describe("The job's last runs, however they ended; none for one-off work"),
});

type Failure = Pick<FinishedRunRow, "id" | "job_group" | "job_name" | "task" | "finished_at">;

/** The latest failures, gathered by job, or by task for one-off work. Those of deleted jobs need no attention. */
async function readFailing(
  context: Context,
  since: number,
): Promise<{ failing: z.output<typeof failingSchema>[]; moreFailing: boolean }> {
  const { db } = context;
  const byState = await Promise.all(
    FAILURE_STATES.map((state) =>
      db.all<Failure>(sql`SELECT id, job_group, job_name, task, finished_at FROM {runs}
        WHERE state = ${state} AND finished_at >= ${since} AND ${inGroups(context.db, visibleGroups(context.actor))}
        ORDER BY finished_at DESC LIMIT ${FAILURES_READ}`),
    ),
  );
  const gathered = new Map<string, Failure & { count: number }>();
  for (const row of byState.flat().sort((a, b) => b.finished_at - a.finished_at)) {
    const key = JSON.stringify([row.job_group, row.job_name ?? [row.task]]);
    if (!gathered.has(key)) gathered.set(key, { ...row, count: 0 });
    gathered.get(key)!.count++;
  }
  const deleted = await db.allAmong<{ id: number }>(
    "bigint",
    [...gathered.values()].map((row) => jobIdOfRun(row.id)),
    (among) => sql`SELECT id FROM {jobs} WHERE id ${among} AND definition IS NULL`,
  );
  const gone = new Set(deleted.map((job) => job.id));
  const living = [...gathered.values()].filter((row) => !gone.has(jobIdOfRun(row.id)));
  const listed = living.slice(0, LISTED);
  const ranges = listed.filter((row) => row.job_name !== null).map((row) => runIdRange(jobIdOfRun(row.id)));
  const marks = await readMarks(db, ranges, LISTED);
  const rows = await db.allAmong<RunRow>(
    "id",
    listed.map((row) => row.id),
    (among) => selectRuns(sql`id ${among}`),
  );
  return {
    failing: listed.flatMap(({ id, count }) =>
      rows
        .filter((row) => row.id === id)
        .map((row) => ({ latest: viewRun(row), count, recent: marks.get(jobIdOfRun(id)) ?? [] })),
    ),
    moreFailing: living.length > LISTED || byState.some((some) => some.length === FAILURES_READ),
  };
}

export const stats = {
  series: operation({
    summary: "Count the runs that finished in each recent step of time, with how late they started.",
    role: "viewer",
    route: "GET /stats/series",
    input: seriesInput,
    output: z.array(pointSchema),
    // Counters are kept by pool, so they cannot be narrowed to an actor's groups.
    scope: "cluster",
    args: (options?: z.input<typeof seriesInput>) => ({ ...options }),
    async handler({ minutes: span, step, pool }, { db, now }) {
      const width = step * MINUTE;
      const length = Math.ceil(span / step);
      const from = (Math.floor(now() / width) - length + 1) * width;
      const rows = await db.all<CounterRow>(sql`SELECT minute_at, SUM(succeeded) AS succeeded, SUM(failed) AS failed,
          SUM(missed) AS missed, SUM(started) AS started, SUM(lateness_sum) AS lateness_sum,
          MAX(lateness_max) AS lateness_max
        FROM {counters} WHERE ${allOf(sql`minute_at >= ${from}`, pool && sql`pool = ${pool}`)} GROUP BY minute_at`);
      const steps = Array.from({ length }, (): CounterRow[] => []);
      for (const row of rows) steps[Math.floor((row.minute_at - from) / width)]?.push(row);
      return steps.map((own, i) => {
        const sum = (column: Exclude<keyof CounterRow, "node" | "pool">): number =>
          own.reduce((total, row) => total + row[column], 0);
        const started = sum("started");
        return {
          at: isoTime(from + i * width),
          succeeded: sum("succeeded"),
          failed: sum("failed"),
          missed: sum("missed"),
          started,
          meanLateness: started > 0 ? sum("lateness_sum") / started : null,
          maxLateness: started > 0 ? Math.max(...own.map((row) => row.lateness_max)) : null,
        };
      });
    },
  }),

  attention: operation({
    summary: "Tell which jobs have failed lately and why, which triggers are broken, and how much work is under way.",
    role: "viewer",
    route: "GET /stats/attention",
    input: attentionInput,
    output: z.object({
      failing: z.array(failingSchema).describe("Latest first"),
      moreFailing: z.boolean().describe("There are more failures than are listed and counted here"),
      broken: z.array(z.object({ group: z.string(), name: z.string(), trigger: z.string(), error: z.string() })),
      running: z.int(),
      waiting: z.int().describe(`Due, but not started. With \`running\`, it is counted up to ${OPEN_RUNS_READ}`),
    }),
    scope: "handler",
    args: (options?: z.input<typeof attentionInput>) => ({ ...options }),
    async handler({ minutes: span }, context) {
      const { db } = context;
      const now = context.now();
      const visible = inGroups(context.db, visibleGroups(context.actor));
      const [failures, broken, open] = await Promise.all([
        readFailing(context, now - span * MINUTE),
        db.all<Pick<JobRow, "job_group" | "name"> & { trigger_name: string; error: string }>(
          sql`SELECT j.job_group, j.name, t.name AS trigger_name, t.error FROM {triggers} t CROSS JOIN {jobs} j
            WHERE t.error IS NOT NULL AND j.id = t.job_id AND ${visible} LIMIT ${LISTED}`,
        ),
        db.all<{ state: string; total: number }>(sql`SELECT state, COUNT(*) AS total FROM (
          SELECT state FROM {open_runs} WHERE wake_at <= ${now} AND ${visible}
            AND (state = 'running' OR (cancelled = 0 AND scheduled_at <= ${now}))
          ORDER BY wake_at LIMIT ${OPEN_RUNS_READ}) AS due GROUP BY state`),
      ]);
      const count = (state: string): number => open.find((row) => row.state === state)?.total ?? 0;
      return {
        ...failures,
        broken: broken.map((row) => ({
          ...keyOf(row),
          trigger: row.trigger_name,
          error: JSON.parse(row.error) as string,
        })),
        running: count("running"),
        waiting: count("pending"),
      };
    },
  }),

  pools: operation({
    summary: "Count the jobs that each pool of executors is asked to run.",
    role: "viewer",
    route: "GET /stats/pools",
    ...noInput,
    output: z.array(z.object({ pool: z.string(), jobs: z.int() })),
    scope: "handler",
    handler: (_input, context) =>
      context.db.all<{ pool: string; jobs: number }>(sql`SELECT pool, COUNT(*) AS jobs FROM {jobs}
        WHERE definition IS NOT NULL AND ${inGroups(context.db, visibleGroups(context.actor))} GROUP BY pool ORDER BY pool`),
  }),
};
