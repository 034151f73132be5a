/**
 * Decides what a declared job should become, from what the live executors say. No I/O.
 *
 * A job belongs to one pool. It changes only when all of that pool's executors that have its task say the same, so a
 * rolling deploy changes it once, at its end, and an old version that restarts in the middle reverts nothing.
 */
import type { JobKey } from "../../model/fields.js";
import { declaredOf, followsCode } from "../../operations/definitions/declared.js";
import { keyText } from "../../store/jobs/rows.js";
import type { JobRow } from "../../store/tables.js";
import type { Declaration } from "./declarations.js";

export interface LiveExecutor {
  id: string;
  pool: string;
  /** Without those whose declaration could not be read. */
  tasks: ReadonlySet<string>;
  /** By the job's key. */
  declarations: ReadonlyMap<string, Declaration>;
}

export type Decision =
  | { action: "none" | "disagreement" }
  /** `vacated` means that the job's own pool has no executor with its task, and may be only restarting. */
  | { action: "put"; declaration: Declaration; by: LiveExecutor[]; vacated: boolean }
  | { action: "withdraw" };

export interface Agreement {
  decision: Decision;
  /** The pool that has the job, or is to have it. */
  pool: string | undefined;
  /** Executors of other pools that declare it too. */
  rivals: LiveExecutor[];
}

/** `executors` are in the order in which they linked. */
export function judgeJob(key: JobKey, row: JobRow | undefined, executors: LiveExecutor[]): Agreement {
  const text = keyText(key);
  const last = declaredOf(row);
  const declaring = executors.filter((each) => each.declarations.has(text));
  const holdersIn = (pool: string | undefined, task: string): LiveExecutor[] =>
    executors.filter((each) => each.pool === pool && (each.declarations.has(text) || each.tasks.has(task)));

  const first = declaring.find(({ pool }) => pool === last?.pool) ?? declaring[0];
  const ownPoolHasTask = row !== undefined && holdersIn(last?.pool, row.task).length > 0;
  if (!first) {
    const isTakenOut = ownPoolHasTask && followsCode(row) && last!.hash !== null;
    return { decision: { action: isTakenOut ? "withdraw" : "none" }, pool: last?.pool, rivals: [] };
  }

  const { pool } = first;
  const verdict = (decision: Decision): Agreement => ({
    decision,
    pool,
    rivals: declaring.filter((each) => each.pool !== pool),
  });
  const declaration = first.declarations.get(text)!;
  const holders = holdersIn(pool, declaration.job.task ?? key.name);
  const by = holders.filter((each) => each.declarations.get(text)?.hash === declaration.hash);
  // A job that has never existed has nothing to be reverted to.
  if (by.length < holders.length && row) return verdict({ action: "disagreement" });
  if (last?.pool === pool && last.hash === declaration.hash) return verdict({ action: "none" });
  const vacated = last !== undefined && last.hash !== null && last.pool !== pool && !ownPoolHasTask;
  return verdict({ action: "put", declaration, by, vacated });
}
