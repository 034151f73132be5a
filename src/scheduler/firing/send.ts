/** Tells executors what a batch has committed. */
import type { Dispatch, Result } from "../../link/messages.js";
import { mergeData } from "../../model/json.js";
import { activeTracer } from "../../runtime/trace.js";
import { parseDuration } from "../../schedule/duration.js";
import type { Peer } from "../executors/peer.js";
import type { Batch } from "./batch.js";
import type { OpenRun } from "./cache.js";
import { policyOf } from "./routing.js";
import { recordFire } from "./spans.js";
import { triggerOf } from "./term.js";

function dispatchOf(run: OpenRun, traceparent: string | undefined): Dispatch {
  const { row, job, detail, shard } = run;
  const timeout = policyOf(run)?.timeout;
  const trigger = triggerOf(run);
  return {
    id: row.id,
    shard: shard.id,
    epoch: shard.epoch,
    fence: row.fence!,
    attempt: row.attempt,
    task: row.task,
    group: row.job_group,
    job: row.job_name ?? undefined,
    trigger: row.trigger_name ?? undefined,
    scheduledAt: row.scheduled_at,
    data: mergeData(trigger?.plan ? trigger.plan.data : job?.definition?.data, detail?.data),
    state: job?.state,
    timeout: timeout ? parseDuration(timeout) : undefined,
    missed: detail?.missed,
    part: detail?.part,
    upstream: detail?.upstream,
    trace: traceparent,
  };
}

/** `giveBack` takes the dispatches that provably never left, as if their executor had returned them. */
export function sendBatch(batch: Batch, giveBack: (peer: Peer, result: Result) => void): void {
  for (const [peer, work] of batch.acks) peer.send({ type: "ack", work });

  const outgoing = new Map<Peer, Dispatch[]>();
  const tracer = activeTracer();
  const add = (run: OpenRun, first: boolean): void => {
    const { slot: peer, row } = run;
    if (!peer || run.finished) return;
    if (first && (run.detail?.stop || !peer.channel)) {
      return giveBack(peer, { id: row.id, shard: row.shard, fence: row.fence!, outcome: "returned", ranFor: 0 });
    }
    const dispatch = dispatchOf(run, tracer ? recordFire(tracer, run) : run.detail?.trace);
    if (!outgoing.get(peer)?.push(dispatch)) outgoing.set(peer, [dispatch]);
  };
  for (const run of batch.started) add(run, true);
  for (const run of batch.resent) add(run, false);
  for (const [peer, dispatches] of outgoing) peer.sendRuns(dispatches);

  for (const { slot, row, detail } of batch.stopped) {
    if (detail?.stop) slot?.send({ type: "stop", shard: row.shard, fence: row.fence!, reason: detail.stop });
  }
}
