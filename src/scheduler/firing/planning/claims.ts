/**
 * How a node finds out what became of the running attempts in shards that it adopts. It claims the shards at each
 * executor, which from then on refuses their older epochs, and answers with the attempts that it holds.
 */
import type { ExecutorMessage } from "../../../link/messages.js";
import { jobIdOfRun } from "../../../model/ids.js";
import type { Fleet } from "../../executors/fleet.js";
import type { Peer } from "../../executors/peer.js";
import type { CachedRun } from "../cache/run.js";
import type { OwnedShard } from "../cache/shard.js";
import type { Planning } from "./batch.js";
import { attemptsAt } from "./results.js";

export type ClaimAnswer = Extract<ExecutorMessage, { type: "claimed" }>;

/** After a refusal the node takes higher epochs and claims again. An executor that goes on refusing is at fault. */
const MOST_REFUSALS = 5;

/** An executor has seen a later epoch of one of this node's shards, so the node must start again above it. */
export class StaleEpochError extends Error {
  constructor(readonly epochToBeat: number) {
    super("an executor has seen a later owner of this node's shards");
  }
}

/** Compares what an executor holds in newly claimed shards with what the store says was sent to it. */
function reconcile(planning: Planning, peer: Peer, shards: OwnedShard[], holding: ClaimAnswer["holding"]): void {
  const { cache, batch } = planning;
  const held = new Set<CachedRun>();
  for (const [shard, fence, id] of holding) {
    const run = cache.findAttempt({ id, shard, fence });
    if (run) held.add(run);
    if (run || !cache.shards.has(shard) || cache.isSetAside(id) || !peer.channel) continue;
    const jobId = jobIdOfRun(id);
    cache.revived.set(jobId, [...(cache.revived.get(jobId) ?? []), { peer, runId: id, fence }]);
  }
  for (const run of attemptsAt(peer, shards)) {
    // It was sent under an earlier epoch if at all, so it can no longer arrive. But an earlier gateway may have had it.
    if (run.unconfirmed && !held.has(run) && !peer.isBehindGateway) run.hasLeft = false;
    if (!held.has(run)) batch.resend(run);
    if (run.detail?.stop) batch.stopped.push(run);
    if (!run.unconfirmed) continue;
    run.unconfirmed = false;
    cache.jobChanged(run.job);
  }
}

export class Claims {
  /** It never repeats within a process, so an answer to a claim made under an earlier lease matches nothing. */
  private static serial = 0;
  private readonly unanswered = new Map<number, OwnedShard[]>();

  constructor(private readonly fleet: Pick<Fleet, "shun">) {}

  send(peer: Peer, shards: OwnedShard[]): void {
    if (shards.length === 0) return;
    this.unanswered.set(++Claims.serial, shards);
    peer.send({ type: "claim", serial: Claims.serial, epochs: shards.map(({ id, epoch }) => [id, epoch]) });
  }

  /** Throws a `StaleEpochError` if the executor has refused. */
  applyAnswer(planning: Planning, peer: Peer, { serial, refused, holding }: ClaimAnswer): void {
    const shards = this.unanswered.get(serial)?.filter((shard) => planning.cache.shards.get(shard.id) === shard) ?? [];
    this.unanswered.delete(serial);
    if (shards.length === 0) return;
    const epochs = refused.filter(([id]) => shards.some((shard) => shard.id === id)).map(([, epoch]) => epoch);
    peer.refusals = epochs.length > 0 ? peer.refusals + 1 : 0;
    if (peer.refusals > MOST_REFUSALS) this.fleet.shun(peer, "it refuses every claim");
    else if (epochs.length > 0) throw new StaleEpochError(Math.max(...epochs));
    else reconcile(planning, peer, shards, holding);
  }
}
