/** Gauges of the due work in this node's shards that waits for an executor. */
import { Gauge, type Registry } from "prom-client";
import type { Backlog } from "../../scheduler/firing/cache/backlog.js";
import { countDueInLanes } from "../../store/runs/lanes.js";
import type { Session } from "../../store/session.js";
import type { RunMetrics } from "./runs.js";

/** It asks the store nothing unless a backlog is longer than what the node has in memory. */
export async function countLongLanes(db: Session, { pools, shards }: Backlog, now: number): Promise<LaneSizes> {
  const lanes = pools.flatMap(({ longLanes }) => [...longLanes]);
  return lanes.length === 0 ? new Map() : countDueInLanes(db, { lanes, shards, now });
}

type LaneSizes = Map<string, number>;

/** If the store has not given the `sizes`, a backlog that needs them has only its age. */
export function collectBacklog(
  registry: Registry,
  labels: Pick<RunMetrics, "labelOf" | "poolLabels">,
  { pools }: Backlog,
  sizes: LaneSizes | undefined,
  now: number,
): void {
  const gauge = (name: string, help: string): Gauge =>
    new Gauge({ name, help, labelNames: ["pool"], registers: [registry] });
  const size = gauge("carillon_backlog", "Due runs and fires that wait only for an executor, or for room on one");
  const age = gauge("carillon_backlog_age_seconds", "How long ago the oldest of a pool's backlog was due");
  const byLabel = new Map<string, Backlog["pools"]>();
  for (const backlog of pools) {
    const label = labels.labelOf(backlog.pool);
    if (!byLabel.get(label)?.push(backlog)) byLabel.set(label, [backlog]);
  }
  for (const pool of labels.poolLabels) {
    const own = byLabel.get(pool) ?? [];
    const lanes = own.flatMap(({ longLanes }) => [...longLanes]);
    age.set({ pool }, own.reduce((most, { oldestDueAt }) => Math.max(most, now - oldestDueAt), 0) / 1000);
    if (!sizes && lanes.length > 0) continue;
    const parts = [...own.map(({ counted }) => counted), ...lanes.map((lane) => sizes!.get(lane) ?? 0)];
    size.set(
      { pool },
      parts.reduce((sum, part) => sum + part, 0),
    );
  }
}
