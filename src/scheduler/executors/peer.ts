import { type Channel, sendInBatches } from "../../link/channel.js";
import type { NodeMessage } from "../../link/messages.js";

/** One executor process, as this node sees it. It outlasts its links, for as long as it has runs. */
export class Peer {
  pool = "";
  label = "";
  address: string | undefined;
  /** By its own clock, so that every node ranks executors alike. */
  startedAt = 0;
  tasks = new Set<string>();
  concurrency = 1;

  channel: Channel | undefined;
  /** It lives in another node's process, and its link goes through the store. */
  relayed = false;
  everLinked = false;
  draining = false;
  /** It has said goodbye, so none of the runs that still name it has started. */
  departed = false;
  /** Its link stands but it has said nothing for a while. It is alive, yet gets no new work. */
  unresponsive = false;
  /** Watched milliseconds since it last spoke. */
  quietFor = 0;
  /** Watched milliseconds since any node last had a link to it. */
  unheldFor = 0;

  /** Claims that it has refused in a row. */
  refusals = 0;

  window = 0;
  /** What this node has sent and had no result for, and what it says the other nodes have. */
  outstanding = 0;
  others = 0;

  constructor(readonly id: string) {}

  get room(): number {
    return this.unresponsive ? 0 : this.window - this.outstanding;
  }

  send(message: NodeMessage): void {
    this.channel?.send(JSON.stringify(message));
  }

  /** `dispatches` are JSON texts. */
  sendRuns(dispatches: string[]): void {
    if (this.channel) sendInBatches(this.channel, "run", "runs", dispatches);
  }
}
