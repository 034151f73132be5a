import { type Channel, sendInBatches } from "../link/channel.js";
import type { Credit, ExecutorMessage } from "../link/messages.js";
import { performance } from "../runtime/timers.js";
import type { LogPolicy } from "./attempt-log.js";
import type { ClaimedShard, Work } from "./dispatch-table.js";
import type { NodeLimit } from "./limits.js";

/** The protocol promises credit every second. This leaves room for a late tick. */
const CREDIT_EVERY = 800;

/** The executor's end of a link to one node. */
export class NodeLink {
  /** Both are known from the node's first message. */
  nodeId: string | undefined;
  shards: Map<number, ClaimedShard> | undefined;
  limit: NodeLimit | undefined;
  logPolicy: LogPolicy | undefined;
  claimedShards = 0;
  /** Dispatches without a result, in the shards that this link has claimed. */
  outstanding = 0;
  /** Finished work whose results are yet to be sent. */
  unsent: Work[] = [];
  private granted: Credit | undefined;
  private grantedAt = 0;

  constructor(readonly channel: Channel) {}

  send(message: ExecutorMessage): void {
    this.channel.send(JSON.stringify(message));
  }

  /** Sends the credit if it has changed much, if the node has not heard any for a while, or if it must be `exact`. */
  grant(credit: Credit, exact: boolean): void {
    const last = this.granted;
    const now = performance.now();
    const changed =
      !last ||
      last.serial !== credit.serial ||
      differsMuch(last.window, credit.window) ||
      differsMuch(last.others, credit.others);
    if (!exact && !changed && now - this.grantedAt < CREDIT_EVERY) return;
    this.granted = credit;
    this.grantedAt = now;
    this.send(credit);
  }

  sendResults(now: number): void {
    if (this.unsent.length === 0) return;
    const successes: number[] = [];
    const texts: string[] = [];
    for (const work of this.unsent.splice(0)) {
      const endedAgo = Math.max(0, now - work.endedAt);
      if (work.knownByFence && !work.report) successes.push(work.shard.number, work.fence, work.ranFor, endedAgo);
      else texts.push(`{"endedAgo":${endedAgo},${(work.report ?? work.plainReport("succeeded")).slice(1)}`);
    }
    if (successes.length > 0) this.send({ type: "successes", work: successes });
    sendInBatches(this.channel, "results", "results", texts);
  }
}

function differsMuch(before: number, now: number): boolean {
  return Math.abs(now - before) > before / 8;
}
