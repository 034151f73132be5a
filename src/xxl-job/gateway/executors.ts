/**
 * The executors that the active gateway shows to the nodes.
 *
 * Each instance that answers has one that takes work. An executor's id lasts only as long as this gateway's memory of what it
 * has sent. So the runs of any other id on the roster are inherited: the nodes send them again, and they are watched, never sent.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { Executor } from "../../executor/executor.js";
import type { RosterExecutor } from "../../link/gateways.js";
import { ANY_TASK } from "../../model/placement.js";
import { newExecutorId, toHostName } from "../../model/ids.js";
import { parseAddress } from "../../runtime/address.js";
import { SystemClock } from "../../runtime/clock.js";
import type { Logger } from "../../runtime/logger.js";
import { clearInterval, performance, setInterval } from "../../runtime/timers.js";
import type { Callbacks } from "./callbacks.js";
import type { ClientOptions } from "./client.js";
import { Instance } from "./instance.js";
import type { NodeLinks } from "./node-links.js";
import { logIdOf, type Registration } from "./protocol.js";
import { keyOf, type Registrations } from "./registrations.js";
import { RemoteRun, type RemoteRunOptions } from "./remote-run.js";

/** Instances that answer within one tick join together, so that a waiting broadcast finds them all. */
const TICK = 250;
/** For the nodes to hear that no more work is taken, and for what they had already sent to be returned. */
const SHORTEST_HANDOVER = 250;
const LONGEST_HANDOVER = 3000;

export interface ExecutorsOptions extends ClientOptions {
  name: string;
  concurrency: number;
  links: NodeLinks;
  registrations: Registrations;
  callbacks: Callbacks;
  logger: Logger;
}

interface Member {
  executor: Executor;
  instance: Instance;
  state: "open" | "draining" | "inherited";
}

export class Executors {
  /** In monotonic time. */
  readonly since = performance.now();
  private readonly instances = new Map<string, Instance>();
  private readonly members = new Map<string, Member>();
  private readonly clock = new SystemClock();
  private readonly ticker = setInterval(() => this.tick(), TICK).unref();

  constructor(private readonly options: ExecutorsOptions) {
    const { links, registrations } = options;
    // Otherwise they would get no work until they next register, up to 30 seconds from now.
    for (const listed of links.executors) {
      if (listed.startedAt === undefined || registrations.isLeaving(listed)) continue;
      registrations.add(listed);
      this.instanceOf(listed).startedAt = listed.startedAt;
    }
    this.inherit();
  }

  /** Ends new work for instances that are down or have unregistered. Their runs go on. */
  drainUnwanted(): void {
    for (const member of this.members.values()) {
      if (member.state !== "open" || this.isWanted(member.instance)) continue;
      member.state = "draining";
      this.tell(member.instance, "has left");
      void member.executor.drain(Infinity).then(() => this.members.delete(member.executor.id));
    }
  }

  /** Leaves the runs to the next gateway, once the results that are here have been stored. */
  async handOver(): Promise<void> {
    clearInterval(this.ticker);
    const executors = [...this.members.values()].map(({ executor }) => executor);
    for (const executor of executors) executor.refuseWork();
    for (let waited = 0; waited < LONGEST_HANDOVER; waited += SHORTEST_HANDOVER) {
      await sleep(SHORTEST_HANDOVER);
      if (executors.every((executor) => executor.load().unacknowledged === 0)) break;
    }
    this.close();
  }

  close(): void {
    clearInterval(this.ticker);
    for (const { executor } of this.members.values()) executor.close();
    for (const instance of this.instances.values()) instance.stop();
    this.members.clear();
    this.options.callbacks.forgetRuns();
  }

  private isWanted(instance: Instance): boolean {
    return instance.isUp && this.options.registrations.has(instance);
  }

  private instanceOf(registration: Registration): Instance {
    const key = keyOf(registration);
    if (!this.instances.has(key)) {
      this.instances.set(key, new Instance(registration, { ...this.options, onDown: () => this.drainUnwanted() }));
    }
    return this.instances.get(key)!;
  }

  private tick(): void {
    const { links, registrations } = this.options;
    if (links.hasStalled) return;
    this.inherit();
    this.drainUnwanted();
    for (const registration of registrations.all()) this.instanceOf(registration);
    const members = [...this.members.values()];
    const inUse = new Set(members.map(({ instance }) => instance));
    const open = new Set(members.flatMap(({ instance, state }) => (state === "open" ? instance : [])));
    for (const [key, instance] of this.instances) {
      if (this.isWanted(instance) && !open.has(instance)) {
        this.add(instance);
        this.tell(instance, "has joined");
      } else if (!inUse.has(instance) && !registrations.has(instance)) {
        instance.stop();
        this.instances.delete(key);
      }
    }
    for (const { executor } of this.members.values()) links.connect(executor);
  }

  /** An inherited executor never says goodbye, which would promise that the runs it has not heard of never started. */
  private inherit(): void {
    const awaited = new Map(this.options.links.executors.filter((each) => each.hasRuns).map((each) => [each.id, each]));
    for (const [id, listed] of awaited) if (!this.members.has(id)) this.add(this.instanceOf(listed), listed);
    for (const [id, { executor, state }] of this.members) {
      if (state !== "inherited" || awaited.has(id)) continue;
      const { running, unacknowledged } = executor.load();
      if (running + unacknowledged > 0) continue;
      executor.close();
      this.members.delete(id);
    }
  }

  private add(instance: Instance, inherited?: RosterExecutor): void {
    const { name, concurrency, links, callbacks, registrations, logger } = this.options;
    const { pool, address } = instance;
    const hostAndPath = parseAddress(address).name;
    const forRuns: RemoteRunOptions = {
      instance,
      isInherited: inherited !== undefined,
      callbacks,
      registrations,
      logger,
      maySend: () => !links.hasStalled,
      reportLate: (result) => [...this.members.values()].at(-1)?.executor.reportLate(result),
    };
    const executor = new Executor({
      pool,
      address,
      labels: [name],
      concurrency,
      clock: this.clock,
      logger: quieter(logger),
      tasks: [],
      declares: false,
      behindGateway: {
        run: (attempt, onEnd) => new RemoteRun(attempt, onEnd, forRuns),
        isInherited: forRuns.isInherited,
        introduction: {
          id: inherited?.id ?? newExecutorId(toHostName(hostAndPath), { isBehindGateway: true }),
          label: hostAndPath,
          tasks: inherited ? [] : [ANY_TASK],
          startedAt: inherited?.startedAt ?? (instance.startedAt ??= Date.now()),
        },
        onAcknowledged: (pairs) =>
          callbacks.stored(pairs.flatMap((shard, i) => (i % 2 === 0 ? logIdOf(shard, pairs[i + 1]!) : []))),
      },
    });
    this.members.set(executor.id, { executor, instance, state: inherited ? "inherited" : "open" });
    links.connect(executor);
  }

  private tell({ pool, address }: Instance, what: string): void {
    this.options.logger.info({ pool, address }, `The instance ${address} ${what} the pool ${pool}`);
  }
}

/** Every executor tells of every link, which for a gateway's many is only detail. */
function quieter(logger: Logger): Logger {
  const debug = logger.debug.bind(logger);
  return { debug, info: debug, warn: logger.warn.bind(logger), error: logger.error.bind(logger) };
}
