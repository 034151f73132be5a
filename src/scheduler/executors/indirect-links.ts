/**
 * What a node does about executors that other nodes have a link to and it has not.
 *
 * While it owns shards, it asks one of those nodes for a tunnel to each: the relay carries the link as far as that node,
 * which passes it on inside its own. Only direct links carry tunnels, so there are no chains, and nodes cannot keep a dead
 * executor alive by vouching for each other. That is slow, so a node with no link of its own also leaves the shards to others.
 */
import type { Channel } from "../../link/channel.js";
import type { Member } from "../cluster/membership.js";
import type { Fleet } from "./fleet.js";
import type { Relay } from "./relay.js";

/** Executors redial within a second, so a link that merely broke is usually back before this. */
const TUNNEL_AFTER = 1000;
/** A tunnel that has brought no word for this long is asked for again, perhaps of another node. */
const ASK_AGAIN_AFTER = 10_000;
const ISOLATED_AFTER = 3000;
/** A node that recovers from a failure has no shards for a moment, and should not lose its tunnels over that. */
const KEPT_WITHOUT_SHARDS = 2000;

/** Connects a link that another node has relayed to this one with a new tunnel to the executor that it asks for. */
export function carryTunnel(fleet: Fleet, relayed: Channel, executor: string): void {
  const tunnel = fleet.peers.get(executor)?.tunnels?.open();
  if (!tunnel) return relayed.close("this node has no link to the executor");
  relayed.listen({ message: (text) => tunnel.send(text), closed: (reason) => tunnel.close(reason) });
  tunnel.listen({ message: (text) => relayed.send(text), closed: (reason) => relayed.close(reason) });
}

/** For each executor, the nodes that it speaks to directly. */
function carriersOf(others: Member[]): Map<string, string[]> {
  const carriers = new Map<string, string[]>();
  for (const { row, report } of others) {
    for (const { id, direct } of report.links) if (direct) carriers.set(id, [...(carriers.get(id) ?? []), row.id]);
  }
  return carriers;
}

/** Its times are watched milliseconds; see `Membership`. */
export class IndirectLinks {
  /** By executor, how long another node has heard from it and this one has not. */
  private missedFor = new Map<string, number>();
  private isolatedFor = 0;
  private shardlessFor = Infinity;

  /** `canLink` is false if the node's settings give it no way to have an executor. */
  constructor(
    private readonly fleet: Fleet,
    private readonly canLink: boolean,
  ) {}

  /** Whether the node can reach executors only through the store. */
  get isIsolated(): boolean {
    return !this.canLink || this.isolatedFor >= ISOLATED_AFTER;
  }

  /** Called at each heartbeat. */
  watch(watched: number, others: Member[], hasShards: boolean, relay: Relay): void {
    const { fleet } = this;
    const carriers = carriersOf(others);
    const hasOwn = fleet.linked.some((peer) => (peer.tunnels || peer.inProcess) && !peer.unresponsive);
    this.isolatedFor = hasOwn || carriers.size === 0 ? 0 : this.isolatedFor + watched;
    this.shardlessFor = hasShards ? 0 : this.shardlessFor + watched;
    const missed = [...carriers.keys()].filter((id) => !fleet.peers.get(id)?.isHeard);
    this.missedFor = new Map(missed.map((id) => [id, (this.missedFor.get(id) ?? -watched) + watched]));

    const isNeeded = this.shardlessFor < KEPT_WITHOUT_SHARDS;
    for (const { node, executor, channel } of relay.tunnels) {
      const missedFor = this.missedFor.get(executor);
      const isInUse = fleet.peers.get(executor)?.channel === channel;
      if (!isNeeded || (missedFor === undefined && !isInUse)) {
        channel.close("the tunnel is no longer needed");
      } else if (missedFor !== undefined && (missedFor > ASK_AGAIN_AFTER || !carriers.get(executor)!.includes(node))) {
        channel.close("the tunnel is silent");
        this.missedFor.set(executor, TUNNEL_AFTER);
      }
    }
    if (!isNeeded) return;

    const asked = new Set(relay.tunnels.map(({ executor }) => executor));
    for (const [executor, missedFor] of this.missedFor) {
      if (missedFor < TUNNEL_AFTER || asked.has(executor)) continue;
      const nodes = carriers.get(executor)!;
      fleet.attach(relay.connect(nodes[Math.floor(Math.random() * nodes.length)]!, executor), "tunnelled");
      this.missedFor.set(executor, 0);
    }
  }
}
