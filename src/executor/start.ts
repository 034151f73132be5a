import { acceptLinks } from "../link/accept.js";
import type { Channel } from "../link/channel.js";
import type { Party } from "../link/handshake.js";
import { openRegistry } from "../registry/open.js";
import type { Registration } from "../registry/registry.js";
import { SystemClock } from "../runtime/clock.js";
import { listen } from "../runtime/listener.js";
import { createLogger } from "../runtime/logger.js";
import { toMilliseconds } from "../time/duration.js";
import { Executor, type LinkEvents } from "./executor.js";
import { serveHealth } from "./health.js";
import { refuseToStartInChild } from "./isolate/module.js";
import type { AppContext } from "./run.js";
import { checkOptions, type StartExecutorOptions } from "./start-options.js";
import type { LinkMessengerSettings } from "./watchdog/link-messenger.js";
import { Watchdog } from "./watchdog/watchdog.js";

export interface RunningExecutor {
  /** Its host, and a part that is random at each start. */
  readonly id: string;
  /** What it registers, if it listens. */
  readonly address?: string;
  /** Where the probes and metrics are served, if they are. */
  readonly healthUrl?: string;
  /** Refuses new work, lets running tasks finish within the drain timeout, and delivers their results. */
  stop(): Promise<void>;
}

/** Starts an executor. It does not wait for a scheduler that is down, but fails if one refuses its secret or cluster. */
export async function startExecutor<Context = AppContext>(
  options: StartExecutorOptions<Context>,
): Promise<RunningExecutor> {
  refuseToStartInChild();
  return launchExecutor(options);
}

/** `stopWaiting` cuts short the wait for a scheduler or ZooKeeper, for a caller that already wants to stop. */
export async function launchExecutor(options: unknown, stopWaiting?: AbortSignal): Promise<RunningExecutor> {
  const interrupted = new Promise((resolve) => stopWaiting?.addEventListener("abort", resolve));
  const settings = checkOptions(options);
  const { name: pool, cluster, secrets, logger = createLogger({ level: "warn" }) } = settings;
  const party: Party = { role: "executor", cluster, secrets, logger };
  const releases: (() => unknown)[] = [];
  const release = async (): Promise<void> => {
    while (releases.length > 0) await releases.pop()!();
  };
  let stopping: Promise<void> | undefined;
  try {
    const listener =
      settings.listen === undefined ? undefined : await listen({ ...settings, address: settings.listen });
    if (listener) releases.push(() => listener.close());
    // Registries hold a bare `host:port`, unless it takes TLS to reach it.
    const address = listener?.advertised.replace(/^http:\/\//, "");
    const executor = new Executor({ ...settings, pool, logger, address, clock: new SystemClock() });
    releases.push(() => executor.close());
    const { registry, registryAuth, ca, seeds } = settings;
    const watchdog = new Watchdog<LinkMessengerSettings>({
      executor,
      messenger: "executor/watchdog/link-messenger.js",
      settings: { cluster, secrets, ca, pool, seeds, nodes: [] },
      logger,
    });
    releases.push(() => watchdog.stop());
    const attach = (channel: Channel, events: LinkEvents = {}): void => {
      const nodes = (addresses: string[]): void => {
        watchdog.change({ nodes: addresses });
        events.nodes?.(addresses);
      };
      executor.attach(channel, { ...events, nodes });
    };
    if (listener) {
      listener.server.on("request", (_request, response) => response.writeHead(426).end("A Carillon executor\n"));
      acceptLinks(listener, { ...party, onChannel: attach });
    }

    let registration: Registration | undefined;
    let healthUrl: string | undefined;
    if (settings.healthListen !== undefined) {
      const health = await serveHealth({
        address: settings.healthListen,
        pool,
        executor,
        whyUnready: () => (stopping ? "draining" : executor.nodes === 0 ? "no link to a scheduler" : undefined),
        unreachable: () => registration?.unreachable().length ?? 0,
      });
      releases.push(() => health.close());
      healthUrl = health.url;
    }

    registration = (await openRegistry({ ...party, ca, registry, registryAuth })).join({
      pool,
      address,
      seeds,
      attach: (channel, nodes) => new Promise((closed) => attach(channel, { nodes, closed })),
    });
    releases.push(() => registration?.stop());
    await Promise.race([registration.ready, interrupted]);

    const stop = async (): Promise<void> => {
      try {
        await Promise.all([executor.drain(toMilliseconds(settings.drainTimeout)), registration?.withdraw()]);
      } finally {
        await release();
      }
    };
    return { id: executor.id, address, healthUrl, stop: () => (stopping ??= stop()) };
  } catch (error) {
    await release();
    throw error;
  }
}
