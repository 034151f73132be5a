/** What alerts read of the jobs and runs that they are about. */
import sql from "sql-template-tag";
import { runIdRange } from "../../model/ids.js";
import { HAS_STARTED } from "../runs/open.js";
import type { Session } from "../session.js";
import type { AlertRow, FinishedRunRow, OpenRunRow } from "../tables.js";

export type RunNames = Pick<OpenRunRow, "id" | "job_group" | "job_name" | "pool" | "task" | "executor">;
export type RunTimes = RunNames & Pick<FinishedRunRow, "state" | "started_at" | "finished_at">;

/** The runs still going that started before a time, the latest to start first. */
export function readRunningSince(session: Session, before: number): Promise<(RunNames & { started_at: number })[]> {
  return session.all(sql`SELECT id, job_group, job_name, pool, task, executor, started_at
    FROM {open_runs} WHERE ${HAS_STARTED} AND state = 'running' AND started_at < ${before} ORDER BY started_at DESC`);
}

/** A job's latest finished runs. A shard's number stands for the one-off work of that shard. */
export function readLatestRunTimes(session: Session, jobId: number, limit: number): Promise<RunTimes[]> {
  const [low, high] = runIdRange(jobId);
  return session.all(sql`SELECT id, job_group, job_name, pool, task, executor, state, started_at, finished_at
    FROM {runs} WHERE id > ${low} AND id < ${high} ORDER BY id DESC LIMIT ${limit}`);
}

/** Whether history has a one-off run of an alert's group and task that ended as the alert says, since it opened. */
export async function hasFailedOneOff(session: Session, alert: AlertRow): Promise<boolean> {
  const found = await session.one(sql`SELECT id FROM {runs}
    WHERE job_group = ${alert.job_group} AND state = ${alert.kind} AND finished_at >= ${alert.opened_at}
      AND job_name IS NULL AND task = ${alert.task} LIMIT 1`);
  return found !== undefined;
}
