import { z } from "zod";
import type { Channel, ChannelHandlers } from "../../link/channel.js";
import { type FromGateway, GATEWAY_SILENT_AFTER, type GatewayHello, type Roster } from "../../link/gateways.js";
import { Tunnels } from "../../link/tunnels.js";
import { nameSchema } from "../../model/fields.js";
import { validate } from "../../model/validate.js";
import type { Peer } from "./peer.js";

const helloSchema = z.object({ type: z.literal("gateway"), id: nameSchema, name: nameSchema, startedAt: z.number() });

interface GatewayLink {
  channel: Channel;
  hello: GatewayHello;
  /** Watched milliseconds since its last hello. */
  quietFor: number;
  /** The text of the last roster that it was sent. */
  roster?: string;
}

export interface GatewaysOptions {
  peers: ReadonlyMap<string, Peer>;
  nodes(): string[];
  /** Takes the link of an executor behind a gateway. */
  onExecutor(channel: Channel): void;
}

/** The gateways that have a link to this node. They store nothing, and learn from the roster what the one before them had. */
export class Gateways {
  private readonly links = new Set<GatewayLink>();

  constructor(private readonly options: GatewaysOptions) {}

  /** Takes over a link whose first message is a gateway's, and returns what is to handle the rest. */
  accept(channel: Channel, hello: unknown): ChannelHandlers {
    const link: GatewayLink = { channel, hello: validate(helloSchema, hello), quietFor: 0 };
    const tunnels = new Tunnels(channel, (tunnel) => this.options.onExecutor(tunnel));
    this.links.add(link);
    this.sendRosters();
    return {
      message: (text) => {
        const message = JSON.parse(text) as FromGateway;
        if (message.type === "tunnel") {
          tunnels.receive(message);
        } else if (message.type === "gateway") {
          link.hello = validate(helloSchema, message);
          link.quietFor = 0;
        } else if (message.type === "share") {
          for (const other of this.named(link.hello.name)) if (other !== link) other.channel.send(text);
        }
      },
      closed: (reason) => {
        this.links.delete(link);
        tunnels.end(reason);
        this.sendRosters();
      },
    };
  }

  /** Called at each heartbeat. */
  watch(watched: number): void {
    for (const link of this.links) link.quietFor += watched;
    this.sendRosters();
  }

  private named(name: string): GatewayLink[] {
    return [...this.links].filter(({ hello, quietFor }) => hello.name === name && quietFor < GATEWAY_SILENT_AFTER);
  }

  private rosterFor(name: string): Roster {
    const peers = [...this.options.peers.values()].filter(
      (peer) => peer.isBehindGateway && !peer.departed && peer.address && peer.labels.includes(name),
    );
    return {
      type: "roster",
      gateways: this.named(name).map(({ hello: { id, startedAt } }) => ({ id, startedAt })),
      executors: peers.map(({ id, pool, address, everLinked, startedAt, outstanding }) => ({
        id,
        pool,
        address: address!,
        startedAt: everLinked ? startedAt : undefined,
        hasRuns: outstanding > 0,
      })),
      nodes: this.options.nodes(),
    };
  }

  private sendRosters(): void {
    for (const link of this.links) {
      if (link.quietFor >= GATEWAY_SILENT_AFTER) continue;
      const roster = JSON.stringify(this.rosterFor(link.hello.name));
      if (roster !== link.roster) link.channel.send((link.roster = roster));
    }
  }
}
