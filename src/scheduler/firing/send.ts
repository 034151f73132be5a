/** Tells executors what a batch has committed. */
import type { Dispatch, Result } from "../../link/messages.js";
import type { RunPolicy } from "../../model/job.js";
import { type Json, mergeData, parseStored } from "../../model/json.js";
import { activeTracer } from "../../runtime/trace.js";
import { parseDuration } from "../../time/duration.js";
import type { Peer } from "../executors/peer.js";
import type { Batch } from "./batch.js";
import type { OpenRun } from "./cache.js";
import { policyOf } from "./routing.js";
import { recordFire } from "./spans.js";
import { triggerOf } from "./term.js";

/** The fields of a `Dispatch` that are the same for every fire of a trigger, as JSON text that lacks its closing brace. */
export function describeWork(
  { group, name, task }: { group: string; name: string | undefined; task: string },
  trigger: string | undefined,
  policy: RunPolicy | undefined,
): string {
  const timeout = policy?.timeout ? parseDuration(policy.timeout) : undefined;
  return JSON.stringify({ task, group, job: name, trigger, timeout } satisfies Partial<Dispatch>).slice(0, -1);
}

export function mergeDataText(base: string | undefined, over: Json | undefined): string | undefined {
  return over === undefined ? base : JSON.stringify(mergeData(parseStored(base), over));
}

/** The JSON text of a `Dispatch`. Most of it is kept from when its trigger was loaded. */
function dispatchText(run: OpenRun, trace: string | undefined): string {
  const { row, job, detail, shard } = run;
  const plan = triggerOf(run)?.plan;
  const work =
    plan?.work ??
    describeWork(
      { group: row.job_group, name: row.job_name ?? undefined, task: row.task },
      row.trigger_name ?? undefined,
      policyOf(run),
    );
  const data = mergeDataText(plan ? plan.data : job?.data, detail?.data);
  let rest = data === undefined ? "" : `,"data":${data}`;
  if (detail || trace || job?.state !== undefined) {
    const { missed, part, upstream } = detail ?? {};
    const more = JSON.stringify({ state: job?.state, missed, part, upstream, trace } satisfies Partial<Dispatch>);
    if (more !== "{}") rest += `,${more.slice(1, -1)}`;
  }
  return `${work}${rest},"id":${JSON.stringify(row.id)},"shard":${shard.id},"epoch":${shard.epoch},"fence":${row.fence},"attempt":${row.attempt},"scheduledAt":${row.scheduled_at}}`;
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
