import type { Executor } from "../../executor/executor.js";
import type { Channel } from "../../link/channel.js";
import {
  type FromGateway,
  GATEWAY_SILENT_AFTER,
  type GatewayHello,
  type Roster,
  type RosterExecutor,
  type ToGateway,
} from "../../link/gateways.js";
import { Tunnels } from "../../link/tunnels.js";
import { randomId } from "../../model/ids.js";
import type { Json } from "../../model/json.js";
import { clearInterval, performance, setInterval } from "../../runtime/timers.js";

const HELLO_EVERY = 1000;
/** After this long without a hello, the nodes may be about to give this gateway's place to another. */
const STALLED_AFTER = GATEWAY_SILENT_AFTER - HELLO_EVERY;

interface Link {
  channel: Channel;
  tunnels: Tunnels;
  /** Those that have a tunnel in it. */
  executors: Set<Executor>;
  roster?: Roster;
}

export interface NodeLinksOptions {
  name: string;
  onRoster(): void;
  onShare(body: Json): void;
  /** This process has stood still for so long that another gateway may have taken over. */
  onStalled(): void;
}

/** A gateway's links to the nodes, and what their rosters say. */
export class NodeLinks {
  private readonly links = new Set<Link>();
  private readonly ticker = setInterval(() => this.greet(), HELLO_EVERY).unref();
  private hello: GatewayHello;
  /** Both are in monotonic time. */
  private greetedAt = performance.now();
  private linkedAt = performance.now();

  constructor(private readonly options: NodeLinksOptions) {
    this.hello = this.newHello();
  }

  /** Whether this is the oldest gateway that any node hears from. Undefined while no node has answered. */
  get isOldest(): boolean | undefined {
    const gateways = this.rosters.flatMap((roster) => roster.gateways);
    gateways.sort((a, b) => a.startedAt - b.startedAt || (a.id < b.id ? -1 : 1));
    return this.rosters.length > 0 ? gateways[0]?.id === this.hello.id : undefined;
  }

  get hasStalled(): boolean {
    return performance.now() - this.greetedAt > STALLED_AFTER;
  }

  /** The age of the newest link, or 0 if there is none. */
  get steadyFor(): number {
    return this.links.size > 0 ? performance.now() - this.linkedAt : 0;
  }

  /** Each appears once for every node that lists it. */
  get executors(): RosterExecutor[] {
    return this.rosters.flatMap((roster) => roster.executors);
  }

  private get rosters(): Roster[] {
    return [...this.links].flatMap(({ roster }) => roster ?? []);
  }

  /** Resolves when the link has closed. */
  attach(channel: Channel, onNodes: (addresses: string[]) => void): Promise<void> {
    const link: Link = { channel, tunnels: new Tunnels(channel), executors: new Set() };
    this.links.add(link);
    this.linkedAt = performance.now();
    channel.send(JSON.stringify(this.hello));
    return new Promise((resolve) =>
      channel.listen({
        message: (text) => {
          const message = JSON.parse(text) as ToGateway;
          if (message.type === "tunnel") {
            link.tunnels.receive(message);
          } else if (message.type === "share") {
            this.options.onShare(message.body);
          } else if (message.type === "roster") {
            link.roster = message;
            onNodes(message.nodes);
            this.options.onRoster();
          }
        },
        closed: (reason) => {
          this.links.delete(link);
          link.tunnels.end(reason);
          resolve();
        },
      }),
    );
  }

  /** Opens a tunnel for the executor to each node that it has none to. */
  connect(executor: Executor): void {
    for (const { executors, tunnels, roster } of this.links) {
      if (!roster || executors.has(executor)) continue;
      executors.add(executor);
      executor.attach(tunnels.open(), { closed: () => executors.delete(executor) });
    }
  }

  /** The other gateways get it once through each node. */
  share(body: Json): void {
    if (this.rosters.some(({ gateways }) => gateways.length > 1)) this.send({ type: "share", body });
  }

  close(): void {
    clearInterval(this.ticker);
    for (const { channel } of this.links) channel.close("the gateway has stopped");
  }

  private newHello(): GatewayHello {
    return { type: "gateway", id: randomId(), name: this.options.name, startedAt: Date.now() };
  }

  private greet(): void {
    if (this.hasStalled) {
      // It comes back as a new gateway, behind any that has taken over.
      this.hello = this.newHello();
      this.options.onStalled();
    }
    this.greetedAt = performance.now();
    this.send(this.hello);
  }

  private send(message: FromGateway): void {
    const text = JSON.stringify(message);
    for (const { channel } of this.links) channel.send(text);
  }
}
