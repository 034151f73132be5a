import type { Logger } from "../../runtime/logger.js";
import { type ZooKeeperConnection, ignoring, type NodeContent, type Watcher } from "./connection.js";
import { ENTRY_PREFIX } from "./paths.js";

/** An executor's own entry in its pool. */
export class OwnEntry {
  private path: string | undefined;
  private readonly data: Buffer;

  constructor(
    private readonly folder: string,
    private readonly address: string,
    private readonly logger: Logger,
  ) {
    this.data = Buffer.from(address);
  }

  /** Leaves exactly one entry that is ours and holds our address, with `watcher` on it. */
  async reconcile(connection: ZooKeeperConnection, watcher: Watcher): Promise<void> {
    while (!(await this.isIntact(connection, watcher))) await this.register(connection);
  }

  private async isIntact(connection: ZooKeeperConnection, watcher: Watcher): Promise<boolean> {
    const node = this.path
      ? await connection.read(this.path, watcher).catch(ignoring("NO_NODE", "NO_AUTH"))
      : undefined;
    // After data loss the numbers start again, so our old path may be someone else's now.
    return node !== undefined && node.ours && node.data.equals(this.data);
  }

  private async register(connection: ZooKeeperConnection): Promise<void> {
    // We may own an entry that we do not know of: its creation's answer was lost, or someone changed its data.
    // The first time, an entry with our address is that of a process that died there. Later it is left alone, or two
    // executors that advertise one address would evict each other for ever.
    const isStale = (node: NodeContent): boolean => node.ours || (!this.path && node.data.equals(this.data));
    const names = (await connection.children(this.folder).catch(ignoring("NO_NODE"))) ?? [];
    await Promise.all(
      names.map(async (name) => {
        const path = `${this.folder}/${name}`;
        const node = await connection.read(path).catch(ignoring("NO_NODE", "NO_AUTH"));
        if (node && isStale(node)) await connection.remove(path).catch(ignoring("NO_NODE", "NO_AUTH", "NOT_EMPTY"));
      }),
    );
    const path = await connection.createEntry(`${this.folder}/${ENTRY_PREFIX}`, this.data);
    this.path = path;
    this.logger.info({ path, address: this.address }, `Registered ${this.address} in ZooKeeper at ${path}`);
  }
}
