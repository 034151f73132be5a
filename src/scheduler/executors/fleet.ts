import type { Channel, ChannelHandlers } from "../../link/channel.js";
import { GATEWAY_GRACE, type GatewayHello } from "../../link/gateways.js";
import type { Alive, ExecutorMessage, Introduction, NodeMessage } from "../../link/messages.js";
import type { Ask } from "../../link/questions.js";
import { Tunnels } from "../../link/tunnels.js";
import type { Events } from "../../model/events.js";
import { validate } from "../../model/validate.js";
import type { Logger } from "../../runtime/logger.js";
import type { ExecutorEnd } from "../../store/cluster/executors.js";
import type { NodeReport } from "../../store/cluster/node-report.js";
import { Gateways } from "./gateways.js";
import { Peer } from "./peer.js";
import { aliveSchema, claimedSchema, introductionSchema, tidyResult, tidySuccesses, tidyUpdate } from "./reports.js";

const UNRESPONSIVE_AFTER = 3500;
const DEAD_AFTER = 5000;
/** For one that a node has given up already. It is a few heartbeats, in which any node that has it again says so. */
const STILL_DEAD_AFTER = 1000;
/** How long a sign of life counts as much as a link. */
const SEEN_FOR = 2000;
/** A node that has just started cannot tell a dead executor from one that has yet to find it. */
export const TIME_TO_BE_FOUND = 15_000;

export type RunNews = Extract<ExecutorMessage, { type: "claimed" | "updates" | "results" | "successes" }> | Alive;

/**
 * `relayed`: in another node's process. `in-process`: in this one's, on a store that outlives it. `tunnelled`: reached
 * through the store and then another node's link.
 */
export type LinkKind = "direct" | "relayed" | "in-process" | "tunnelled";

/** How the firing path hears about executors. */
export interface FleetListener {
  linked(peer: Peer): void;
  unlinked(peer: Peer): void;
  /** Which executors can take this pool's work has changed. */
  poolChanged(pool: string): void;
  roomChanged(): void;
  /** What may be sent to this executor has changed. */
  creditChanged(peer: Peer): void;
  heard(peer: Peer, news: RunNews): void;
  died(peer: Peer): void;
}

export interface FleetOptions {
  greeting: Extract<NodeMessage, { type: "node" }>;
  logger: Logger;
  events: Events;
  onIntroduced(introduction: Introduction): void;
  onLinksChanged(): void;
  /** `ago` is how long it has been since the executor was known to be alive. */
  onEnded(id: string, ending: ExecutorEnd["ending"], ago: number): void;
  onAsked(peer: Peer, question: Ask): void;
}

const isInTouch = (peer: Peer): boolean => peer.channel !== undefined || peer.unseenFor < SEEN_FOR;

/** The executors that this node knows, their links, and the judgement of when one is dead. */
export class Fleet {
  readonly peers = new Map<string, Peer>();
  listener: FleetListener | undefined;
  private readonly channels = new Set<Channel>();
  private directory: string[] = [];
  private readonly gateways = new Gateways({
    peers: this.peers,
    nodes: () => this.directory,
    onExecutor: (channel) => this.attach(channel),
  });
  private closed = false;
  /** Since this node started. A gap does not reset it, or a store that often fails would keep the dead alive. */
  private watchedInAll = 0;

  constructor(private readonly options: FleetOptions) {}

  get linked(): Peer[] {
    return [...this.peers.values()].filter((peer) => peer.channel);
  }

  /** Also for an executor that only a stored run names. */
  peer(id: string): Peer {
    let peer = this.peers.get(id);
    if (!peer) this.peers.set(id, (peer = new Peer(id)));
    return peer;
  }

  attach(channel: Channel, kind: LinkKind = "direct"): void {
    let peer: Peer | undefined;
    let gateway: ChannelHandlers | undefined;
    this.channels.add(channel);
    channel.listen({
      message: (text) => {
        if (gateway) return gateway.message(text);
        const message = JSON.parse(text) as ExecutorMessage | Alive | GatewayHello;
        if (message.type === "gateway") {
          gateway = this.gateways.accept(channel, message);
        } else if (message.type === "alive") {
          const living = this.hearAlive(message);
          if (kind !== "direct") return;
          // The watchdog's thread cannot dial the nodes beyond the tunnels either.
          living.tunnels?.deliverToAll(text);
          peer = living;
        } else if (!peer) peer = this.introduce(channel, message, kind);
        else if (peer.channel === channel) this.receive(peer, message);
      },
      closed: (reason) => {
        this.channels.delete(channel);
        gateway?.closed(reason);
        if (peer?.channel === channel) this.unlink(peer, reason);
        else if (!peer && !gateway && !this.closed && kind === "direct")
          this.options.logger.warn({}, `No link to ${channel.peer}: ${reason}`);
      },
    });
    if (this.closed) channel.close("the scheduler has stopped");
    else if (kind !== "tunnelled") channel.send(JSON.stringify(this.options.greeting));
  }

