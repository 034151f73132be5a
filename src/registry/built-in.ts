import type { Channel } from "../link/channel.js";
import type { DialOptions } from "../link/dial.js";
import { Dialer, keyOf, type Unreachable } from "../link/dialer.js";
import { CarillonError } from "../model/errors.js";
import { clearTimeout, setTimeout } from "../runtime/timers.js";
import type { JoiningExecutor, Registration, Registry } from "./registry.js";

export type BuiltInOptions = Omit<DialOptions, "role">;

/** How long a start waits for a first answer, and how long in all. */
const FIRST_ANSWER_WAIT = 2000;
const LONGEST_WAIT = 10_000;

/** Executors learn the nodes' addresses from the nodes, and dial them all. So a node has nobody to dial. */
export function builtInRegistry(options: BuiltInOptions): Registry {
  return {
    join: (executor) => new BuiltInRegistration(executor, options),
    watch: () => ({ stop: async () => {} }),
  };
}

class BuiltInRegistration implements Registration {
  /**
   * Resolves at the first link, or when every known address has failed once. Rejects if by then the only answers were
   * a wrong secret or cluster.
   */
  readonly ready: Promise<void>;
  private readonly dialer: Dialer;
  /** The latest list of nodes from each seed and each open link. */
  private readonly lists = new Map<string | Channel, string[]>();
  /** The latest list of all. It is kept when its source is gone, to find the nodes again when no seed is up. */
  private latest: string[] = [];
  /** Undefined once `ready` has settled. */
  private start: { settle(error?: Error): void; tried: Set<string>; refusal?: Error } | undefined;

  constructor(
    private readonly executor: JoiningExecutor,
    options: BuiltInOptions,
  ) {
    const giveUp = (): void => this.start?.settle(this.start.refusal);
    const silence = setTimeout(giveUp, FIRST_ANSWER_WAIT);
    const limit = setTimeout(giveUp, LONGEST_WAIT);
    this.ready = new Promise((resolve, reject) => {
      const settle = (error?: Error): void => {
        clearTimeout(silence);
        clearTimeout(limit);
        this.start = undefined;
        if (!error) return resolve();
        this.stop();
        reject(error);
      };
      this.start = { settle, tried: new Set() };
    });
    this.dialer = new Dialer({
      ...options,
      role: "executor",
      onOpen: () => clearTimeout(silence),
      onChannel: (channel) => void this.serve(channel),
      onDirectory: (addresses, seed) => {
        this.start?.tried.add(keyOf(seed));
        this.learn(seed, addresses);
      },
      onFailure: (address, reason, refusal) => this.failed(address, reason, refusal),
    });
    this.redial();
  }

  unreachable(): Unreachable[] {
    return this.dialer.unreachable();
  }

  /** Nothing is announced: the nodes hear over the links that the executor is draining. */
  async withdraw(): Promise<void> {}

  stop(): void {
    this.dialer.stop();
    this.start?.settle();
  }

  private async serve(channel: Channel): Promise<void> {
    const closed = this.executor.attach(channel, (addresses) => this.learn(channel, addresses));
    this.start?.settle();
    await closed;
    this.forget(channel);
  }

  private failed(address: string, reason: string, refusal?: string): void {
    this.forget(address);
    const { start } = this;
    if (!start) return;
    start.tried.add(keyOf(address));
    if (refusal === "secret" || refusal === "cluster") {
      start.refusal = new CarillonError("unauthorized", `Could not join the scheduler at ${address}: ${reason}`);
    }
    if (this.known().every((each) => start.tried.has(keyOf(each)))) start.settle(start.refusal);
  }

  private learn(source: string | Channel, addresses: string[]): void {
    // A directory from any other address could keep that address listed for ever.
    if (typeof source !== "string" || this.executor.seeds.includes(source)) this.lists.set(source, addresses);
    if (addresses.length > 0) this.latest = addresses;
    this.redial();
  }

  private forget(source: string | Channel): void {
    if (this.lists.delete(source)) this.redial();
  }

  private known(): string[] {
    return [...this.executor.seeds, ...this.latest, ...[...this.lists.values()].flat()];
  }

  private redial(): void {
    this.dialer.keep(this.known());
  }
}
