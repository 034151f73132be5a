import { Executor } from "../../executor/executor.js";
import { pipe } from "../../link/pipe.js";
import { jobLabel } from "../../model/fields.js";
import type { Job } from "../../operations/jobs/view.js";
import { toMilliseconds } from "../../time/duration.js";
import type { SchedulerNode } from "../../node/node.js";

/** Stands in for every pool that a job names, so that a production jobs file runs as it is. */
export class StandIns {
  private readonly executors = new Map<string, Executor>();
  private readonly warned = new Set<string>();

  constructor(private readonly node: SchedulerNode) {}

  cover(jobs: Job[]): void {
    const { settings, clock, logger } = this.node.parts;
    const known = new Set(settings.tasks.map((task) => task.name));
    for (const job of jobs) {
      const { executor: pool, task = job.name } = job;
      if (!known.has(task)) {
        const message = `The job ${jobLabel(job)} has no executor: the tasks file exports no task "${task}"`;
        if (!this.warned.has(task)) logger.warn({ job: jobLabel(job), task }, message);
        this.warned.add(task);
      } else if (pool !== settings.pool && !this.executors.has(pool)) {
        const executor = new Executor({ ...settings, pool, clock, logger, declares: false });
        const [nodeEnd, executorEnd] = pipe();
        this.node.fleet.attach(nodeEnd);
        executor.attach(executorEnd);
        this.executors.set(pool, executor);
      }
    }
  }

  /** Drains the node's own executor at the same time, so that stopping takes one timeout at most. */
  async drain(): Promise<void> {
    const timeout = toMilliseconds(this.node.parts.settings.drainTimeout);
    await Promise.all([this.node.executor!, ...this.executors.values()].map((each) => each.drain(timeout)));
  }
}
