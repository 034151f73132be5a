import type { Result } from "../../link/messages.js";
import type { RunNews } from "../executors/fleet.js";
import type { Peer } from "../executors/peer.js";
import type { OpenRun, Shard } from "./cache.js";
import { applyResult, applyUpdate, attemptOf, forgetStrays, loseRuns, reconcile } from "./settle.js";
import type { Term } from "./term.js";

/** A refusal ends the term, and the next one's epochs are above it. An executor that goes on refusing is at fault. */
const MOST_REFUSALS = 5;

type News = RunNews | { type: "unlinked" } | { type: "died" };

/**
 * What executors have said, kept in order until the next batch is planned: the cache must not change while a batch
 * is being committed. Also makes the claims that adoption rests on.
 */
export class Inbox {
  private items: { peer: Peer; news: News; at: number }[] = [];
  private readonly claims = new Map<number, Shard[]>();
  /** Shared by all terms, so that an answer to an old term's claim matches nothing. */
  private static serial = 0;

  constructor(private readonly term: Term) {}

  /** When the oldest item arrived. */
  get waitingSince(): number | undefined {
    return this.items[0]?.at;
  }

  /** Raises the shards' epochs at the executor, which then tells what it has of theirs. */
  claim(peer: Peer, shards: Shard[]): void {
    if (shards.length === 0) return;
    this.claims.set(++Inbox.serial, shards);
    peer.send({ type: "claim", serial: Inbox.serial, epochs: shards.map(({ id, epoch }) => [id, epoch]) });
  }

  add(peer: Peer, news: News, at: number): void {
    // Credit comes back at once, so that a commit is not in every slot's cycle.
    if (news.type === "results") for (const result of news.results) attemptOf(this.term, result)?.freeSlot();
    else if (news.type === "successes") this.eachSuccess(peer, news.work, (run) => run.freeSlot());
    this.items.push({ peer, news, at });
  }

  giveBack(peer: Peer, result: Result): void {
    this.add(peer, { type: "results", results: [result] }, this.term.now);
  }

  /** Applies about `limit` results to the batch. Returns the epoch to beat, if an executor has refused a claim. */
  apply(limit: number): number | undefined {
    const { term } = this;
    let taken = 0;
    for (let results = 0; taken < this.items.length && results < limit; taken++) {
      const { peer, news, at } = this.items[taken]!;
      if (news.type === "results") {
        for (const result of news.results) applyResult(term, peer, result, at);
        results += news.results.length;
      } else if (news.type === "successes") {
        this.eachSuccess(peer, news.work, ({ row: { id, shard, fence } }, ranFor, endedAgo) => {
          applyResult(term, peer, { id, shard, fence: fence!, ranFor, endedAgo, outcome: "succeeded" }, at);
          results++;
        });
      } else if (news.type === "updates") {
        for (const update of news.updates) applyUpdate(term, update, at);
      } else if (news.type === "unlinked") {
        forgetStrays(term, peer);
      } else if (news.type === "died") {
        if (!peer.channel) loseRuns(term, peer);
      } else {
        const shards = this.claims.get(news.serial)?.filter((shard) => term.cache.shards.get(shard.id) === shard) ?? [];
        this.claims.delete(news.serial);
        const refused = news.refused.filter(([id]) => shards.some((shard) => shard.id === id));
        if (shards.length === 0) continue;
        peer.refusals = refused.length > 0 ? peer.refusals + 1 : 0;
        if (peer.refusals > MOST_REFUSALS) term.fleet.shun(peer, "it refuses every claim");
        else if (refused.length > 0) return Math.max(...refused.map(([, epoch]) => epoch));
        else reconcile(term, peer, shards, news.holding);
      }
    }
    this.items = this.items.slice(taken);
    return undefined;
  }

  /** One that is not known is passed over: its shard is being claimed again, which brings the result in full. */
  private eachSuccess(peer: Peer, work: number[], act: (run: OpenRun, ranFor: number, endedAgo: number) => void): void {
    for (let i = 0; i < work.length; i += 4) {
      const run = this.term.cache.shards.get(work[i]!)?.running.get(work[i + 1]!);
      if (run?.row.executor === peer.id) act(run, work[i + 2]!, work[i + 3]!);
    }
  }
}
