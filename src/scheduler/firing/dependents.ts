/** Fires `dependsOn` triggers. There is no state to keep: history says what the upstream jobs did. */
import sql from "sql-template-tag";
import type { Events } from "../../model/events.js";
import type { JobKey } from "../../model/fields.js";
import { fireRunId, jobIdOfRun } from "../../model/ids.js";
import { isoTime } from "../../model/run.js";
import { byShard, sendChanges, type Signal } from "../../store/changes.js";
import { definitionOf, type NamedTrigger, upstreamsOf } from "../../store/jobs/definitions.js";
import { findJobs, keyOf, keyText } from "../../store/jobs/rows.js";
import { readTriggers } from "../../store/jobs/triggers.js";
import { enqueue, pendingRun, subjectOf } from "../../store/runs/pending.js";
import { conditionHolds, readVerdicts, type Verdict } from "../../store/runs/verdicts.js";
import { type Session, slices } from "../../store/session.js";
import { type JobRow, type OpenRunRow, runs, type TriggerRow, triggers } from "../../store/tables.js";
import { reportQueued } from "./backfill.js";

/** Bounds the results that are in memory at once. */
const SIGNALS_AT_ONCE = 2000;

interface Candidate {
  /** One id for each trigger and instant is what makes it fire once, however many upstream runs announce it. */
  id: string;
  job: JobRow;
  spec: NamedTrigger;
  row: TriggerRow;
  instant: number;
}

interface DependentFire {
  key: JobKey & { trigger: string; runId: string };
  instant: number;
  paused: boolean;
}

export function signalDependents(tx: Session, signals: Signal[]): Promise<void> {
  return sendChanges(
    tx,
    byShard(
      signals,
      ([jobId]) => jobId,
      (some) => ({ type: "upstream", signals: some }),
    ),
  );
}

/** For runs that ended outside the cache, where their jobs' dependents are not at hand. */
export async function signalEnded(tx: Session, ended: Pick<OpenRunRow, "id" | "scheduled_at">[]): Promise<void> {
  const instants = new Map<number, number[]>();
  for (const { id, scheduled_at: instant } of ended) {
    if (!instants.get(jobIdOfRun(id))?.push(instant)) instants.set(jobIdOfRun(id), [instant]);
  }
  const edges = await tx.allAmong<{ job_id: number; upstream_id: number }>(
    "bigint",
    [...instants.keys()],
    (among) => sql`SELECT job_id, upstream_id FROM {dependencies} WHERE upstream_id ${among}`,
  );
  await signalDependents(
    tx,
    edges.flatMap((edge) => instants.get(edge.upstream_id)!.map((instant): Signal => [edge.job_id, instant])),
  );
}

/** The triggers that the signals concern, and that have not yet fired for their instant. */
async function candidatesFor(tx: Session, signals: Signal[]): Promise<Candidate[]> {
  const ids = [...new Set(signals.map(([jobId]) => jobId))];
  const rows = await tx.allAmong<JobRow>("bigint", ids, (among) => sql`SELECT * FROM {jobs} WHERE id ${among}`);
  const triggerRows = await readTriggers(tx, ids);
  const waiting = new Map(
    rows.map((job) => [
      job.id,
      (definitionOf(job)?.triggers ?? []).flatMap((spec) => {
        const row = spec.dependsOn && triggerRows.get(job.id)?.find((each) => each.name === spec.name);
        return row ? [{ job, spec, row }] : [];
      }),
    ]),
  );
  const candidates = new Map<string, Candidate>();
  for (const [jobId, instant] of signals) {
    for (const trigger of waiting.get(jobId) ?? []) {
      const id = fireRunId(jobId, instant, trigger.row.number, 0);
      candidates.set(id, { id, instant, ...trigger });
    }
  }
  const fired = await tx.allAmong<{ id: string }>(
    "id",
    [...candidates.keys()],
    (among) => sql`SELECT id FROM {open_runs} WHERE id ${among} UNION ALL SELECT id FROM {runs} WHERE id ${among}`,
  );
  for (const { id } of fired) candidates.delete(id);
  return [...candidates.values()];
}

async function fireSome(tx: Session, signals: Signal[], now: number): Promise<DependentFire[]> {
  const candidates = await candidatesFor(tx, signals);
  const keys = candidates.map(({ job, spec }) => upstreamsOf(job.job_group, spec));
  const jobs = await findJobs(tx, [...new Map(keys.flat().map((key) => [keyText(key), key])).values()]);
  // No job has the id -1, so a name whose row is gone is a job without runs.
  const upstreamIds = keys.map((own) => own.map((key) => jobs.get(keyText(key))?.id ?? -1));
  const verdictOn = await readVerdicts(
    tx,
    candidates.flatMap(({ instant }, i) => upstreamIds[i]!.map((id): Signal => [id, instant])),
  );

  const due: OpenRunRow[] = [];
  const missed: OpenRunRow[] = [];
  const backfills: string[] = [];
  const moved = new Set<TriggerRow>();
  const fires: DependentFire[] = [];
  candidates.forEach(({ id, job, spec, row, instant }, i) => {
    const verdicts = upstreamIds[i]!.map((upstream) => verdictOn(upstream, instant));
    if (!conditionHolds(spec, verdicts)) return;
    const names = keys[i]!.map((key) => (key.group === job.job_group ? key.name : `${key.group}/${key.name}`));
    const { backfill } = verdicts.reduce((a: Verdict, b) => (b.finishedAt > a.finishedAt ? b : a));
    const run = pendingRun(id, subjectOf(job, row.name), instant, {
      origin: "dependency",
      upstream: Object.fromEntries(names.map((name, u) => [name, verdicts[u]!.result])),
      data: spec.data,
      priority: spec.priority,
      cause: row.paused ? "pause" : undefined,
      notBefore: now,
      backfill,
    });
    (row.paused ? missed : due).push(run);
    if (backfill && !row.paused) backfills.push(backfill);
    row.ordinal++;
    row.last_at = Math.max(row.last_at ?? instant, instant);
    moved.add(row);
    fires.push({ key: { ...keyOf(job), trigger: row.name, runId: id }, instant, paused: Boolean(row.paused) });
  });

  await tx.update(triggers, [...moved], { set: ["ordinal", "last_at"] });
  await enqueue(tx, due, now);
  await reportQueued(tx, backfills);
  await tx.insert(
    runs,
    missed.map((run) => ({ ...run, state: "misfired", finished_at: now })),
  );
  await signalEnded(tx, missed);
  return fires;
}

/** A few statements for each slice of signals, whatever jobs and instants they name. */
export async function fireDependents(tx: Session, signals: Signal[], now: number): Promise<DependentFire[]> {
  const fires: DependentFire[] = [];
  for (const some of slices(signals, SIGNALS_AT_ONCE))
    for (const fire of await fireSome(tx, some, now)) fires.push(fire);
  return fires;
}

/** Call once they are committed. */
export function announceDependents(fires: DependentFire[], events: Events): void {
  for (const { key, instant, paused } of fires) {
    if (paused) events.emit("trigger:misfired", { ...key, count: 1, cause: "pause" });
    else events.emit("trigger:fired", { ...key, scheduledAt: isoTime(instant) });
  }
}
