/** Tells alerting what it needs to know of a node, in terms that do not depend on how the node fires. */
import { Alerter, type AlertingNode } from "../alerts/alerter.js";
import type { WaitingWork } from "../alerts/no-executor.js";
import { CachedTrigger } from "../scheduler/firing/cache/job.js";
import { candidatesFor } from "../scheduler/firing/cache/routing.js";
import { type CachedWork, placementOf, targetOf } from "../scheduler/firing/cache/work.js";
import type { SchedulerNode } from "./node.js";

function describeWaiting(work: CachedWork): WaitingWork {
  const { pool, task } = targetOf(work);
  const needs = { pool, task, placement: placementOf(work) };
  if (work instanceof CachedTrigger)
    return { jobId: work.job.id, group: work.job.group, job: work.job.name, ...needs, runId: null };
  const { job, row } = work;
  return { jobId: job?.id, group: row.job_group, job: row.job_name, ...needs, runId: row.id };
}

export function startAlerter(node: SchedulerNode): Alerter {
  const { engine, fleet, membership } = node;
  const view: AlertingNode = {
    isCoordinator: () => node.isCoordinator,
    *workWithoutExecutor() {
      for (const work of engine.withoutExecutor()) yield describeWaiting(work);
    },
    hasExecutor: (pool, task, placement) => candidatesFor(fleet.peers.values(), pool, task, placement).length > 0,
    nodesThatCanFire() {
      const others = membership.live.filter(({ report }) => report.state === "active" && !report.faltering);
      const able = new Set(others.map(({ row }) => row.id));
      if (node.isActive && membership.inTouch && engine.status.leased && !engine.isFaltering) able.add(node.id);
      return able;
    },
  };
  const { db, logger, settings, keyring } = node.parts;
  return new Alerter({ node: view, db, logger, cluster: settings.cluster, keyring, now: node.services.now });
}
