/** Tells alerting what it needs to know of a node, in terms that do not depend on how the node fires. */
import { Alerter, type AlertingNode } from "../alerts/alerter.js";
import type { WaitingWork } from "../alerts/no-executor.js";
import { type Due, OpenRun } from "../scheduler/firing/cache.js";
import type { SchedulerNode } from "./node.js";

function describeWaiting(item: Due): WaitingWork {
  const runId = item instanceof OpenRun ? item.row.id : null;
  if (item.job) {
    const { id, group, name, pool, task } = item.job;
    return { jobId: id, group, job: name, pool, task, runId };
  }
  const { job_group: group, job_name: job, pool, task } = (item as OpenRun).row;
  return { group, job, pool, task, runId };
}

export function startAlerter(node: SchedulerNode): Alerter {
  const { engine, fleet, membership } = node;
  const view: AlertingNode = {
    isSweeper: () => node.isSweeper,
    *workWithoutExecutor() {
      for (const item of engine.stranded()) yield describeWaiting(item);
    },
    hasExecutor: (pool, task) =>
      [...fleet.peers.values()].some(
        (peer) => peer.channel && !peer.draining && peer.pool === pool && peer.tasks.has(task),
      ),
    nodesThatCanFire() {
      const others = membership.live.filter(({ report }) => report.state === "active" && !report.faltering);
      const able = new Set(others.map(({ row }) => row.id));
      if (node.isActive && membership.inTouch && engine.status.leased && !engine.isFaltering) able.add(node.id);
      return able;
    },
  };
  const { db, logger, settings } = node.parts;
  return new Alerter({ node: view, db, logger, cluster: settings.cluster, now: node.services.now });
}
