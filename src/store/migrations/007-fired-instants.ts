/** Whether a dependent had fired was known only from its run. Each one's stored runs become its first fired instants. */
import sql from "sql-template-tag";
import { fireOfRun, fireRunId, runIdRange } from "../../model/ids.js";
import { parseStored } from "../../model/json.js";
import type { Trigger } from "../../model/trigger.js";
import { InstantSet } from "../../time/instant-set.js";
import { dependentSeries } from "../jobs/fired-series.js";
import type { Session } from "../session.js";
import { type RowOf, table } from "../table.js";
import type { jobs } from "./001-initial.js";
import { createTable } from "./steps.js";

/** An older release would fire dependents without recording it here. */
export const breaking = true;

/** Each row is the instants from `first_at` to `last_at`, `step` apart. The spans of one series do not overlap. */
export const firedInstants = table({
  name: "fired_instants",
  columns: { series: "id", first_at: "bigint", last_at: "bigint", step: "bigint" },
  key: ["series", "first_at"],
  churn: "updates",
});

/** `id` is what the ids of the dependent's runs for the instant start with. */
export const keptVerdicts = table({
  name: "kept_verdicts",
  columns: { id: "id", verdicts: "text", kept_at: "bigint" },
  key: ["id"],
  indexes: { by_age: ["kept_at"] },
});

async function recordStoredFires(tx: Session, job: RowOf<typeof jobs>): Promise<void> {
  const [low, high] = runIdRange(job.id);
  const own = sql`id > ${low} AND id < ${high}`;
  const runs = await tx.all<{ id: string; scheduled_at: number }>(sql`SELECT id, scheduled_at FROM {runs} WHERE ${own}
    UNION ALL SELECT id, scheduled_at FROM {open_runs} WHERE ${own} ORDER BY scheduled_at`);
  const placed = await tx.all<{ name: string; number: number }>(
    sql`SELECT name, number FROM {triggers} WHERE job_id = ${job.id}`,
  );
  const sets = new Map<string, InstantSet>();
  const definition = parseStored(job.definition) as { triggers?: Trigger[] } | undefined;
  for (const trigger of definition?.triggers ?? []) {
    const number = placed.find(({ name }) => name === trigger.name)?.number;
    if (!trigger.dependsOn || number === undefined) continue;
    const series = dependentSeries({ group: job.job_group, name: job.name }, trigger);
    const set = sets.get(series) ?? new InstantSet();
    sets.set(series, set);
    for (const { id, scheduled_at: instant } of runs) {
      if (fireOfRun(id) === fireRunId(job.id, instant, number, 0)) set.add(instant);
    }
  }
  const rows = [...sets].flatMap(([series, { changed }]) =>
    [...changed].map(({ first, last, step }) => ({ series, first_at: first, last_at: last, step })),
  );
  await tx.insert(firedInstants, rows, { replace: ["last_at", "step"] });
}

export async function apply(tx: Session): Promise<void> {
  await createTable(tx, firedInstants);
  await createTable(tx, keptVerdicts);
  const dependents = await tx.all<RowOf<typeof jobs>>(
    sql`SELECT * FROM {jobs} WHERE id IN (SELECT job_id FROM {dependencies})`,
  );
  for (const job of dependents) await recordStoredFires(tx, job);
}
