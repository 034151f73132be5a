/** Reads the store for all of a node's streams at once, and only while there is one. */
import type { ClusterEvent } from "../../model/cluster-events.js";
import { CarillonError } from "../../model/errors.js";
import { holderOf, mayTouch } from "../../operations/calls/access.js";
import type { Actor, Services } from "../../operations/calls/operation.js";
import { mayRead } from "../../operations/security/audit.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { AuditSource, executorSource, nodeSource, READ_EVERY, type Source } from "./sources.js";
import { RunSource } from "./run-source.js";

export interface Subscriber {
  actor: Actor;
  /** Called after every read, even with nothing. */
  send(events: ClusterEvent[]): void;
  end(reason: CarillonError): void;
}

export const STREAMS_PER_TOKEN = 100;

function maySee(actor: Actor, event: ClusterEvent): boolean {
  if (event.type === "change") return mayRead(actor, event.change);
  return event.type !== "run:finished" || mayTouch(actor, event.run.group);
}

const stopping = (): CarillonError => new CarillonError("unavailable", "the scheduler is stopping");

export class Feed {
  /** With whether each has been told `ready`. */
  private readonly subscribers = new Map<Subscriber, boolean>();
  private loop: Loop | undefined;
  private stopped = false;
  private ending: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly services: Services,
    private readonly logger: Logger,
  ) {}

  subscribe(subscriber: Subscriber): void {
    if (this.stopped) throw stopping();
    const { actor } = subscriber;
    const isOwn = (other: Subscriber): boolean =>
      other.actor.token?.id === actor.token?.id && other.actor.name === actor.name;
    if ([...this.subscribers.keys()].filter(isOwn).length >= STREAMS_PER_TOKEN) {
      const message = `${holderOf(actor)} already has ${STREAMS_PER_TOKEN} event streams on this node`;
      throw new CarillonError("unavailable", message);
    }
    this.subscribers.set(subscriber, false);
    this.loop ??= this.startLoop();
  }

  unsubscribe(subscriber: Subscriber): void {
    this.subscribers.delete(subscriber);
    if (this.subscribers.size > 0 || !this.loop) return;
    const [earlier, latest] = [this.ending, this.loop.stop()];
    this.ending = earlier.then(() => latest);
    this.loop = undefined;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    for (const subscriber of this.subscribers.keys()) this.end(subscriber, stopping());
    await this.ending;
  }

  private end(subscriber: Subscriber, reason: CarillonError): void {
    this.unsubscribe(subscriber);
    subscriber.end(reason);
  }

  private startLoop(): Loop {
    const { services, logger } = this;
    const sources: Source[] = [
      new AuditSource(services),
      // Apart, so that a flood of successes does not hide a failure.
      new RunSource(services, "successes"),
      new RunSource(services, "others"),
      nodeSource(services),
      executorSource(services),
    ];
    // A pass that fails is taken up where it stopped, with what it had read.
    let news: ClusterEvent[][] = [];
    const pass = async (): Promise<number> => {
      while (news.length < sources.length) news.push(await sources[news.length]!.read());
      if (this.loop === loop) await this.deliver(news.flat(), loop);
      news = [];
      return READ_EVERY;
    };
    const loop = new Loop({ duty: "read events for the API's streams", logger, pass });
    return loop;
  }

  /** Callers are checked after the events were read, so nothing that follows a revocation is sent. */
  private async deliver(events: ClusterEvent[], loop: Loop): Promise<void> {
    const present = [...this.subscribers.keys()];
    const reasons = await Promise.all(present.map(async ({ actor }) => actor.whyLapsed?.()));
    if (this.loop !== loop) return;
    for (const [i, subscriber] of present.entries()) {
      if (!this.subscribers.has(subscriber)) continue;
      const reason = reasons[i];
      if (reason) {
        this.end(subscriber, reason);
        continue;
      }
      const ready = this.subscribers.get(subscriber);
      this.subscribers.set(subscriber, true);
      subscriber.send(ready ? events.filter((event) => maySee(subscriber.actor, event)) : [{ type: "ready" }]);
    }
  }
}
