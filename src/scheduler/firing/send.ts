/** Tells executors what a batch has committed. */
import type { Dispatch, Result } from "../../link/messages.js";
import type { RunPolicy } from "../../model/job.js";
import { type Json, mergeData } from "../../model/json.js";
import { activeTracer } from "../../runtime/trace.js";
import { parseDuration } from "../../schedule/duration.js";
import type { Peer } from "../executors/peer.js";
import type { Batch } from "./batch.js";
import type { OpenRun } from "./cache.js";
import { policyOf } from "./routing.js";
import { recordFire } from "./spans.js";
import { triggerOf } from "./term.js";

/** The end of a `Dispatch`'s JSON text: the part that says what to do. */
export function describeWork(
  { group, name, task }: { group: string; name: string | undefined; task: string },
  trigger: string | undefined,
  data: Json | undefined,
  policy: RunPolicy | undefined,
): string {
  const timeout = policy?.timeout ? parseDuration(policy.timeout) : undefined;
  return JSON.stringify({ task, group, job: name, trigger, data, timeout } satisfies Partial<Dispatch>).slice(1);
}

/** The JSON text of a `Dispatch`. Most of it is the same for every fire of a trigger, and is kept from when that was loaded. */
function dispatchText(run: OpenRun, trace: string | undefined): string {
  const { row, job, detail, shard } = run;
  const plan = triggerOf(run)?.plan;
  let work: string;
  if (plan && detail?.data === undefined) {
    work = plan.work;
  } else {
    const subject = { group: row.job_group, name: row.job_name ?? undefined, task: row.task };
    const data = mergeData(mergeData(job?.definition?.data, plan?.spec.data), detail?.data);
    work = describeWork(subject, row.trigger_name ?? undefined, data, policyOf(run));
  }
  let rest = "";
  if (detail || trace || job?.state !== undefined) {
    const { missed, part, upstream } = detail ?? {};
    rest = JSON.stringify({ state: job?.state, missed, part, upstream, trace } satisfies Partial<Dispatch>).slice(
      1,
      -1,
    );
  }
  return `{"id":${JSON.stringify(row.id)},"shard":${shard.id},"epoch":${shard.epoch},"fence":${row.fence},"attempt":${row.attempt},"scheduledAt":${row.scheduled_at},${rest && `${rest},`}${work}`;
}

export function sendRuns(runs: OpenRun[]): void {
  const outgoing = new Map<Peer, string[]>();
  const tracer = activeTracer();
  for (const run of runs) {
    const { slot: peer } = run;
    if (!peer || run.finished) continue;
    const dispatch = dispatchText(run, tracer ? recordFire(tracer, run) : run.detail?.trace);
    if (!outgoing.get(peer)?.push(dispatch)) outgoing.set(peer, [dispatch]);
  }
  for (const [peer, dispatches] of outgoing) peer.sendRuns(dispatches);
}

/**
 * Sends attempts for the first time, and returns those that went. `giveBack` takes the others, which provably never
 * left, as if their executor had returned them.
 */
export function sendFirst(runs: OpenRun[], giveBack: (peer: Peer, result: Result) => void): OpenRun[] {
  const going: OpenRun[] = [];
  for (const run of runs) {
    const { slot: peer, row, detail } = run;
    if (peer?.channel && !detail?.stop) going.push(run);
    else if (peer) giveBack(peer, { id: row.id, shard: row.shard, fence: row.fence!, outcome: "returned", ranFor: 0 });
  }
  sendRuns(going);
  return going;
}

export function sendAcks(batch: Batch): void {
  for (const [peer, work] of batch.acks) peer.send({ type: "ack", work });
}

export function sendStops(batch: Batch): void {
  for (const { slot, row, detail } of batch.stopped) {
    if (detail?.stop) slot?.send({ type: "stop", shard: row.shard, fence: row.fence!, reason: detail.stop });
  }
}
