/** Prometheus metrics of this node. They are made at each scrape, from totals that cost a run almost nothing. */
import type { Hono } from "hono";
import type { Metric, Registry } from "prom-client";
import { FINISHED_STATES } from "../model/run.js";
import { requireAllGroups } from "../operations/calls/access.js";
import { VERSION } from "../runtime/version.js";
import type { SchedulerNode } from "../node/node.js";
import { type Buckets, type PoolTally, RunTally } from "../scheduler/run-tally.js";
import type { Guarded } from "./api.js";

interface Sample {
  value: number;
  labels?: Record<string, string | number>;
  metricName?: string;
}

type Family = [name: string, type: "counter" | "gauge" | "histogram", help: string, samples: Sample[]];

function histogramOf(name: string, pool: string, { bounds, counts, sum }: Buckets): Sample[] {
  let total = 0;
  const buckets = [...counts].map((count, i) => ({
    metricName: `${name}_bucket`,
    labels: { pool, le: i < bounds.length ? bounds[i]! / 1000 : "+Inf" },
    value: (total += count),
  }));
  return [
    ...buckets,
    { metricName: `${name}_sum`, labels: { pool }, value: sum / 1000 },
    { metricName: `${name}_count`, labels: { pool }, value: total },
  ];
}

function executorSamples({ fleet }: SchedulerNode, tally: RunTally): Sample[] {
  const samples = new Map<string, Sample>();
  for (const { id, state } of fleet.report()) {
    const labels = { pool: tally.labelOf(fleet.peer(id).pool), state };
    const key = `${state} ${labels.pool}`;
    samples.set(key, { labels, value: (samples.get(key)?.value ?? 0) + 1 });
  }
  // A pool that has lost its last executor must read zero, not vanish.
  const empty = [...tally.pools.keys()].filter((pool) => !samples.has(`ready ${pool}`));
  return [...samples.values(), ...empty.map((pool) => ({ labels: { pool, state: "ready" }, value: 0 }))];
}

function familiesOf(node: SchedulerNode, tally: RunTally): Family[] {
  const executors = executorSamples(node, tally);
  const byPool = (samples: (pool: string, totals: PoolTally) => Sample[]): Sample[] =>
    [...tally.pools].flatMap(([pool, totals]) => samples(pool, totals));
  const gauge = (name: string, help: string, value: number | boolean): Family => [
    name,
    "gauge",
    help,
    [{ value: Number(value) }],
  ];
  const histogram = (of: "lateness" | "duration", help: string): Family => {
    const name = `carillon_run_${of}_seconds`;
    return [name, "histogram", help, byPool((pool, totals) => histogramOf(name, pool, totals[of]))];
  };
  const outcomes = byPool((pool, totals) =>
    FINISHED_STATES.map((outcome, i) => ({ labels: { pool, outcome }, value: totals.outcomes[i]! })),
  );
  const missed = byPool((pool, totals) => [{ labels: { pool }, value: totals.missed }]);
  const { shards, openRuns } = node.engine.status;
  return [
    ["carillon_runs_total", "counter", "Runs that have finished", outcomes],
    ["carillon_missed_instants_total", "counter", "Scheduled instants that got no run of their own", missed],
    histogram("lateness", "From when a finished run's last attempt was due until it started"),
    histogram("duration", "How long a finished run's last attempt took"),
    ["carillon_executors", "gauge", "Executors that this node has a link to", executors],
    gauge("carillon_open_runs", "Runs of this node's shards that are running, waiting or soon due", openRuns),
    gauge("carillon_shards", "Shards that this node owns", shards),
    gauge("carillon_nodes", "Live nodes that this node knows of, itself included", node.membership.live.length + 1),
    gauge("carillon_active", "Whether this node may fire, as opposed to being in standby", node.isActive),
    gauge("carillon_ready", "Whether /health/ready succeeds", node.whyUnready === undefined),
    ["carillon_build_info", "gauge", "The version of Carillon", [{ labels: { version: VERSION }, value: 1 }]],
  ];
}

/** One for the process, however many nodes it starts, because the collectors can never be stopped. */
let processMetrics: Registry | undefined;

export function serveMetrics(app: Hono<Guarded>, node: SchedulerNode): void {
  const tally = new RunTally();
  node.observers.push((runs) => tally.add(runs));
  app.get("/metrics", async (c) => {
    requireAllGroups(c.get("actor"), "/metrics");
    const { collectDefaultMetrics, Registry } = await import("prom-client");
    if (!processMetrics) collectDefaultMetrics({ register: (processMetrics = new Registry()) });
    const registry = Registry.merge([processMetrics]);
    for (const [name, type, help, values] of familiesOf(node, tally)) {
      // prom-client's own histogram takes values only one at a time, but its registry asks just for `get`.
      registry.registerMetric({ name, get: () => ({ name, type, help, values }) } as unknown as Metric);
    }
    return c.body(await registry.metrics(), 200, { "content-type": registry.contentType });
  });
}
