/** Remembers tasks' limits for a moment, so that scheduling a one-off seldom has to read them. */
import { performance } from "../../runtime/timers.js";
import type { Database } from "../database.js";
import { readTaskLimits, type TaskLimits } from "./tasks.js";

const REMEMBER_FOR = 5000;
/** A call with this many runs is worth a read of its own. */
const MANY_RUNS = 100;

const remembered = new WeakMap<Database, { until: number; tasks: Promise<TaskLimits> }>();

/** For a call that schedules this many runs. Unless it `mayRead`, it gets what was last read, however old. */
export async function knownTaskLimits(db: Database, runs: number, mayRead: boolean): Promise<TaskLimits> {
  const now = performance.now();
  if (mayRead && (runs >= MANY_RUNS || now >= (remembered.get(db)?.until ?? 0))) {
    const tasks = readTaskLimits(db);
    remembered.set(db, { until: now + REMEMBER_FOR, tasks });
    tasks.catch(() => remembered.delete(db));
  }
  return remembered.get(db)?.tasks ?? new Map();
}
