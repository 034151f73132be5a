/**
 * Fires `dependsOn` triggers. A signal only says where to look: history says what the upstream jobs did. Retention
 * deletes history, so the instants that a trigger has fired, and the upstream outcomes that it has so far, are stored apart.
 */
import type { Events } from "../../../model/events.js";
import type { JobKey } from "../../../model/fields.js";
import { fireRunId } from "../../../model/ids.js";
import { LIMITS } from "../../../model/limits.js";
import { emitFires } from "../../../runs/events.js";
import { createRun, finishRun, isFinished, type RunRecord, subjectOfJob } from "../../../runs/lifecycle.js";
import { refusalError } from "../../../runs/refused.js";
import { type RunRecorder, saveRuns } from "../../../runs/save.js";
import { submitRuns } from "../../../runs/submit.js";
import { sendBackfillNews, type Signal } from "../../../store/changes.js";
import { definitionOf, joinsRuns, type NamedTrigger, upstreamsOf } from "../../../store/jobs/definitions.js";
import { addFiredInstants, readFiredInstants, type SeriesInstant } from "../../../store/jobs/fired.js";
import { dependentSeries } from "../../../store/jobs/fired-series.js";
import { countDependentFires } from "../../../store/jobs/firing.js";
import { findJobs, keyOf, keyText, readLiveJobs } from "../../../store/jobs/rows.js";
import { readTriggers } from "../../../store/jobs/triggers.js";
import { findRunIds } from "../../../store/runs/history.js";
import {
  deleteKeptVerdicts,
  type KeptVerdicts,
  readKeptVerdicts,
  saveKeptVerdicts,
  withKept,
} from "../../../store/runs/kept-verdicts.js";
import { conditionHolds, readVerdicts, type Verdict } from "../../../store/runs/verdicts.js";
import { type Session, slices } from "../../../store/session.js";
import type { JobRow, TriggerRow } from "../../../store/tables.js";

/** Bounds the results that are in memory at once. */
const SIGNALS_AT_ONCE = 2000;

export interface DependentsOptions {
  recorder: RunRecorder;
  events: Events;
  now: number;
  /** By `signal.join()`, the database's reasons for refusing runs as they should be. Those are recorded as failed. */
  refusals?: ReadonlyMap<string, string> | undefined;
}

/** A trigger that may fire for an instant. */
interface Candidate {
  /** The id that its run would have. */
  id: string;
  job: JobRow;
  spec: NamedTrigger;
  row: TriggerRow;
  /** Where the instants that it has fired for are recorded. */
  series: string;
  instant: number;
}

interface Upstream {
  id: number;
  /** As the dependent's task sees it. */
  name: string;
  verdict: Verdict;
}

const signalOf = ({ job, instant }: Candidate): Signal => [job.id, instant];
const fireOf = ({ series, instant }: Candidate): SeriesInstant => [series, instant];
const hasEnded = ({ verdict }: Upstream): boolean => verdict.state !== "absent" && verdict.state !== "unfinished";