  /** Tells executors where the nodes are, when that changes. */
  announce(addresses: string[]): void {
    if (addresses.join() === this.directory.join()) return;
    this.directory = addresses;
    for (const peer of this.linked) peer.send({ type: "nodes", addresses });
  }

  /** Called at each heartbeat, with the executors that other nodes hold. See `Membership` for how time is counted. */
  watch(watched: number, held: Set<string>): void {
    this.watchedInAll += watched;
    for (const peer of this.peers.values()) {
      peer.quietFor += watched;
      peer.unseenFor += watched;
      peer.unheldFor = isInTouch(peer) || held.has(peer.id) || watched === 0 ? 0 : peer.unheldFor + watched;
      if (peer.channel && peer.quietFor > UNRESPONSIVE_AFTER) this.setUnresponsive(peer, true);
      if (isInTouch(peer) || held.has(peer.id)) peer.recordedLost = false;
      if (!this.isDead(peer)) continue;
      this.giveUp(peer);
      if (peer.outstanding > 0) this.listener?.died(peer);
      else this.peers.delete(peer.id);
    }
    this.gateways.watch(watched);
  }

  /** Takes a message from an executor's watchdog thread. */
  hearAlive(message: unknown): Peer {
    const alive = validate(aliveSchema, message);
    const peer = this.peer(alive.id);
    if (!peer.departed) peer.unseenFor = 0;
    if (!alive.blocked) return peer;
    if (peer.channel) this.setUnresponsive(peer, true);
    this.listener?.heard(peer, alive);
    return peer;
  }

  /** The executors that have runs of this node's, and no link to it. */
  get awaited(): Peer[] {
    return [...this.peers.values()].filter((peer) => peer.outstanding > 0 && !peer.channel);
  }

  /** Gives an executor no more work over this link. */
  shun(peer: Peer, reason: string): void {
    if (peer.tasks.size === 0) return;
    peer.tasks.clear();
    this.options.logger.error({ executor: peer.id }, `Executor ${peer.label} gets no work: ${reason}`);
    this.listener?.poolChanged(peer.pool);
  }

  report(): NodeReport["links"] {
    return [...this.peers.values()].filter(isInTouch).map(({ id, isHeard, tunnels, outstanding, draining }) => ({
      id,
      outstanding,
      state: draining ? "draining" : isHeard ? "ready" : "unresponsive",
      direct: tunnels && isHeard,
    }));
  }

  close(): void {
    this.closed = true;
    for (const channel of this.channels) channel.close("the scheduler has stopped");
  }

  private isDead(peer: Peer): boolean {
    if (peer.recordedLost) return peer.unheldFor >= STILL_DEAD_AFTER;
    const deadAfter = peer.isBehindGateway && !peer.departed ? GATEWAY_GRACE : DEAD_AFTER;
    return peer.unheldFor >= deadAfter && (peer.everLinked || this.watchedInAll >= TIME_TO_BE_FOUND);
  }

  private giveUp(peer: Peer): void {
    // A goodbye is optional, so an executor that drained and left no run behind has stopped in good order too.
    const hasStopped = peer.departed || (peer.draining && peer.outstanding === 0);
    if (!peer.givenUp && !peer.recordedLost && !hasStopped)
      this.options.onEnded(peer.id, "lost", Math.round(peer.unheldFor));
    peer.givenUp = true;
  }

