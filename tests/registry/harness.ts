import { once } from "node:events";
import { promisify } from "node:util";
import zookeeper from "node-zookeeper-client";
import { onTestFinished } from "vitest";
import { registerExecutor, type ZooKeeperOptions, watchExecutors } from "../../src/registry/zookeeper/index.js";
import type { ExecutorEntry } from "../../src/registry/registry.js";
import { startProxy } from "../support/proxy.js";

/** No test lasts this long, so with it neither an expiry nor a heartbeat can stand in for a watch. */
const LONG_SESSION = 600_000;
export const SHORT_SESSION = { sessionTimeout: 1500 };
export const SERVER_SETTINGS = { maxSessionTimeout: LONG_SESSION };

function common(url: string) {
  const warnings: string[] = [];
  const note = (_: object, message: string) => void warnings.push(message);
  const logger = { debug() {}, info() {}, warn: note, error: note };
  return { warnings, options: { url, cluster: "default", sessionTimeout: LONG_SESSION, logger } };
}

export function register(url: string, address: string, more: Partial<ZooKeeperOptions & ExecutorEntry> = {}) {
  const { warnings, options } = common(url);
  const registration = registerExecutor({ ...options, pool: "billing", address, ...more });
  onTestFinished(() => registration.stop());
  return { ...registration, warned: () => warnings.join("\n") };
}

export function watch(url: string, more: Partial<ZooKeeperOptions> = {}) {
  const { warnings, options } = common(url);
  const lists: string[][] = [];
  const registration = watchExecutors({
    ...options,
    ...more,
    onChange: (entries) => lists.push(entries.map(({ pool, address }) => `${pool} ${address}`)),
  });
  onTestFinished(() => registration.stop());
  return { ...registration, lists, latest: () => lists.at(-1), warnings, warned: () => warnings.join("\n") };
}

export async function proxyTo(port: number) {
  const proxy = await startProxy(port);
  onTestFinished(() => proxy.stop());
  return proxy;
}

/** The client library by itself, to look at the tree and to meddle with it. */
export async function operator(port: number, auth?: string) {
  const client = zookeeper.createClient(`127.0.0.1:${port}`);
  if (auth) client.addAuthInfo("digest", Buffer.from(auth));
  client.connect();
  await once(client, "connected");
  onTestFinished(async () => {
    client.close();
    await once(client, "disconnected");
  });
  const call = (method: string, ...args: unknown[]) => promisify((client as any)[method]).call(client, ...args);
  /** The data of each child, by name. */
  const entries = async (folder: string): Promise<Record<string, string>> => {
    const names: string[] = await call("getChildren", folder);
    const pairs = names.map(async (name) => [name, String(await call("getData", `${folder}/${name}`))]);
    return Object.fromEntries(await Promise.all(pairs));
  };
  return {
    call,
    entries,
    transaction: () => client.transaction(),
    addresses: async (folder: string) => Object.values(await entries(folder)).sort(),
  };
}
