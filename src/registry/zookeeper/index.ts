/** The ZooKeeper registry: executors register the address they listen on, and schedulers watch for them. */
import { setTimeout as sleep } from "node:timers/promises";
import { performance } from "../../runtime/timers.js";
import type { ExecutorEntry, Registry } from "../registry.js";
import type { Logger } from "../../runtime/logger.js";
import { Directory } from "./directory.js";
import { OwnEntry } from "./entry.js";
import { encodeNodeName, registryRoot } from "./paths.js";
import { ZooKeeperSession } from "./session.js";
import { parseEnsemble } from "./url.js";

export interface ZooKeeperOptions {
  /** zookeeper://[user:password@]host:port[,host:port][/chroot] */
  url: string;
  cluster: string;
  /** user:password. It replaces the credentials in the URL. */
  auth?: string | undefined;
  logger: Logger;
  /** In milliseconds. The server keeps it within its own bounds. */
  sessionTimeout?: number;
}

export interface SessionHandle {
  /** Resolves at the first success, however long that takes. Rejects only if `stop` comes first; it may be ignored. */
  ready: Promise<void>;
  /** Leaves ZooKeeper, or gives up on that after three seconds. Safe to repeat. */
  stop(): Promise<void>;
}

const SESSION_TIMEOUT = 10_000;
/** After this an executor's start goes on without ZooKeeper, and it registers when it can. */
const START_WAIT = 5000;

export function zooKeeperRegistry(options: ZooKeeperOptions): Registry {
  return {
    join({ pool, address }) {
      const session = registerExecutor({ ...options, pool, address: address! });
      return {
        ready: Promise.race([session.ready, sleep(START_WAIT, undefined, { ref: false })]),
        unreachable: () => [],
        withdraw: () => session.stop(),
        stop: () => session.stop(),
      };
    },
    watch: (onChange) => watchExecutors({ ...options, onChange }),
  };
}

/** Keeps one entry for this executor in its pool until stopped. */
export function registerExecutor(options: ZooKeeperOptions & ExecutorEntry): SessionHandle {
  const { cluster, pool, address, logger, sessionTimeout = SESSION_TIMEOUT } = options;
  const ensemble = parseEnsemble(options.url, options.auth);
  const entry = new OwnEntry(`${registryRoot(ensemble.chroot, cluster)}/${encodeNodeName(pool)}`, address, logger);
  const session: ZooKeeperSession = new ZooKeeperSession({
    ensemble,
    sessionTimeout,
    logger,
    duty: "register in ZooKeeper",
    reconcile: (connection) => entry.reconcile(connection, session.wake),
  });
  return { ready: session.ready, stop: () => session.stop() };
}

/**
 * Reports the executors of all pools, sorted and without repeats: once at first, then at each change. While ZooKeeper
 * is away nothing is reported, so the last list stands.
 */
export function watchExecutors(
  options: ZooKeeperOptions & { onChange(entries: ExecutorEntry[]): void },
): SessionHandle {
  const { cluster, logger, sessionTimeout = SESSION_TIMEOUT } = options;
  const ensemble = parseEnsemble(options.url, options.auth);
  const directory = new Directory(registryRoot(ensemble.chroot, cluster), logger, () => session.wake());
  let reported: Map<string, ExecutorEntry> | undefined;
  // Whatever ended our session may have ended the executors' too. They get a session's time to register again.
  let grace = { sessionNumber: 0, until: 0, absent: new Map<string, ExecutorEntry>() };
  const session: ZooKeeperSession = new ZooKeeperSession({
    ensemble,
    sessionTimeout,
    logger,
    duty: "watch ZooKeeper for executors",
    async reconcile(connection, sessionNumber) {
      const found = await directory.read(connection);
      const entries = new Map(found.map((entry) => [JSON.stringify(entry), entry]));
      if (sessionNumber !== grace.sessionNumber) {
        grace = { sessionNumber, until: performance.now() + connection.sessionTimeout, absent: new Map(reported) };
      }
      for (const [key, entry] of grace.absent) {
        if (entries.has(key) || performance.now() > grace.until) grace.absent.delete(key);
        else entries.set(key, entry);
      }
      const keys = [...entries.keys()];
      if (session.stopping || (reported?.size === entries.size && keys.every((key) => reported?.has(key)))) return;
      options.onChange(keys.sort().map((key) => entries.get(key)!));
      reported = entries;
    },
  });
  return { ready: session.ready, stop: () => session.stop() };
}
