import { messageOf } from "../model/errors.js";
import { backoff } from "./backoff.js";
import type { Logger } from "./logger.js";
import { clearTimeout, setImmediate, setTimeout } from "./timers.js";

export interface LoopOptions {
  /** Completes "Could not …", as in "renew the lease". */
  duty: string;
  logger: Logger;
  /** One round of work. Resolves to the milliseconds to rest before the next. */
  pass(): Promise<number>;
  maxBackoff?: number;
}

/**
 * Repeats a pass until stopped. Passes never overlap, a wake-up during a pass cancels the next rest, and a failed
 * pass is retried for ever with backoff. A cause is logged when it first appears, not at every retry.
 */
export class Loop {
  private stopped = false;
  private woken = false;
  private failures = 0;
  private lastFailure = "";
  private endRest: (() => void) | undefined;
  private readonly finished: Promise<void>;

  constructor(private readonly options: LoopOptions) {
    // Deferred, so that an owner may create its loop in a field initialiser.
    this.finished = Promise.resolve().then(() => this.run());
  }

  /** Asks for a pass as soon as possible. It does not shorten a backoff. */
  wake(): void {
    this.woken = true;
    if (this.failures === 0) this.endRest?.();
  }

  /** Resolves when the pass under way has ended. Safe to repeat. */
  stop(): Promise<void> {
    this.stopped = true;
    this.endRest?.();
    return this.finished;
  }

  private async run(): Promise<void> {
    while (!this.stopped) {
      this.woken = false;
      const rest = await this.attempt();
      if (!this.stopped) await this.rest(this.woken && this.failures === 0 ? 0 : rest);
    }
  }

  private async attempt(): Promise<number> {
    const { duty, logger, maxBackoff = 5000 } = this.options;
    try {
      const rest = await this.options.pass();
      if (this.failures > 0) logger.info({}, `Able to ${duty} again`);
      this.failures = 0;
      this.lastFailure = "";
      return rest;
    } catch (error) {
      const cause = messageOf(error);
      if (cause !== this.lastFailure && !this.stopped) logger.warn({}, `Could not ${duty}, will retry: ${cause}`);
      this.lastFailure = cause;
      return backoff(++this.failures, 50, maxBackoff);
    }
  }

  /** Always yields to the event loop, so that a busy loop cannot starve sockets and timers. */
  private async rest(milliseconds: number): Promise<void> {
    if (milliseconds <= 0) return new Promise((resolve) => setImmediate(resolve));
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.endRest = resolve;
      timer = setTimeout(resolve, milliseconds);
    });
    this.endRest = undefined;
    clearTimeout(timer);
  }
}