/** Each trigger that the signals concern, once for each instant for which it has no run. */
async function findCandidates(tx: Session, signals: Signal[]): Promise<Candidate[]> {
  const ids = [...new Set(signals.map(([jobId]) => jobId))];
  // The lock comes first, so that an edit or a deletion either is seen here or sees these fires.
  const triggerRows = await readTriggers(tx, ids, true);
  const jobs = await readLiveJobs(tx, ids);
  const triggersByJob = new Map(
    jobs.map((job) => [
      job.id,
      (definitionOf(job)?.triggers ?? []).flatMap((spec) => {
        const row = spec.dependsOn && triggerRows.get(job.id)?.find((each) => each.name === spec.name);
        return row ? [{ job, spec, row, series: dependentSeries(keyOf(job), spec) }] : [];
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

/** For each candidate, how each of its upstream jobs did. */
async function readUpstreams(
  tx: Session,
  candidates: Candidate[],
  keptFor: (signal: Signal) => KeptVerdicts | undefined,
): Promise<Upstream[][]> {
  const keys = candidates.map(({ job, spec }) => upstreamsOf(job.job_group, spec));
  const jobs = await findJobs(tx, [...new Map(keys.flat().map((key) => [keyText(key), key])).values()]);
  // No job has the id -1, so a name whose row is gone is a job without runs.
  const idOf = (key: JobKey): number => jobs.get(keyText(key))?.id ?? -1;
  const wanted = candidates.flatMap(({ instant }, i) => keys[i]!.map((key): Signal => [idOf(key), instant]));
  const verdictOn = await readVerdicts(tx, wanted);
  return candidates.map((candidate, i) =>
    keys[i]!.map((key) => ({
      id: idOf(key),
      name: key.group === candidate.job.job_group ? key.name : `${key.group}/${key.name}`,
      verdict: withKept(verdictOn(idOf(key), candidate.instant), keptFor(signalOf(candidate))?.[idOf(key)]),
    })),
  );
}

/** Counts the fire on the trigger's row, and gives its run. It ends at once if it is paused, refused or lacks a result. */
function fire(candidate: Candidate, upstreams: Upstream[], { now, refusals }: DependentsOptions): RunRecord {
  const { id, job, spec, row, instant } = candidate;
  const refusal = refusals?.get(signalOf(candidate).join());
  const lastToEnd = upstreams.map(({ verdict }) => verdict).reduce((a, b) => (b.finishedAt > a.finishedAt ? b : a));
  const cut = upstreams.find(({ verdict }) => verdict.resultCut);
  const lacking = upstreams.filter(({ verdict }) => verdict.resultCut || (refusal && verdict.result !== null));
  const run = createRun(id, subjectOfJob(job, row.name), instant, {
    origin: "dependency",
    upstream: Object.fromEntries(upstreams.map(({ name, verdict }) => [name, refusal ? null : verdict.result])),
    lacksResults: lacking.length > 0 ? lacking.map((each) => [each.name, each.id]) : undefined,
    data: spec.data,
    priority: spec.priority,
    cause: row.paused && !cut && !refusal ? "pause" : undefined,
    notBefore: now,
    backfill: lastToEnd.backfill,
  });
  if (refusal) {
    finishRun(run, { state: "failed", at: now, error: refusalError("upstream results", refusal) });
  } else if (cut) {
    const message =
      `The result of ${cut.name} is over the limit of ${LIMITS.result} bytes, or is not JSON, so it cannot be passed on. ` +
      "Have that task return a reference to its output, and retry its run and then this one";
    finishRun(run, { state: "failed", at: now, error: { name: "UpstreamResultCut", message } });
  } else if (row.paused) {
    finishRun(run, { state: "misfired", at: now });
  }
  row.ordinal++;
  row.last_at = Math.max(row.last_at ?? instant, instant);
  return { isNewFire: true, ...run };
}

/** Keeps the ended upstream runs of the candidates that go on waiting, and drops what no trigger needs any more. */
async function keepVerdicts(
  tx: Session,
  waiting: [Candidate, Upstream[]][],
  hadKept: Candidate[],
  now: number,
): Promise<void> {
  const kept = new Map<string, [Signal, KeptVerdicts]>();
  for (const [candidate, upstreams] of waiting) {
    const signal = signalOf(candidate);
    const verdicts = kept.get(signal.join())?.[1] ?? {};
    for (const { id, verdict } of upstreams.filter(hasEnded)) verdicts[id] = verdict;
    kept.set(signal.join(), [signal, verdicts]);
  }
  const needless = hadKept.map(signalOf).filter((signal) => !kept.has(signal.join()));
  await Promise.all([saveKeptVerdicts(tx, [...kept.values()], now), deleteKeptVerdicts(tx, needless)]);
}

async function fireSome(tx: Session, signals: Signal[], options: DependentsOptions): Promise<void> {
  const { recorder, events, now } = options;
  const signalled = await findCandidates(tx, signals);
  const known = await readFiredInstants(tx, signalled.map(fireOf));
  const candidates = signalled.filter(({ series, instant }) => !known.get(series)!.has(instant));
  const joins = candidates.filter(({ spec }) => joinsRuns(spec));
  const keptFor = await readKeptVerdicts(tx, joins.map(signalOf));
  const upstreams = await readUpstreams(tx, candidates, keptFor);
  const runs: RunRecord[] = [];
  const fired: Candidate[] = [];
  const waiting: [Candidate, Upstream[]][] = [];
  for (const [i, candidate] of candidates.entries()) {
    const verdicts = upstreams[i]!.map(({ verdict }) => verdict);
    if (conditionHolds(candidate.spec, verdicts)) {
      runs.push(fire(candidate, upstreams[i]!, options));
      fired.push(candidate);
    } else if (joinsRuns(candidate.spec)) {
      waiting.push([candidate, upstreams[i]!]);
    }
  }
  await addFiredInstants(tx, fired.map(fireOf), known);
  await keepVerdicts(
    tx,
    waiting,
    joins.filter((each) => keptFor(signalOf(each))),
    now,
  );
  const pending = runs.filter((run) => !isFinished(run));
  await countDependentFires(tx, [...new Set(fired.map(({ row }) => row))]);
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
