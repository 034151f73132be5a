import { isUtf8 } from "node:buffer";
import type { Logger } from "../../runtime/logger.js";
import type { ExecutorEntry } from "../registry.js";
import { ignoring, type Watcher, type ZooKeeperConnection, ZooKeeperRefusal } from "./connection.js";
import { decodeNodeName, ENTRY_PREFIX } from "./paths.js";

const LONGEST_ADDRESS = 2048;

/** Whether an address works is for whoever dials it to find out. This only keeps out what cannot be one. */
function addressIn(data: Buffer): string | undefined {
  if (data.length > LONGEST_ADDRESS || !isUtf8(data)) return undefined;
  const text = data.toString().trim();
  return /^[^\s\p{Cc}]+$/u.test(text) ? text : undefined;
}

/** Reads every pool's entries. What was read is kept until its watch fires, so a change costs only its own reads. */
export class Directory {
  private connection: ZooKeeperConnection | undefined;
  // Promises, stored before the answer: a watch may fire in the same turn, and must find something to drop.
  private readonly pools = new Map<string, Promise<string[]>>();
  private readonly addresses = new Map<string, Promise<string | undefined>>();
  private faults = new Map<string, string>();

  constructor(
    private readonly root: string,
    private readonly logger: Logger,
    private readonly onStale: () => void,
  ) {}

  private readonly watcher: Watcher = ({ path }) => {
    this.pools.delete(path);
    this.addresses.delete(path);
    this.onStale();
  };

  async read(connection: ZooKeeperConnection): Promise<ExecutorEntry[]> {
    if (connection !== this.connection) {
      this.connection = connection;
      this.pools.clear();
      this.addresses.clear();
    }
    const pools = await connection.children(this.root, this.watcher).catch(ignoring("NO_NODE"));
    if (!pools) {
      await connection.createFolder(this.root);
      return this.read(connection);
    }
    const reported = this.faults;
    this.faults = new Map();
    const entries = await Promise.all(pools.map((pool) => this.readPool(connection, pool)));
    for (const [path, fault] of this.faults) {
      if (reported.get(path) !== fault) this.logger.warn({ path }, `Ignoring ${path} in the registry: ${fault}`);
    }
    return entries.flat();
  }

  private async readPool(connection: ZooKeeperConnection, nodeName: string): Promise<ExecutorEntry[]> {
    const folder = `${this.root}/${nodeName}`;
    const pool = decodeNodeName(nodeName);
    const names = (await this.cached(this.pools, folder, () => connection.children(folder, this.watcher))) ?? [];
    const addresses = await Promise.all(names.map((name) => this.readAddress(connection, folder, name)));
    return addresses.filter((address) => address !== undefined).map((address) => ({ pool, address }));
  }

  private async readAddress(
    connection: ZooKeeperConnection,
    folder: string,
    name: string,
  ): Promise<string | undefined> {
    const path = `${folder}/${name}`;
    if (!name.startsWith(ENTRY_PREFIX)) {
      this.faults.set(path, `its name does not start with ${ENTRY_PREFIX}`);
      return undefined;
    }
    const address = await this.cached(this.addresses, path, async () => {
      return addressIn((await connection.read(path, this.watcher)).data);
    });
    if (address === undefined && this.addresses.has(path)) this.faults.set(path, "its data is not an address");
    return address;
  }

  /** A refused read sets no watch, so it is not kept: the next round asks again. */
  private async cached<T>(
    cache: Map<string, Promise<T>>,
    path: string,
    load: () => Promise<T>,
  ): Promise<T | undefined> {
    if (!cache.has(path)) cache.set(path, load());
    try {
      return await cache.get(path);
    } catch (error) {
      if (!(error instanceof ZooKeeperRefusal)) throw error;
      cache.delete(path);
      if (error.reason !== "NO_NODE") this.faults.set(path, error.message);
      return undefined;
    }
  }
}
