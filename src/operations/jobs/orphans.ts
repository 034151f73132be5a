/** Marks the jobs whose task has left every executor of their pool. */
import { hasTask } from "../../model/placement.js";
import type { JobRow } from "../../store/tables.js";
import type { Context } from "../calls/operation.js";
import { listExecutors } from "../monitoring/executors.js";
import type { Job } from "./view.js";

/**
 * `jobs` are the views of `rows`. A pool that has no executor at all may not have started yet, so only a job that one of
 * its executors declared is known to have lost its task.
 */
export async function markOrphans(context: Context, rows: JobRow[], jobs: Job[]): Promise<void> {
  if (rows.length === 0) return;
  const tasksByPool = new Map<string | null, Set<string>>();
  for (const { id, pool, tasks } of await listExecutors(context))
    if (id !== null) tasksByPool.set(pool, new Set([...(tasksByPool.get(pool) ?? []), ...tasks]));
  for (const [i, { pool, task, declared }] of rows.entries()) {
    const tasks = tasksByPool.get(pool);
    if (tasks ? !hasTask(tasks, task) : declared !== null) jobs[i]!.status.orphaned = true;
  }
}
