/**
 * An admin towards XXL-JOB's executors, and executors towards the nodes.
 *
 * Of several gateways the oldest is active, and it alone calls instances. An instance may call any of them, so each shares
 * what it is told with the others.
 */
import { GATEWAY_GRACE } from "../../link/gateways.js";
import type { Logger } from "../../runtime/logger.js";
import { clearInterval, performance, setInterval } from "../../runtime/timers.js";
import { Callbacks } from "./callbacks.js";
import type { ClientOptions } from "./client.js";
import { Executors } from "./executors.js";
import { NodeLinks } from "./node-links.js";
import type { Callback, Registration } from "./protocol.js";
import { Registrations } from "./registrations.js";

/** A node that has just started has yet to be found by the active gateway, which redials within a second. */
const TIME_TO_REDIAL = 2000;
const DECIDE_EVERY = 250;

export interface GatewayOptions extends ClientOptions {
  name: string;
  /** For each instance. */
  concurrency: number;
  logger: Logger;
}

type News = { registered: Registration } | { unregistered: Registration } | { callback: Callback };
type Shared = News | { settled: number[] };

export class Gateway {
  readonly links: NodeLinks;
  private readonly registrations = new Registrations();
  private readonly callbacks: Callbacks;
  private readonly ticker = setInterval(() => this.decide(), DECIDE_EVERY).unref();
  /** Undefined unless this gateway is the active one. */
  private executors: Executors | undefined;
  private handover: Promise<void> | undefined;
  private isStandingBy = false;
  private isStopping = false;

  constructor(private readonly options: GatewayOptions) {
    this.links = new NodeLinks({
      name: options.name,
      onRoster: () => this.decide(),
      onShare: (body) => this.apply(body as Shared),
      onStalled: () => {
        this.executors?.close();
        this.executors = undefined;
      },
    });
    this.callbacks = new Callbacks({
      // By then the nodes have either sent the runs of an earlier gateway again, or given them up.
      knowsAllRuns: () =>
        this.executors !== undefined &&
        Math.min(this.links.steadyFor, performance.now() - this.executors.since) > GATEWAY_GRACE,
      onSettled: (settled) => this.links.share({ settled }),
    });
  }

  get whyUnready(): string | undefined {
    return this.isStopping ? "stopping" : this.links.isOldest === undefined ? "no link to a scheduler" : undefined;
  }

  /** Takes what an instance has said to this gateway. */
  hear(news: News): void {
    this.links.share(news);
    this.apply(news);
  }

  /** Resolves to whether their results are stored. */
  callBack(callbacks: Callback[]): Promise<boolean> {
    for (const callback of callbacks) this.hear({ callback });
    return this.callbacks.whenSettled(callbacks.map(({ logId }) => logId));
  }

  /** Runs go on at their instances, and the next gateway inherits them. */
  async stop(): Promise<void> {
    this.isStopping = true;
    clearInterval(this.ticker);
    this.stepDown();
    await this.handover;
    this.links.close();
  }

  private apply(shared: Shared): void {
    if ("callback" in shared) {
      this.callbacks.receive(shared.callback);
    } else if ("settled" in shared) {
      this.callbacks.settle(shared.settled);
    } else if ("registered" in shared) {
      this.registrations.add(shared.registered);
    } else if ("unregistered" in shared) {
      this.registrations.remove(shared.unregistered);
      this.executors?.drainUnwanted();
    }
  }

  /** Without a link to any node, the gateway stays as it is. */
  private decide(): void {
    const { links, registrations, callbacks, options } = this;
    if (this.isStopping || this.handover || links.hasStalled) return;
    if (links.isOldest === false) {
      if (!this.isStandingBy) options.logger.info({}, "This gateway is standing by");
      this.isStandingBy = true;
      this.stepDown();
    } else if (links.isOldest && !this.executors && !(this.isStandingBy && links.steadyFor < TIME_TO_REDIAL)) {
      options.logger.info({}, "This gateway is the active one");
      this.isStandingBy = false;
      this.executors = new Executors({ ...options, links, registrations, callbacks });
    }
  }

  private stepDown(): void {
    this.handover ??= this.executors?.handOver().then(() => (this.handover = undefined));
    this.executors = undefined;
  }
}
