import type { Channel } from "../link/channel.js";
import type { DialOptions } from "../link/dial.js";
import { Dialer, keyOf, type Unreachable } from "../link/dialer.js";
import { CarillonError } from "../model/errors.js";

export interface BuiltInOptions extends Omit<DialOptions, "role"> {
  /** Dialled for as long as the executor lives, so that it finds the nodes even if all their addresses change. */
  seeds: string[];
  /** Takes a link, and passes on each list of nodes that arrives over it. Resolves when the link has closed. */
  attach(channel: Channel, onNodes: (addresses: string[]) => void): Promise<void>;
}

/** How long a start waits for a first answer, and how long in all. */
const UNANSWERED_PATIENCE = 2000;
const ANSWERED_PATIENCE = 10_000;

/** The executor's side of the built-in registry: it learns the nodes' addresses from the nodes, and dials them all. */
export class BuiltInRegistry {
  /**
   * Resolves at the first link, or when every known address has failed once. Rejects if by then the only answers were
   * a wrong secret or cluster.
   */
  readonly ready: Promise<void>;
  private readonly dialer: Dialer;
  /** The latest list of nodes from each seed and each standing link. */
  private readonly lists = new Map<string | Channel, string[]>();
  /** The latest list of all. It outlives its source: it is the way back when the links are lost and no seed is up. */
  private latest: string[] = [];
  /** Undefined once `ready` has settled. */
  private start: { settle(error?: Error): void; tried: Set<string>; refusal?: Error } | undefined;

  constructor(private readonly options: BuiltInOptions) {
    const giveUp = (): void => this.start?.settle(this.start.refusal);
    const silence = setTimeout(giveUp, UNANSWERED_PATIENCE);
    const limit = setTimeout(giveUp, ANSWERED_PATIENCE);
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

  stop(): void {
    this.dialer.stop();
    this.start?.settle();
  }

  private async serve(channel: Channel): Promise<void> {
    const closed = this.options.attach(channel, (addresses) => this.learn(channel, addresses));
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
    if (typeof source !== "string" || this.options.seeds.includes(source)) this.lists.set(source, addresses);
    if (addresses.length > 0) this.latest = addresses;
    this.redial();
  }

  private forget(source: string | Channel): void {
    if (this.lists.delete(source)) this.redial();
  }

  private known(): string[] {
    return [...this.options.seeds, ...this.latest, ...[...this.lists.values()].flat()];
  }

  private redial(): void {
    this.dialer.keep(this.known());
  }
}
