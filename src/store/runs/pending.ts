/** One-offs, run-now, dependencies and backfill share one path: a pending run with a not-before time. */
import { createHash } from "node:crypto";
import sql from "sql-template-tag";
import { jobIdOfRun, shardOf } from "../../model/ids.js";
import { noticeRuns } from "../changes.js";
import { parseDetail, type RunDetail } from "./record.js";
import { type Session, slices } from "../session.js";
import { type JobRow, type OpenRunRow, openRuns, runKeys } from "../tables.js";

export type RunSubject = Pick<OpenRunRow, "job_group" | "job_name" | "trigger_name" | "pool" | "task">;

export function pendingRun(id: string, subject: RunSubject, scheduledAt: number, detail: RunDetail): OpenRunRow {
  return {
    id,
    ...subject,
    state: "pending",
    scheduled_at: scheduledAt,
    started_at: null,
    attempt: 0,
    executor: null,
    fence: null,
    detail: JSON.stringify(detail),
    log: null,
    shard: shardOf(jobIdOfRun(id)),
    wake_at: Math.max(1, detail.notBefore ?? scheduledAt),
    cancelled: 0,
  };
}

export function hashKey(group: string, key: string): string {
  return createHash("sha256").update(`${group}\n${key}`).digest("base64url");
}

/** Resolves to the id of the run that holds each key: the given one, or an earlier one whose key is still alive. */
async function claimKeys(tx: Session, wanted: Map<string, string>, now: number): Promise<Map<string, string>> {
  // In one order everywhere, so that two callers wait for each other and do not deadlock.
  const hashes = [...wanted.keys()].sort();
  for (const some of slices(hashes)) {
    await tx.run(sql`DELETE FROM {run_keys} WHERE hash ${tx.dialect.among("id", some)} AND expires_at <= ${now}`);
  }
  const holders = new Map<string, string>();
  // A key that is freed between these two statements goes round again.
  for (let left = hashes; left.length > 0; left = left.filter((hash) => !holders.has(hash))) {
    await tx.insert(
      runKeys,
      left.map((hash) => ({ hash, run_id: wanted.get(hash)!, expires_at: null })),
      {},
    );
    const rows = await tx.allAmong<{ hash: string; run_id: string }>(
      "id",
      left,
      (among) => sql`SELECT hash, run_id FROM {run_keys} WHERE hash ${among}`,
    );
    for (const row of rows) holders.set(row.hash, row.run_id);
  }
  return holders;
}

/** Stores the runs, except those whose key is taken. Resolves to the id that stands for each. */
export async function enqueue(tx: Session, rows: OpenRunRow[], now: number): Promise<string[]> {
  const hashes = rows.map((row) => parseDetail(row.detail).key?.hash);
  const wanted = new Map<string, string>();
  hashes.forEach((hash, i) => hash && !wanted.has(hash) && wanted.set(hash, rows[i]!.id));
  const holders = await claimKeys(tx, wanted, now);
  const ids = rows.map((row, i) => (hashes[i] ? holders.get(hashes[i])! : row.id));

  const fresh = rows.filter((row, i) => ids[i] === row.id);
  const notices = fresh.map((row): [string, number] => [row.id, row.wake_at]);
  await Promise.all([tx.insert(openRuns, fresh), noticeRuns(tx, notices)]);
  return ids;
}

/** Flags unfinished runs for their owner to stop. One that has not started now never will. */
export async function requestCancel(tx: Session, ids: string[]): Promise<number> {
  const found = await tx.update(
    openRuns,
    ids.map((id) => ({ id, cancelled: 1 })),
    { set: ["cancelled"] },
  );
  if (found > 0)
    await noticeRuns(
      tx,
      ids.map((id) => [id, 0]),
    );
  return found;
}

export function subjectOf(job: JobRow, trigger: string | null = null): RunSubject {
  return { job_group: job.job_group, job_name: job.name, trigger_name: trigger, pool: job.pool, task: job.task };
}
