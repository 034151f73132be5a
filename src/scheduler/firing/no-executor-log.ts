import { describeLackOfExecutor } from "../../model/placement.js";
import type { Logger } from "../../runtime/logger.js";
import type { DueQueue } from "./cache/due-queue.js";
import { placementOf, targetOf } from "./cache/work.js";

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
    const waiting = queue
      .withoutExecutor()
      .flatMap((entries) => entries.peek() ?? [])
      .filter((entry) => now - Math.max(entry.dueAt, this.since) > WARN_AFTER)
      .map((entry) => entry.work);
    for (const work of waiting) {
      const { pool, task } = targetOf(work);
      if (this.warnedPools.has(pool)) continue;
      const lack = describeLackOfExecutor(pool, task, placementOf(work));
      this.logger.warn({ pool, task }, `Work is waiting: ${lack.replace("No", "no")}`);
    }
    this.warnedPools = new Set(waiting.map((work) => targetOf(work).pool));
  }
}
