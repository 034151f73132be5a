import { refuseToStartInChild } from "../executor/isolate/module.js";
import { Keyring } from "../alerts/keyring.js";
import { reencryptDestinations } from "../alerts/stored-destinations.js";
import type { AppContext } from "../executor/run.js";
import { MountPoint, withMountPoint } from "../http/mount-point.js";
import { CarillonError } from "../model/errors.js";
import type { EventName, SchedulerEvents } from "../model/events.js";
import { type Api, createApi } from "../operations/api.js";
import { invoke } from "../operations/calls/invoke.js";
import { APPLICATION } from "../operations/calls/operation.js";
import { seedAdminToken } from "../operations/security/tokens.js";
import { type Clock, SystemClock } from "../runtime/clock.js";
import { createLogger } from "../runtime/logger.js";
import { LOOKAHEAD } from "../scheduler/firing/loading/loader.js";
import { readStoreId } from "../store/cluster/identity.js";
import { openStore } from "../store/open.js";
import { SchedulerNode } from "./node.js";
import { checkOptions, type SchedulerOptions } from "./options.js";

export interface Scheduler extends Api {
  /** This node's id, as `nodes.list` gives it. */
  readonly id: string;
  /** Where it listens, if it does. */
  readonly url: string | undefined;
  /** Listens to what this node does. Returns a function that stops listening. */
  on<Name extends EventName>(name: Name, listener: (event: SchedulerEvents[Name]) => unknown): () => void;
  /** Stops firing, and gives this node's shards to any active node. Running tasks go on. */
  standby(): Promise<void>;
  activate(): Promise<void>;
  /** Lets tasks in this process finish, hands the shards over and closes the store. Safe to repeat. */
  stop(): Promise<void>;
}

/** What the command line and the test kit need beyond the public options. */
export interface Extras {
  clock?: Clock;
  lookahead?: number;
  /** Runs before anything fires, as for `--jobs`. If it throws, the node does not start. */
  prepare?(api: Api, node: SchedulerNode): Promise<void>;
}

export async function launch(
  options: unknown,
  extras: Extras = {},
): Promise<{ scheduler: Scheduler; node: SchedulerNode }> {
  const settings = checkOptions(options);
  const { logger = createLogger({ level: "warn" }) } = settings;
  const releases: (() => Promise<void>)[] = [];
  const release = async (): Promise<void> => {
    while (releases.length > 0) await releases.pop()!();
  };
  try {
    // The port first: if it is taken, the store has not been touched.
    const http =
      settings.listen === undefined
        ? undefined
        : await (await import("../http/server.js")).startHttp({ ...settings, address: settings.listen });
    const listener = http?.listener;
    if (listener) releases.push(() => listener.close());
    const store = await openStore(settings);
    let open = true;
    releases.push(() => ((open = false), store.close()));

    const { clock = new SystemClock(), lookahead = LOOKAHEAD } = extras;
    const { db } = store;
    const keyring = new Keyring(settings.secrets, store);
    await reencryptDestinations(db, keyring, logger);
    const node = new SchedulerNode({
      settings,
      db,
      durable: store.label !== "memory:",
      storeId: await readStoreId(db),
      keyring,
      listener,
      logger,
      clock,
      lookahead,
    });
    const { services } = node;
    const service = http?.serve({ services, logger, whyUnready: () => node.whyUnready, gauges: () => node.gauges });
    if (service) {
      node.observers.push(service.metrics);
      releases.push(() => service.stop());
    }
    const mountPoint = new MountPoint((work) => work(services), logger);
    releases.push(() => mountPoint.stop());
    releases.push(() => node.stop());
    const api = createApi(
      async (call) => {
        if (!open) throw new CarillonError("unavailable", "the scheduler has stopped");
        return invoke(node.services, { ...call, actor: APPLICATION });
      },
      { isClosed: () => !open },
    );

    await node.start(async () => {
      if (settings.adminToken !== undefined) await seedAdminToken(node.services, settings.adminToken);
      await extras.prepare?.(api, node);
    });
    service?.open();
    logger.info(
      { node: node.id, store: store.label, url: listener?.url },
      `Scheduler started on ${store.label}${listener ? `, listening on ${listener.url}` : ""}`,
    );

    let stopping: Promise<void> | undefined;
    const scheduler: Scheduler = {
      ...api,
      ...withMountPoint(mountPoint),
      id: node.id,
      url: listener?.url,
      on: (name, listen) => node.services.events.on(name, listen),
      standby: () => api.nodes.standby(node.id).then(() => node.published()),
      activate: () => api.nodes.activate(node.id).then(() => node.published()),
      stop: () => (stopping ??= release()),
    };
    return { scheduler, node };
  } catch (error) {
    await release();
    throw error;
  }
}

/** Starts a scheduler in this process. Several on one store form a cluster. */
export async function startScheduler<Context = AppContext>(
  options: SchedulerOptions<Context> = {},
): Promise<Scheduler> {
  refuseToStartInChild();
  return (await launch(options)).scheduler;
}