  private introduce(channel: Channel, message: unknown, kind: LinkKind): Peer {
    const introduction = validate(introductionSchema, message) as Introduction;
    const { id, pool, label, address, startedAt, tasks, concurrency, policies } = introduction;
    const peer = this.peer(id);
    if (kind === "tunnelled") {
      // A greeting makes the executor close its older link, so it waits until now: a direct one may have come meanwhile.
      if (peer.isHeard) throw new Error("the tunnel is no longer needed");
      channel.send(JSON.stringify(this.options.greeting));
      const message = `This node cannot reach the executor ${label}, and takes a slower way: ${channel.peer}`;
      this.options.logger.warn({ executor: id, pool }, message);
    }
    const older = peer.channel;
    if (older) this.unlink(peer, "it has a newer link");
    older?.close("replaced by a newer link");
    Object.assign(peer, { pool, label, concurrency, channel, tasks: new Set(tasks) });
    Object.assign(peer, { relayed: kind === "relayed", inProcess: kind === "in-process" });
    Object.assign(peer, { everLinked: true, givenUp: false, unresponsive: false, quietFor: 0, unheldFor: 0 });
    if (kind === "direct") peer.tunnels = new Tunnels(channel);
    peer.labels = introduction.labels ?? [];
    peer.address = address ?? undefined;
    peer.wantSchedule = introduction.wantSchedule?.length ? new Set(introduction.wantSchedule) : undefined;
    peer.policies = new Map(policies?.map(({ task, limits: _limits, ...policy }) => [task, policy]));
    peer.taskLimits = new Map(policies?.flatMap(({ task, limits }) => (limits?.length ? [[task, limits]] : [])));
    peer.startedAt = startedAt ?? 0;

    if (this.directory.length > 0) peer.send({ type: "nodes", addresses: this.directory });
    this.listener?.linked(peer);
    this.listener?.poolChanged(pool);
    this.options.onIntroduced(introduction);
    this.options.onLinksChanged();
    this.options.logger.info({ executor: id, pool }, `Executor ${label} joined the pool ${pool}`);
    this.options.events.emit("executor:joined", { id, pool, label });
    return peer;
  }

  private receive(peer: Peer, message: ExecutorMessage): void {
    peer.quietFor = 0;
    this.setUnresponsive(peer, false);
    switch (message.type) {
      case "credit": {
        const hadRoom = peer.room > 0;
        peer.window = Number(message.window) || 0;
        peer.others = Number(message.others) || 0;
        peer.limit = Math.min(Number(message.limit ?? Infinity) || 0, 2 * peer.concurrency);
        peer.limitSerial = message.serial;
        peer.claimedShards = Number(message.shards) || 0;
        const wasDraining = peer.draining;
        peer.draining = Boolean(message.draining);
        this.listener?.creditChanged(peer);
        peer.reportUsage();
        if (!hadRoom && peer.room > 0) this.listener?.roomChanged();
        if (peer.draining === wasDraining) return;
        this.listener?.poolChanged(peer.pool);
        return this.options.onLinksChanged();
      }
      case "results":
        message.results.forEach(tidyResult);
        return this.listener?.heard(peer, message);
      case "successes":
        tidySuccesses(message.work);
        return this.listener?.heard(peer, message);
      case "updates":
        message.updates.forEach(tidyUpdate);
        return this.listener?.heard(peer, message);
      case "claimed":
        return this.listener?.heard(peer, validate(claimedSchema, message));
      case "ask":
        return this.options.onAsked(peer, message);
      case "tunnel":
        return peer.tunnels?.receive(message);
      case "goodbye":
        peer.departed = true;
        peer.unseenFor = Infinity;
        peer.channel?.close("it has stopped");
        this.unlink(peer, "it has stopped");
        this.options.onEnded(peer.id, "stopped", 0);
        return this.listener?.died(peer);
      default:
      // Types that a later version adds are passed over.
    }
  }

  private setUnresponsive(peer: Peer, unresponsive: boolean): void {
    if (peer.unresponsive === unresponsive) return;
    peer.unresponsive = unresponsive;
    const { id, label, pool } = peer;
    if (unresponsive)
      this.options.logger.warn({ executor: id }, `Executor ${label} is silent, and gets no new work until it speaks`);
    this.listener?.creditChanged(peer);
    this.listener?.poolChanged(pool);
  }

  private unlink(peer: Peer, reason: string): void {
    const { id, pool, label } = peer;
    peer.dropLink();
    if (this.closed) return;
    this.listener?.unlinked(peer);
    this.listener?.poolChanged(pool);
    this.options.onLinksChanged();
    this.options.logger.info({ executor: id, pool }, `Executor ${label} left the pool ${pool}: ${reason}`);
    this.options.events.emit("executor:left", { id, pool, label });
  }
}
