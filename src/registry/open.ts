import { builtInRegistry, type BuiltInOptions } from "./built-in.js";
import type { Registry } from "./registry.js";

export interface RegistryOptions extends BuiltInOptions {
  /** A `zookeeper://` URL, or undefined for the built-in registry. */
  registry?: string | undefined;
  registryAuth?: string | undefined;
}

/** ZooKeeper's client library is loaded only by those who use it. */
export async function openRegistry({
  registry: url,
  registryAuth: auth,
  ...options
}: RegistryOptions): Promise<Registry> {
  if (url === undefined) return builtInRegistry(options);
  const { zooKeeperRegistry } = await import("./zookeeper/index.js");
  return zooKeeperRegistry({ url, auth, cluster: options.cluster, logger: options.logger });
}
