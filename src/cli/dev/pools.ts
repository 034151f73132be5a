import { Executor } from "../../executor/executor.js";
import { pipe } from "../../link/pipe.js";
import { jobLabel } from "../../model/fields.js";
import { hostOfExecutor } from "../../model/ids.js";
import { fitsPlacement } from "../../model/placement.js";
import type { Job } from "../../operations/jobs/view.js";
import { toMilliseconds } from "../../time/duration.js";
import type { SchedulerNode } from "../../node/node.js";

/** Stands in for every pool, host and label that a job names, so that a production jobs file runs as it is. */
export class StandIns {
  private readonly executors: Executor[] = [];
  private readonly warned = new Set<string>();

  constructor(private readonly node: SchedulerNode) {}

  cover(jobs: Job[]): void {
    const { settings, logger } = this.node.parts;
    const known = new Set(settings.tasks.map((task) => task.name));
    for (const job of jobs) {
      const { executor: pool, task = job.name } = job;
      if (!known.has(task)) {
        const message = `The job ${jobLabel(job)} has no executor: the tasks file exports no task "${task}"`;
        if (!this.warned.has(task)) logger.warn({ job: jobLabel(job), task }, message);
        this.warned.add(task);
      } else {
        for (const host of job.hosts ?? [undefined]) this.coverPlace(pool, host, job.labels);
      }
    }
  }

  /** Drains the node's own executor at the same time, so that stopping takes one timeout at most. */
  async drain(): Promise<void> {
    const timeout = toMilliseconds(this.node.parts.settings.drainTimeout);
    await Promise.all([this.node.executor!, ...this.executors].map((each) => each.drain(timeout)));
  }

  private coverPlace(pool: string, hostname: string | undefined, labels: string[] | undefined): void {
    const placement = { labels, hosts: hostname === undefined ? undefined : [hostname] };
    const fits = ({ id, introduction: own }: Executor): boolean =>
      own.pool === pool && fitsPlacement({ host: hostOfExecutor(id)!, labels: own.labels ?? [] }, placement);
    if ([this.node.executor!, ...this.executors].some(fits)) return;
    const { settings, clock, logger } = this.node.parts;
    const executor = new Executor({ ...settings, pool, hostname, labels, clock, logger, declares: false });
    const [nodeEnd, executorEnd] = pipe();
    this.node.fleet.attach(nodeEnd);
    executor.attach(executorEnd);
    this.executors.push(executor);
  }
}
