import { messageOf } from "../model/errors.js";
import type { ChannelHandlers } from "./channel.js";

/** The receiving half of a channel: it delivers messages in order and asynchronously, and reports the closing last. */
export class Receiver {
  private texts: string[] = [];
  private handlers: ChannelHandlers | undefined;
  private reason: string | undefined;
  private scheduled = false;
  private discarded = false;

  /** `fail` closes the channel. */
  constructor(private readonly fail: (reason: string) => void) {}

  get ended(): boolean {
    return this.reason !== undefined;
  }

  listen(handlers: ChannelHandlers): void {
    this.handlers = handlers;
    this.schedule();
  }

  push(text: string): void {
    if (this.ended) return;
    this.texts.push(text);
    this.schedule();
  }

  /** The other end closed: what it sent is still delivered. */
  end(reason: string): void {
    this.reason ??= reason;
    this.schedule();
  }

  /** This end closed, and wants to hear no more. */
  discard(reason: string): void {
    this.discarded = true;
    this.end(reason);
  }

  private schedule(): void {
    if (this.scheduled || !this.handlers) return;
    this.scheduled = true;
    void Promise.resolve().then(() => this.deliver(this.handlers!));
  }

  private deliver(handlers: ChannelHandlers): void {
    try {
      // The iterator also covers what a handler pushes during this loop.
      for (const text of this.texts) if (!this.discarded) handlers.message(text);
    } catch (error) {
      this.fail(messageOf(error));
    }
    this.texts = [];
    // Once ended it stays "scheduled", so that `closed` is called only once.
    if (this.reason === undefined) this.scheduled = false;
    else handlers.closed(this.reason);
  }
}
