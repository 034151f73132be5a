/** Queries on `dependencies`, which has a row for each job that a `dependsOn` trigger names. */
import sql from "sql-template-tag";
import type { Session } from "../session.js";
import type { RowOf } from "../table.js";
import { dependencies } from "../tables.js";
import { requireLatestDependencies } from "./lock.js";

/** The job `job_id` depends on the job `upstream_id`. */
export type Edge = RowOf<typeof dependencies>;

export async function readAllDependencies(session: Session): Promise<Edge[]> {
  await requireLatestDependencies(session);
  return session.snapshot.all(sql`SELECT job_id, upstream_id FROM {dependencies}`);
}

/** What these jobs depend on. */
export function readDependenciesOfJobs(session: Session, jobIds: number[]): Promise<Edge[]> {
  return session.allAmong("bigint", jobIds, (among) => sql`SELECT * FROM {dependencies} WHERE job_id ${among}`);
}

/** The jobs one step upstream or downstream of these, which are few and not none. At most `limit` edges are read. */
export async function readNeighbourIds(session: Session, jobIds: number[], limit: number): Promise<number[]> {
  const among = session.dialect.among("bigint", jobIds);
  const rows = await session.all<{ id: number }>(sql`SELECT upstream_id AS id FROM {dependencies} WHERE job_id ${among}
    UNION ALL SELECT job_id FROM {dependencies} WHERE upstream_id ${among} LIMIT ${limit}`);
  return [...new Set(rows.map((row) => row.id))];
}

export function insertDependencies(tx: Session, edges: Edge[]): Promise<void> {
  return tx.insert(dependencies, edges);
}

/** Deletes what these jobs depend on, and not what depends on them. */
export function deleteDependenciesOfJobs(tx: Session, jobIds: number[]): Promise<number> {
  return tx.delete(dependencies, jobIds);
}

/** For each of these jobs that others depend on, the ids of those others. */
export async function readDependents(session: Session, ids: readonly number[]): Promise<Map<number, number[]>> {
  const edges = await session.allAmong<Edge>(
    "bigint",
    ids,
    (among) => sql`SELECT job_id, upstream_id FROM {dependencies} WHERE upstream_id ${among}`,
  );
  const dependents = new Map<number, number[]>();
  for (const { job_id: id, upstream_id: upstream } of edges) {
    if (!dependents.get(upstream)?.push(id)) dependents.set(upstream, [id]);
  }
  return dependents;
}
