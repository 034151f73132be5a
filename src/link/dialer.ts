import { messageOf } from "../model/errors.js";
import { parseAddress, urlOf } from "../runtime/address.js";
import { backoff } from "../runtime/backoff.js";
import { Loop } from "../runtime/loop.js";
import { performance } from "../runtime/timers.js";
import type { Channel } from "./channel.js";
import { keepLifeline, dial, type Dialled, type DialOptions } from "./dial.js";
import { Refusal } from "./handshake.js";

export interface DialerOptions extends DialOptions {
  onChannel(channel: Channel, address: string): void;
  /** Called for every failed attempt. `refusal` is the code of a handshake that one end refused. */
  onFailure?(address: string, reason: string, refusal?: string): void;
  /** A node was dialled under a name that is not its own, and listed the nodes. It will be asked again. */
  onDirectory?(addresses: string[], address: string): void;
}

export interface Unreachable {
  address: string;
  reason: string;
}

interface Target {
  /** As it was listed. */
  address: string;
  key: string;
  loop: Loop;
  abandon: AbortController;
  /** The listener that it last led to. */
  instance?: string;
  failure?: string;
  logged: Set<string>;
  /** Failed attempts and short-lived links in a row. */
  failures: number;
  /** The monotonic time before which it is not dialled. */
  notBefore: number;
}

const MAX_BACKOFF = 1000;
/** How often a directory is fetched while a link is open. It can be seldom: the link itself tells of new nodes. */
const DIRECTORY_INTERVAL = 5000;
const UNTIL_WOKEN = 3_600_000;

/** Keeps one link to each of a changing set of addresses. The channels belong to whoever receives them. */
export class Dialer {
  private readonly targets = new Map<string, Target>();
  /** For each listener with an open link, the keys of the address dialled and of the one that it advertises. */
  private readonly openLinks = new Map<string, string[]>();
  private stopped = false;

  constructor(private readonly options: DialerOptions) {}

  /** An open link to an address that is no longer listed is left alone, but not redialled. */
  keep(addresses: Iterable<string>): void {
    const wanted = new Map(this.stopped ? [] : Array.from(addresses, (address) => [keyOf(address), address]));
    for (const [key, target] of this.targets) {
      if (wanted.has(key)) continue;
      this.targets.delete(key);
      target.abandon.abort();
      void target.loop.stop();
    }
    for (const [key, address] of wanted) {
      if (this.targets.has(key)) continue;
      const loop = new Loop({
        duty: `dial ${address}`,
        logger: this.options.logger,
        pass: () => this.dialIfUnlinked(target),
      });
      const abandon = new AbortController();
      const target: Target = { address, key, loop, abandon, logged: new Set(), failures: 0, notBefore: 0 };
      this.targets.set(key, target);
    }
  }

  unreachable(): Unreachable[] {
    return [...this.targets.values()]
      .filter((target) => target.failure !== undefined && !this.isLinked(target))
      .map(({ address, failure }) => ({ address, reason: failure! }));
  }

  /** Ends all dialling, for good. Open links are left alone. */
  stop(): void {
    this.stopped = true;
    this.keep([]);
  }

  private isLinked({ key, instance }: Target): boolean {
    if (instance !== undefined && this.openLinks.has(instance)) return true;
    return [...this.openLinks.values()].some((keys) => keys.includes(key));
  }

  private async dialIfUnlinked(target: Target): Promise<number> {
    if (this.isLinked(target)) return UNTIL_WOKEN;
    const early = target.notBefore - performance.now();
    if (early > 0) return early;
    const { signal } = target.abandon;
    let dialled: Dialled;
    try {
      dialled = await dial(parseAddress(target.address), this.options, signal);
    } catch (error) {
      if (!signal.aborted) this.failed(target, error);
      return 0;
    }
    const { connection, answer } = dialled;
    if (signal.aborted) {
      connection.close("the address is no longer listed");
      return 0;
    }
    const { address } = target;
    if (target.failure !== undefined) this.options.logger.info({ address }, `Reached ${address} again`);
    target.failure = undefined;
    target.logged.clear();
    if (answer.type === "directory") {
      connection.close("the directory has been received");
      this.options.onDirectory?.(answer.addresses, address);
      return this.openLinks.size > 0 ? DIRECTORY_INTERVAL : MAX_BACKOFF;
    }
    target.instance = answer.instance;
    // An executor closes its older link to a node, so two links to one process would replace each other for ever.
    if (this.openLinks.has(answer.instance)) connection.close("there is a link under another address");
    else this.keepLink(target, dialled, answer);
    return 0;
  }

  private keepLink(
    target: Target,
    link: Dialled,
    { instance, advertised }: { instance: string; advertised: string },
  ): void {
    const since = performance.now();
    this.openLinks.set(instance, [target.key, keyOf(advertised)]);
    void link.connection.gone.then(() => {
      this.openLinks.delete(instance);
      if (performance.now() - since > MAX_BACKOFF) target.failures = 0;
      this.delayRedial(target);
      for (const { loop } of this.targets.values()) loop.wake();
    });
    void keepLifeline(parseAddress(target.address), this.options, link);
    this.options.onChannel(link.connection, target.address);
  }

  private failed(target: Target, error: unknown): void {
    const { address, logged } = target;
    const reason = messageOf(error).trim();
    target.failure = reason;
    this.delayRedial(target);
    this.options.onFailure?.(address, reason, error instanceof Refusal ? error.code : undefined);
    // `onFailure` may have stopped this dialler, in which case its caller reports the reason.
    if (logged.has(reason) || target.abandon.signal.aborted) return;
    if (logged.size >= 20) logged.clear();
    logged.add(reason);
    this.options.logger.warn({ address }, `Could not reach ${address}, will retry: ${reason}`);
  }

  private delayRedial(target: Target): void {
    target.notBefore = performance.now() + backoff(++target.failures, 25, MAX_BACKOFF);
  }
}

/** One spelling for each address. A malformed one is kept, so that it is reported like any other failure. */
export function keyOf(address: string): string {
  try {
    return urlOf(parseAddress(address));
  } catch {
    return address;
  }
}
