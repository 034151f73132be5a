/** The API straight on a store. No node is started, so nothing fires and no token is needed. */
import { z } from "zod";
import { Keyring } from "../alerts/keyring.js";
import { AlertObserver } from "../alerts/run-observer.js";
import { parseSecrets } from "../link/secret.js";
import type { ClusterEvent } from "../model/cluster-events.js";
import { CarillonError } from "../model/errors.js";
import { Events } from "../model/events.js";
import { validate } from "../model/validate.js";
import { FinishWatcher } from "../runs/finish-watcher.js";
import { SystemClock } from "../runtime/clock.js";
import { clearInterval, performance, setInterval } from "../runtime/timers.js";
import { readSecretVariable } from "../runtime/variables.js";
import { readDatabaseTime } from "../store/cluster/clock.js";
import { jobNumbers } from "../store/jobs/numbers.js";
import { ChangeNotifier } from "../store/notifications.js";
import { openStore, type Store, storeFields, type StoreOptions } from "../store/open.js";
import { type Api, createApi } from "./api.js";
import { invoke } from "./calls/invoke.js";
import { type Actor, COMMAND_LINE, type Services } from "./calls/operation.js";

export interface StoreClientOptions {
  /** The URL that the schedulers use: `postgres://…`, `mysql://…` or `sqlite:PATH`. */
  store: string;
  /** The schedulers' `cluster`, if they name one. */
  cluster?: string | undefined;
  /** The schedulers' `tablePrefix`, if they name one. */
  tablePrefix?: string | undefined;
  /** The cluster's secret, which only the methods on alert destinations need; `CARILLON_SECRET` if left out. */
  secret?: string | undefined;
}

export interface StoreClient extends Api {
  /** Follows the whole cluster, starting with a `ready` event, until the loop is left, the signal aborts or the client closes. */
  events(options?: { signal?: AbortSignal | undefined }): AsyncGenerator<ClusterEvent, void, undefined>;
  /** Waits for the calls under way, and closes the connections. A process can exit without it. Safe to repeat. */
  close(): Promise<void>;
}

const clientSchema = z.strictObject({
  ...storeFields,
  store: z.string().refine((url) => !url.trim().endsWith("memory:"), "no scheduler can reach this client's memory"),
  secret: z.string().optional(),
});

const CLOSED = "the client has been closed";
const READ_CLOCK_EVERY = 10_000;

/** Opens the store at the first call, and again at the next if that fails. */
export class DirectAccess {
  private opening: Promise<{ store: Store; services: Services }> | undefined;
  private closing: Promise<void> | undefined;
  private readonly closer = new AbortController();
  /** Aborts when closing begins, with the error for whatever would not end by itself. */
  readonly closed: AbortSignal = this.closer.signal;
  private readonly calls = new Set<Promise<unknown>>();
  private readonly clock = new SystemClock();
  /** By the host's clock, as monotonic time may stand still while a process is suspended. */
  private clockReadAt = -Infinity;
  private readingClock: Promise<void> | undefined;
  private readonly secrets: string[];

  constructor(
    private readonly options: StoreOptions,
    secret = readSecretVariable("CARILLON_SECRET"),
  ) {
    this.secrets = secret ? parseSecrets(secret) : [];
  }

  apiFor(actor: Actor): Api {
    return createApi((call) => this.use((services) => invoke(services, { ...call, actor })), {
      isClosed: () => this.closing !== undefined,
    });
  }

  async use<T>(work: (services: Services) => Promise<T>): Promise<T> {
    if (this.closing) throw new CarillonError("unavailable", CLOSED);
    return this.keepAliveFor(this.services().then(work));
  }

  close(): Promise<void> {
    this.closer.abort(new CarillonError("unavailable", CLOSED));
    this.opening?.then(({ services }) => services.finishes.stop(CLOSED)).catch(() => {});
    const closeStore = async (): Promise<void> => (await this.opening)?.store.close();
    return (this.closing ??= this.keepAliveFor(Promise.allSettled(this.calls).then(closeStore)));
  }

  /** The store's connections do not keep the process alive, so work that waits for them must. */
  private keepAliveFor<T>(work: Promise<T>): Promise<T> {
    const timer = setInterval(() => {}, 60_000);
    this.calls.add(work);
    return work.finally(() => {
      this.calls.delete(work);
      clearInterval(timer);
    });
  }

  private async services(): Promise<Services> {
    const { services } = await (this.opening ??= this.open());
    // Calls share one reading, so that they go on in the order in which they were made.
    if (Math.abs(Date.now() - this.clockReadAt) > READ_CLOCK_EVERY)
      await (this.readingClock ??= this.readClock(services).finally(() => (this.readingClock = undefined)));
    return services;
  }

  /** The nodes go by the store's clock, whatever this host's says. */
  private async readClock({ db }: Services): Promise<void> {
    const sent = performance.now();
    this.clock.observe(await readDatabaseTime(db), sent, performance.now());
    this.clockReadAt = Date.now();
  }

  private async open(): Promise<{ store: Store; services: Services }> {
    const store = await openStore({ ...this.options, letsProcessExit: true }).catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    const notifier = new ChangeNotifier(store.db);
    const services: Services = {
      db: store.db,
      now: () => this.clock.now(),
      events: new Events(() => {}),
      recorder: { name: "direct", observers: [new AlertObserver()] },
      finishes: new FinishWatcher(store.db),
      keyring: new Keyring(this.secrets, store),
      reserveJobs: jobNumbers(store.db),
      written: (visible) => notifier.notify(visible),
    };
    return { store, services };
  }
}

export function accessStore(options: StoreClientOptions): DirectAccess {
  const { secret, ...location } = validate(clientSchema, options);
  return new DirectAccess(location, secret);
}

/** For the command line, whose flags hold more than the store's options. */
export async function withStore<T>(flags: Partial<StoreOptions>, work: (api: Api) => Promise<T>): Promise<T> {
  const access = new DirectAccess(validate(z.object(storeFields), flags));
  try {
    return await work(access.apiFor(COMMAND_LINE));
  } finally {
    await access.close();
  }
}
