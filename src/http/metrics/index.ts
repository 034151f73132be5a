/** This node's Prometheus metrics. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Hono } from "hono";
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { readDestinations } from "../../alerts/stored-destinations.js";
import { ANY_TASK } from "../../model/placement.js";
import { requireAllGroups } from "../../operations/calls/access.js";
import type { Services } from "../../operations/calls/operation.js";
import { listLimits } from "../../operations/limits/list.js";
import type { RunObserver, SavedRuns } from "../../runs/observer.js";
import { VERSION } from "../../runtime/version.js";
import type { Backlog } from "../../scheduler/firing/cache/backlog.js";
import type { Guarded } from "../api.js";
import { collectBacklog, countLongLanes } from "./backlog.js";
import { collectDestinations } from "./destinations.js";
import { collectLimits } from "./limits.js";
import { RunMetrics } from "./runs.js";

/** The state of a node at one moment. */
export interface NodeGauges {
  executors: { pool: string; state: string; tasks: Iterable<string> }[];
  backlog: Backlog;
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

const LONGEST_READ = 2000;

/** A scrape is most needed when the store is in trouble, so it goes without what the store does not give in time. */
function unlessSlow<T>(read: Promise<T>): Promise<T | undefined> {
  return Promise.race([read.catch(() => undefined), sleep(LONGEST_READ, undefined, { ref: false })]);
}

/** One for the process, however many nodes it starts, because the collectors can never be stopped. */
let processMetrics: Registry | undefined;

export class Metrics implements RunObserver {
  private readonly runs = new RunMetrics();

  constructor(private readonly gauges: () => NodeGauges) {}

  saved({ ended }: SavedRuns): void {
    for (const run of ended) this.runs.record(run);
  }

  /** All the metrics as they stand, with those of the process. */
  async collect({ db, now: clock }: Services): Promise<Registry> {
    const node = this.gauges();
    const now = clock();
    const [laneSizes, limits, destinations] = await Promise.all([
      unlessSlow(countLongLanes(db, node.backlog, now)),
      unlessSlow(listLimits(db, now, "totals")),
      unlessSlow(readDestinations(db)),
    ]);
    const registry = new Registry();
    // The pools and tasks of linked executors are the first to get labels.
    for (const { pool, tasks } of node.executors) {
      this.runs.labelOf(pool);
      for (const task of tasks) if (task !== ANY_TASK) this.runs.expect(pool, task);
    }
    collectBacklog(registry, this.runs, node.backlog, laneSizes, now);
    this.runs.collect(registry);
    this.collectNode(registry, node);
    collectLimits(registry, limits?.items ?? []);
    collectDestinations(registry, destinations ?? [], now);
    if (!processMetrics) collectDefaultMetrics({ register: (processMetrics = new Registry()) });
    return Registry.merge([processMetrics, registry]);
  }

  private collectNode(registry: Registry, node: NodeGauges): void {
    const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
      new Gauge({ name, help, labelNames, registers: [registry] });
    const executors = gauge("carillon_executors", "Executors that this node has a link to", "pool", "state");
    // A pool that has lost its last executor must read zero, not vanish.
    for (const pool of this.runs.poolLabels) executors.set({ pool, state: "ready" }, 0);
    for (const { pool, state } of node.executors) executors.inc({ pool: this.runs.labelOf(pool), state });
    for (const [field, [name, help]] of Object.entries(GAUGES))
      gauge(name, help).set(Number(node[field as keyof typeof GAUGES]));
    gauge("carillon_build_info", "The version of Carillon", "version").set({ version: VERSION }, 1);
  }
}

export function serveMetrics(app: Hono<Guarded>, metrics: Metrics, services: Services): void {
  app.get("/metrics", async (c) => {
    requireAllGroups(c.get("actor"), "/metrics");
    const registry = await metrics.collect(services);
    return c.body(await registry.metrics(), 200, { "content-type": registry.contentType });
  });
}
