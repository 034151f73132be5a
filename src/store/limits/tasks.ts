/** Queries on `task_limits`. Firing goes by the executors themselves; this is for processes that have no link to them. */
import sql from "sql-template-tag";
import type { Introduction } from "../../link/messages.js";
import { parseStored } from "../../model/json.js";
import { type Limit, limitsSchema } from "../../model/run-limit.js";
import { type Session, slices } from "../session.js";
import type { RowOf } from "../table.js";
import { taskLimits } from "../tables.js";

/** By pool, and then by task. */
export type TaskLimits = ReadonlyMap<string, ReadonlyMap<string, Limit[]>>;

export async function readTaskLimits(session: Session): Promise<TaskLimits> {
  const pools = new Map<string, Map<string, Limit[]>>();
  for (const { pool, task, definition } of await session.all<RowOf<typeof taskLimits>>(
    sql`SELECT * FROM {task_limits}`,
  )) {
    const { data } = limitsSchema.safeParse(parseStored(definition));
    if (data) pools.set(pool, (pools.get(pool) ?? new Map<string, Limit[]>()).set(task, data));
  }
  return pools;
}

/** Makes the rows of an executor's tasks say what it does. It writes nothing if they do already. */
export async function saveTaskLimits(session: Session, { pool, tasks, policies = [] }: Introduction): Promise<void> {
  const stored = (await readTaskLimits(session)).get(pool);
  const given = new Map(
    policies.flatMap(({ task, limits }) => (limits?.length ? [[task, JSON.stringify(limits)]] : [])),
  );
  const changed = [...given].filter(([task, text]) => text !== JSON.stringify(stored?.get(task)));
  const rows = changed.map(([task, definition]) => ({ pool, task, definition }));
  await session.insert(taskLimits, rows, { replace: ["definition"] });
  for (const some of slices(tasks.filter((task) => stored?.has(task) && !given.has(task))))
    await session.run(
      sql`DELETE FROM {task_limits} WHERE pool = ${pool} AND task ${session.dialect.among("name", some)}`,
    );
}
