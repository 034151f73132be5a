import type { Logger } from "../../runtime/logger.js";
import type { DueQueue } from "./cache/due-queue.js";
import { targetOf } from "./cache/work.js";

/** Long enough for executors to find a node that has just started. */
const WARN_AFTER = 3000;

/** Says in the log, once for each pool and each time that it happens, that due work has no executor. */
export class NoExecutorLog {
  private warnedPools = new Set<string>();
  private since = 0;

  constructor(private readonly logger: Logger) {}

  /** Work that came due before this time counts as having waited only since then. */
  countFrom(time: number): void {
    this.since = time;
  }

  check(queue: DueQueue, now: number): void {
    const targets = queue
      .withoutExecutor()
      .flatMap((entries) => entries.peek() ?? [])
      .filter((entry) => now - Math.max(entry.dueAt, this.since) > WARN_AFTER)
      .map((entry) => targetOf(entry.work));
    for (const { pool, task } of targets.filter((target) => !this.warnedPools.has(target.pool))) {
      this.logger.warn({ pool, task }, `Work is waiting: no executor in the pool "${pool}" has the task "${task}"`);
    }
    this.warnedPools = new Set(targets.map((target) => target.pool));
  }
}
