/**
 * Totals of finished runs, by task and by pool. Recording a run is on the firing path, so it only adds to its task's
 * numbers. A pool's are summed from those, and all are made into series, at a scrape.
 */
import { Counter, type Registry } from "prom-client";
import { FINISHED_STATES, type FinishedState } from "../../model/run.js";
import type { RunRecord } from "../../runs/lifecycle.js";
import { tallyOf } from "../../runs/tally.js";
import { Distribution, histogramOf, type Labels } from "./distribution.js";

/** Anyone who may schedule work may name a pool or a task, so only the first ones get labels of their own. */
export const POOLS_NAMED = 100;
export const TASKS_NAMED = 300;
/** The label of the rest. No name starts with a space, so it cannot be a real one. */
const OTHERS = " other";

const LATENESS_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300];
const DURATION_BUCKETS = [0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, 14_400];

class Totals {
  readonly outcomes = Object.fromEntries(FINISHED_STATES.map((state) => [state, 0])) as Record<FinishedState, number>;
  missed = 0;
  readonly lateness = new Distribution(LATENESS_BUCKETS);
  readonly duration = new Distribution(DURATION_BUCKETS);

  static sum(parts: Iterable<Totals>): Totals {
    const sum = new Totals();
    for (const { outcomes, missed, lateness, duration } of parts) {
      for (const state of FINISHED_STATES) sum.outcomes[state] += outcomes[state];
      sum.missed += missed;
      sum.lateness.include(lateness);
      sum.duration.include(duration);
    }
    return sum;
  }
}

function register(registry: Registry, prefix: string, labelNames: string[], series: [Labels, Totals][]): void {
  const counter = (name: string, help: string, ...more: string[]): Counter =>
    new Counter({ name: prefix + name, help, labelNames: [...labelNames, ...more], registers: [registry] });
  const outcomes = counter("runs_total", "Runs that have finished", "outcome");
  const missed = counter("missed_instants_total", "Scheduled instants that got no run of their own");
  for (const [labels, totals] of series) {
    for (const outcome of FINISHED_STATES) outcomes.inc({ ...labels, outcome }, totals.outcomes[outcome]);
    missed.inc(labels, totals.missed);
  }
  const durations = series.map(([labels, totals]): [Labels, Distribution] => [labels, totals.duration]);
  registry.registerMetric(
    histogramOf(`${prefix}run_duration_seconds`, "How long a finished run's last attempt took", durations),
  );
}

export class RunMetrics {
  /** By the pool's label, and then the task's. */
  private readonly pools = new Map<string, Map<string, Totals>>();
  private tasksNamed = 0;

  record(run: RunRecord): void {
    const { pool, task, state } = run.row;
    const totals = this.pools.get(pool)?.get(task) ?? this.totalsOf(pool, task);
    const { missed, timing } = tallyOf(run);
    totals.outcomes[state as FinishedState]++;
    totals.missed += missed;
    if (!timing) return;
    totals.lateness.observe(timing.lateness);
    totals.duration.observe(timing.duration);
  }

  /** Starts a task's series at zero, so that Prometheus sees the rise at its first run. */
  expect(pool: string, task: string): void {
    this.totalsOf(pool, task);
  }

  /** A pool has series from when its label is first asked for. */
  labelOf(name: string): string {
    const pool = this.pools.has(name) || this.pools.size < POOLS_NAMED ? name : OTHERS;
    if (!this.pools.has(pool)) this.pools.set(pool, new Map());
    return pool;
  }

  get poolLabels(): string[] {
    return [...this.pools.keys()];
  }

  collect(registry: Registry): void {
    const pools = [...this.pools];
    const byPool = pools.map(([pool, tasks]): [Labels, Totals] => [{ pool }, Totals.sum(tasks.values())]);
    const byTask = pools.flatMap(([pool, tasks]) =>
      [...tasks].map(([task, totals]): [Labels, Totals] => [{ pool, task }, totals]),
    );
    register(registry, "carillon_", ["pool"], byPool);
    register(registry, "carillon_task_", ["pool", "task"], byTask);
    registry.registerMetric(
      histogramOf(
        "carillon_run_lateness_seconds",
        "From when a finished run's last attempt was due until it started",
        byPool.map(([labels, totals]) => [labels, totals.lateness]),
      ),
    );
  }

  private totalsOf(pool: string, name: string): Totals {
    const tasks = this.pools.get(this.labelOf(pool))!;
    const task = tasks.has(name) || this.tasksNamed < TASKS_NAMED ? name : OTHERS;
    let totals = tasks.get(task);
    if (totals) return totals;
    tasks.set(task, (totals = new Totals()));
    this.tasksNamed++;
    return totals;
  }
}
