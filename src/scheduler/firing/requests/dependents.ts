/** Fires `dependsOn` triggers. A signal only says where to look: history says what the upstream jobs did. */
import type { Events } from "../../../model/events.js";
import type { JobKey } from "../../../model/fields.js";
import { fireRunId } from "../../../model/ids.js";
import { emitFires } from "../../../runs/events.js";
import { createRun, finishRun, isFinished, type RunRecord, subjectOfJob } from "../../../runs/lifecycle.js";
import { type RunRecorder, saveRuns } from "../../../runs/save.js";
import { submitRuns } from "../../../runs/submit.js";
import { sendBackfillNews, type Signal } from "../../../store/changes.js";
import { definitionOf, type NamedTrigger, upstreamsOf } from "../../../store/jobs/definitions.js";
import { countDependentFires } from "../../../store/jobs/firing.js";
import { findJobs, keyText, readLiveJobs } from "../../../store/jobs/rows.js";
import { readTriggers } from "../../../store/jobs/triggers.js";
import { findRunIds } from "../../../store/runs/history.js";
import { conditionHolds, readVerdicts, type Verdict } from "../../../store/runs/verdicts.js";
import { type Session, slices } from "../../../store/session.js";
import type { JobRow, TriggerRow } from "../../../store/tables.js";

/** Bounds the results that are in memory at once. */
const SIGNALS_AT_ONCE = 2000;

export interface DependentsOptions {
  recorder: RunRecorder;
  events: Events;
  now: number;
}

/** A trigger that may fire for an instant. */
interface Candidate {
  /** One id for each trigger and instant is what makes it fire once, however many upstream runs signal it. */
  id: string;
  job: JobRow;
  spec: NamedTrigger;
  row: TriggerRow;
  instant: number;
}

/** The triggers that the signals concern, and that have not yet fired for their instant. */
async function findCandidates(tx: Session, signals: Signal[]): Promise<Candidate[]> {
  const ids = [...new Set(signals.map(([jobId]) => jobId))];
  const jobs = await readLiveJobs(tx, ids);
  const triggerRows = await readTriggers(tx, ids);
  const triggersByJob = new Map(
    jobs.map((job) => [
      job.id,
      (definitionOf(job)?.triggers ?? []).flatMap((spec) => {
        const row = spec.dependsOn && triggerRows.get(job.id)?.find((each) => each.name === spec.name);
        return row ? [{ job, spec, row }] : [];
      }),
    ]),
  );
  const candidates = new Map<string, Candidate>();
  for (const [jobId, instant] of signals) {
    for (const trigger of triggersByJob.get(jobId) ?? []) {
      const id = fireRunId(jobId, instant, trigger.row.number, 0);
      candidates.set(id, { id, instant, ...trigger });
    }
  }
  for (const id of await findRunIds(tx, [...candidates.keys()])) candidates.delete(id);
  return [...candidates.values()];
}

/** For each candidate, how each of its upstream jobs did, by the name that its task will see. */
async function readUpstreams(tx: Session, candidates: Candidate[]): Promise<Map<string, Verdict>[]> {
  const keys = candidates.map(({ job, spec }) => upstreamsOf(job.job_group, spec));
  const jobs = await findJobs(tx, [...new Map(keys.flat().map((key) => [keyText(key), key])).values()]);
  // No job has the id -1, so a name whose row is gone is a job without runs.
  const idOf = (key: JobKey): number => jobs.get(keyText(key))?.id ?? -1;
  const wanted = candidates.flatMap(({ instant }, i) => keys[i]!.map((key): Signal => [idOf(key), instant]));
  const verdictOn = await readVerdicts(tx, wanted);
  return candidates.map(({ job, instant }, i) => {
    const nameOf = (key: JobKey): string => (key.group === job.job_group ? key.name : `${key.group}/${key.name}`);
    return new Map(keys[i]!.map((key) => [nameOf(key), verdictOn(idOf(key), instant)]));
  });
}

/** Counts the fire on the trigger's row, and gives its run. A paused trigger's is a misfire. */
function fire({ id, job, spec, row, instant }: Candidate, upstreams: Map<string, Verdict>, now: number): RunRecord {
  const lastToEnd = [...upstreams.values()].reduce((a, b) => (b.finishedAt > a.finishedAt ? b : a));
  const run = createRun(id, subjectOfJob(job, row.name), instant, {
    origin: "dependency",
    upstream: Object.fromEntries([...upstreams].map(([name, { result }]) => [name, result])),
    data: spec.data,
    priority: spec.priority,
    cause: row.paused ? "pause" : undefined,
    notBefore: now,
    backfill: lastToEnd.backfill,
  });
  if (row.paused) finishRun(run, { state: "misfired", at: now });
  row.ordinal++;
  row.last_at = Math.max(row.last_at ?? instant, instant);
  return { isNewFire: true, ...run };
}

async function fireSome(tx: Session, signals: Signal[], { recorder, events, now }: DependentsOptions): Promise<void> {
  const candidates = await findCandidates(tx, signals);
  const upstreams = await readUpstreams(tx, candidates);
  const runs: RunRecord[] = [];
  const fired = new Set<TriggerRow>();
  for (const [i, candidate] of candidates.entries()) {
    if (!conditionHolds(candidate.spec, [...upstreams[i]!.values()])) continue;
    runs.push(fire(candidate, upstreams[i]!, now));
    fired.add(candidate.row);
  }
  const pending = runs.filter((run) => !isFinished(run));
  await countDependentFires(tx, [...fired]);
  await submitRuns(tx, pending, now);
  await sendBackfillNews(
    tx,
    pending.flatMap(({ detail }) => (detail?.backfill ? { id: detail.backfill, downstream: 1 } : [])),
  );
  await saveRuns(tx, runs.filter(isFinished), recorder, now);
  tx.afterCommit(() => emitFires(pending, events));
}

/** Makes a few statements for each slice of signals, whatever jobs and instants they name. */
export async function fireDependents(tx: Session, signals: Signal[], options: DependentsOptions): Promise<void> {
  for (const some of slices(signals, SIGNALS_AT_ONCE)) await fireSome(tx, some, options);
}
