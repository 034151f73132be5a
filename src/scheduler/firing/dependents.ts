/** Fires `dependsOn` triggers. There is no state to keep: history says what the upstream jobs did. */
import sql from "sql-template-tag";
import { fireOfRun, fireRunId, runIdRange } from "../../model/ids.js";
import type { Json } from "../../model/json.js";
import { isFailure } from "../../model/run.js";
import {
  definitionOf,
  findJobs,
  keyText,
  type NamedTrigger,
  readTriggers,
  upstreamsOf,
} from "../../store/job-records.js";
import { enqueue, pendingRun, subjectOf } from "../../store/pending-runs.js";
import { findRun, parseDetail, type RunRow, selectRuns } from "../../store/run-record.js";
import type { Session } from "../../store/session.js";
import { type JobRow, runs, type TriggerRow } from "../../store/tables.js";

interface Verdict {
  succeeded: boolean;
  failed: boolean;
  result: Json;
}

/** How a job's runs for one instant ended, or undefined if they have not. A broadcast's result lists its parts'. */
async function verdictOn(tx: Session, jobId: number, instant: number): Promise<Verdict | undefined> {
  const [low, high] = runIdRange(jobId, instant, instant);
  const rows = await tx.all<RunRow>(selectRuns(sql`id > ${low} AND id < ${high}`));
  const fires = [...new Set(rows.map((row) => fireOfRun(row.id)))].map((id) =>
    rows.filter((row) => fireOfRun(row.id) === id),
  );
  const good = fires.find((parts) => parts.every((row) => row.state === "succeeded"));
  if (good) {
    const details = good.map((row) => parseDetail(row.detail)).sort((a, b) => a.part!.index - b.part!.index);
    const results = details.map((detail) => detail.result ?? null);
    return { succeeded: true, failed: false, result: details[0]!.part ? results : results[0]! };
  }
  if (rows.length === 0 || rows.some((row) => row.finished_at === null)) return undefined;
  return { succeeded: false, failed: rows.some((row) => isFailure(row.state)), result: null };
}

/** The upstream jobs' results if the trigger's condition holds for this instant. */
async function resultsFor(
  tx: Session,
  job: JobRow,
  trigger: NamedTrigger,
  instant: number,
): Promise<Record<string, Json> | undefined> {
  const keys = upstreamsOf(job.job_group, trigger);
  const upstreams = await findJobs(tx, keys);
  const verdicts: Verdict[] = [];
  for (const key of keys) {
    const upstream = upstreams.get(keyText(key));
    const verdict = upstream && (await verdictOn(tx, upstream.id, instant));
    if (!verdict) return undefined;
    verdicts.push(verdict);
  }
  const { on = "success" } = trigger;
  const holds =
    on === "any" || (on === "success" ? verdicts.every((v) => v.succeeded) : verdicts.some((v) => v.failed));
  const names = keys.map((key) => (key.group === job.job_group ? key.name : `${key.group}/${key.name}`));
  return holds ? Object.fromEntries(names.map((name, i) => [name, verdicts[i]!.result])) : undefined;
}

async function fireIfDue(
  tx: Session,
  job: JobRow,
  trigger: NamedTrigger,
  row: TriggerRow,
  instant: number,
  now: number,
): Promise<void> {
  // One id for each trigger and instant is what makes this fire once, however many upstream runs announce it.
  const id = fireRunId(job.id, instant, row.number, 0);
  if (await findRun(tx, id)) return;
  const upstream = await resultsFor(tx, job, trigger, instant);
  if (!upstream) return;
  const { data, priority } = trigger;
  const cause = row.paused ? "pause" : undefined;
  const run = pendingRun(id, subjectOf(job, row.name), instant, {
    origin: "dependency",
    upstream,
    data,
    priority,
    cause,
    notBefore: now,
  });
  if (cause) await tx.insert(runs, [{ ...run, state: "misfired", finished_at: now }]);
  else await enqueue(tx, [run], now);
}

export async function fireDependents(
  tx: Session,
  signals: { jobId: number; scheduledAt: number }[],
  now: number,
): Promise<void> {
  const ids = [...new Set(signals.map((signal) => signal.jobId))];
  const rows = await tx.allAmong<JobRow>("bigint", ids, (among) => sql`SELECT * FROM {jobs} WHERE id ${among}`);
  const triggerRows = await readTriggers(tx, ids);
  for (const job of rows) {
    const instants = new Set(signals.filter((signal) => signal.jobId === job.id).map((signal) => signal.scheduledAt));
    for (const trigger of definitionOf(job)?.triggers.filter((each) => each.dependsOn) ?? []) {
      const row = triggerRows.get(job.id)?.find((each) => each.name === trigger.name);
      if (row) for (const instant of instants) await fireIfDue(tx, job, trigger, row, instant, now);
    }
  }
}
