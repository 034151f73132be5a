import { Dialer } from "../../link/dialer.js";
import type { Party } from "../../link/handshake.js";
import { parseStored } from "../../model/json.js";
import type { ExecutorEntry, Registry, Watch } from "../../registry/registry.js";
import { Loop } from "../../runtime/loop.js";
import { readExecutors } from "../../store/cluster/executors.js";
import type { NodeReport } from "../../store/cluster/node-report.js";
import type { Database } from "../../store/database.js";
import type { Fleet } from "./fleet.js";
import type { Peer } from "./peer.js";
import { Probes } from "./probes.js";

export interface DiscoveryOptions extends Party {
  db: Database;
  fleet: Fleet;
  ca?: string | undefined;
}

/** The address of an executor behind a gateway speaks another protocol. */
const linkAddresses = (peers: Peer[]): string[] =>
  peers.flatMap(({ address, isBehindGateway }) => (address && !isBehindGateway ? address : []));

/**
 * Dials the executors that listen: those in the registry, and those that have left it but still have this node's
 * runs, as when one is draining or ZooKeeper is down.
 */
export class Discovery {
  private readonly dialer: Dialer;
  private readonly probes = new Probes();
  private readonly loop: Loop;
  private registered: ExecutorEntry[] = [];
  private watch: Watch | undefined;

  constructor(private readonly options: DiscoveryOptions) {
    this.dialer = new Dialer({ ...options, onChannel: (channel) => options.fleet.attach(channel) });
    this.loop = new Loop({ duty: "look up executors", logger: options.logger, pass: () => this.pass() });
  }

  follow(registry: Registry): void {
    this.watch = registry.watch((entries) => {
      this.registered = entries;
      this.loop.wake();
    });
  }

  unreachable(): NodeReport["unreachable"] {
    return this.dialer.unreachable().map((each) => ({
      ...each,
      pool: this.registered.find(({ address }) => address === each.address)?.pool ?? null,
    }));
  }

  async stop(): Promise<void> {
    await Promise.all([this.loop.stop(), this.watch?.stop()]);
    this.dialer.stop();
    this.probes.check([]);
  }

  private async pass(): Promise<number> {
    const { db, fleet } = this.options;
    const busy = [...fleet.peers.values()].filter((peer) => peer.outstanding > 0);
    this.dialer.keep([...this.registered.map(({ address }) => address), ...linkAddresses(busy)]);

    const blocked = this.probes.check(linkAddresses(fleet.awaited));
    for (const peer of fleet.awaited) if (blocked.includes(peer.address!)) peer.unseenFor = 0;

    const unknown = busy.filter((peer) => !peer.everLinked && !peer.address).map((peer) => peer.id);
    const rows = await readExecutors(db, unknown);
    for (const { id, pool, labels, address } of rows)
      Object.assign(fleet.peer(id), { pool, labels: parseStored(labels) ?? [], address: address ?? undefined });
    return 500;
  }
}
