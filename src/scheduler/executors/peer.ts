import { type Channel, sendInBatches } from "../../link/channel.js";
import type { NodeMessage } from "../../link/messages.js";
import type { Tunnels } from "../../link/tunnels.js";
import { hostOfExecutor, isBehindGateway } from "../../model/ids.js";
import type { TaskPolicy } from "../../model/job.js";
import { performance } from "../../runtime/timers.js";
import type { Limit } from "../../model/run-limit.js";

const REPEAT_FULL_AFTER = 500;

/** One executor process, as this node sees it. It outlasts its links, for as long as it has runs. */
export class Peer {
  pool = "";
  label = "";
  labels: string[] = [];
  readonly host: string | null;
  /** A gateway speaks for it. Its work goes on when that gateway stops, and the next one does not know what was sent. */
  readonly isBehindGateway: boolean;
  address: string | undefined;
  /** By its own clock, so that every node ranks executors alike. */
  startedAt = 0;
  tasks = new Set<string>();
  /** By task, for those that have one. */
  policies = new Map<string, TaskPolicy>();
  /** Apart from the policies, as these apply before an executor is chosen, and are not stored with attempts. */
  taskLimits = new Map<string, Limit[]>();
  /** The tasks that ask for their trigger's schedule. Undefined if none does, which keeps other dispatches quick. */
  wantSchedule: Set<string> | undefined;
  concurrency = 1;

  channel: Channel | undefined;
  /** What its link carries for other nodes. Undefined unless that link is direct. */
  tunnels: Tunnels | undefined;
  /** It lives in another node's process, and its link goes through the store. */
  relayed = false;
  /** It lives in this node's process, and the store outlives them both. */
  inProcess = false;
  everLinked = false;
  /** The store says that a node has given it up already. */
  recordedLost = false;
  draining = false;
  /** It has said goodbye, so none of the runs that still name it has started. */
  departed = false;
  /** It has been given up as dead, and has not linked since. */
  givenUp = false;
  /** Its link stands but it has said nothing for a while. It is alive, yet gets no new work. */
  unresponsive = false;
  /** Watched milliseconds since it last spoke. */
  quietFor = 0;
  /** Watched milliseconds since any node last had a link to it. */
  unheldFor = 0;
  /** Watched milliseconds since it last showed, without a link, that it is alive. */
  unseenFor = Infinity;

  /** Claims that it has refused in a row. */
  refusals = 0;

  /** How many runs this node may assign to it, and how many of those may be in doubt. */
  window = 0;
  limit = 0;
  /** Undefined if the executor does not ask to be told how its limit is used. */
  limitSerial: number | undefined;
  /** The runs that this node has assigned to it and had no result for, and how many of those await their release. */
  outstanding = 0;
  queued = 0;
  /** The runs that would be lost if it died with this node: for all that the store shows, they have started and not ended. */
  inDoubt = 0;
  /** What it says that the other nodes have. */
  others = 0;
  /** Of how many shards it takes this node for the owner; 0 if it does not say. */
  claimedShards = 0;
  private reported = { serial: NaN, inDoubt: 0, fullAt: -Infinity };

  constructor(readonly id: string) {
    this.host = hostOfExecutor(id) ?? null;
    this.isBehindGateway = isBehindGateway(id);
  }

  get isHeard(): boolean {
    return this.channel !== undefined && !this.unresponsive;
  }

  get takesWork(): boolean {
    return this.isHeard && !this.draining;
  }

  get room(): number {
    return this.unresponsive ? 0 : this.window - this.outstanding;
  }

  /** Tells the executor when this node has seen a new limit, is coming down to it, or could use a higher one. */
  reportUsage(): void {
    const { limitSerial: serial, limit, inDoubt, reported } = this;
    if (serial === undefined) return;
    const now = performance.now();
    const full = Math.max(this.outstanding, inDoubt) >= Math.max(1, limit);
    const comingDown = reported.inDoubt > limit && inDoubt < reported.inDoubt;
    if (serial === reported.serial && !comingDown && !(full && now - reported.fullAt > REPEAT_FULL_AFTER)) return;
    this.reported = { serial, inDoubt, fullAt: full ? now : reported.fullAt };
    this.send({ type: "usage", serial, inDoubt, full });
  }

  /** A new link starts with no credit, and counts its limits afresh. */
  dropLink(): void {
    this.tunnels?.end("the link that carried it has closed");
    this.channel = this.tunnels = this.limitSerial = undefined;
    this.window = this.limit = this.claimedShards = 0;
    this.reported.serial = NaN;
  }

  send(message: NodeMessage): void {
    this.channel?.send(JSON.stringify(message));
  }

  /** `dispatches` are JSON texts. */
  sendRuns(dispatches: string[]): void {
    if (this.channel) sendInBatches(this.channel, "run", "runs", dispatches);
  }
}
