/** This node's Prometheus metrics. */
import type { Hono } from "hono";
import { collectDefaultMetrics, Counter, type CounterConfiguration, Gauge, Histogram, Registry } from "prom-client";
import { FINISHED_STATES } from "../model/run.js";
import { requireAllGroups } from "../operations/calls/access.js";
import type { Services } from "../operations/calls/operation.js";
import type { RunObserver, SavedRuns } from "../runs/observer.js";
import { tallyOf } from "../runs/tally.js";
import { VERSION } from "../runtime/version.js";
import type { Guarded } from "./api.js";
import { collectLimitMetrics } from "./limit-metrics.js";

export const POOLS_NAMED = 100;
/** No name starts with a space, so this one cannot be a real pool's. */
export const OTHER_POOLS = " other";

const LATENESS_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300];
const DURATION_BUCKETS = [0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, 14_400];

/** The state of a node at one moment. */
export interface NodeGauges {
  executors: { pool: string; state: string }[];
  openRuns: number;
  shards: number;
  nodes: number;
  active: boolean;
  ready: boolean;
}

const GAUGES = {
  openRuns: ["carillon_open_runs", "Runs of this node's shards that are running, waiting or soon due"],
  shards: ["carillon_shards", "Shards that this node owns"],
  nodes: ["carillon_nodes", "Live nodes that this node knows of, itself included"],
  active: ["carillon_active", "Whether this node may fire, as opposed to being in standby"],
  ready: ["carillon_ready", "Whether /health/ready succeeds"],
} as const;

/** One for the process, however many nodes it starts, because the collectors can never be stopped. */
let processMetrics: Registry | undefined;

export class Metrics implements RunObserver {
  private readonly registry = new Registry();
  private readonly labelled = new Set<string>();
  private readonly outcomes = new Counter(this.describe("carillon_runs_total", "Runs that have finished", "outcome"));
  private readonly missed = new Counter(
    this.describe("carillon_missed_instants_total", "Scheduled instants that got no run of their own"),
  );
  private readonly lateness = new Histogram({
    ...this.describe(
      "carillon_run_lateness_seconds",
      "From when a finished run's last attempt was due until it started",
    ),
    buckets: LATENESS_BUCKETS,
  });
  private readonly duration = new Histogram({
    ...this.describe("carillon_run_duration_seconds", "How long a finished run's last attempt took"),
    buckets: DURATION_BUCKETS,
  });
  private readonly executors = new Gauge(
    this.describe("carillon_executors", "Executors that this node has a link to", "state"),
  );

  constructor(private readonly gauges: () => NodeGauges) {
    const registers = [this.registry];
    for (const [field, [name, help]] of Object.entries(GAUGES)) {
      const gauge = new Gauge({
        name,
        help,
        registers,
        collect: (): void => gauge.set(Number(gauges()[field as keyof typeof GAUGES])),
      });
    }
    const build = { name: "carillon_build_info", help: "The version of Carillon", labelNames: ["version"], registers };
    new Gauge(build).set({ version: VERSION }, 1);
  }

  saved({ ended }: SavedRuns): void {
    for (const run of ended) {
      const labels = { pool: this.labelOf(run.row.pool) };
      const { missed, timing } = tallyOf(run);
      this.outcomes.inc({ pool: labels.pool, outcome: run.row.state });
      if (missed > 0) this.missed.inc(labels, missed);
      if (!timing) continue;
      this.lateness.observe(labels, timing.lateness / 1000);
      this.duration.observe(labels, timing.duration / 1000);
    }
  }

  /** All the metrics as they stand, with those of the process. */
  collect(): Registry {
    this.executors.reset();
    for (const { pool, state } of this.gauges().executors) this.executors.inc({ pool: this.labelOf(pool), state });
    // A pool that has lost its last executor must read zero, not vanish.
    for (const pool of this.labelled) this.executors.inc({ pool, state: "ready" }, 0);
    if (!processMetrics) collectDefaultMetrics({ register: (processMetrics = new Registry()) });
    return Registry.merge([processMetrics, this.registry]);
  }

  private describe(
    name: string,
    help: string,
    ...labels: string[]
  ): CounterConfiguration<string> & { collect?: never } {
    return { name, help, labelNames: ["pool", ...labels], registers: [this.registry] };
  }

  /** Anyone who may put a job may name a pool, so only the first ones get labels of their own. */
  private labelOf(name: string): string {
    const pool = this.labelled.has(name) || this.labelled.size < POOLS_NAMED ? name : OTHER_POOLS;
    if (this.labelled.has(pool)) return pool;
    this.labelled.add(pool);
    // Each series starts at zero, so that Prometheus sees its first rise.
    for (const outcome of FINISHED_STATES) this.outcomes.inc({ pool, outcome }, 0);
    this.missed.inc({ pool }, 0);
    this.lateness.zero({ pool });
    this.duration.zero({ pool });
    return pool;
  }
}

export function serveMetrics(app: Hono<Guarded>, metrics: Metrics, services: Services): void {
  app.get("/metrics", async (c) => {
    requireAllGroups(c.get("actor"), "/metrics");
    const limits = await collectLimitMetrics(services);
    const registry = Registry.merge([metrics.collect(), limits]);
    return c.body(await registry.metrics(), 200, { "content-type": registry.contentType });
  });
}
