/** One reader's server-sent events. */
import type { ClusterEvent } from "../../model/cluster-events.js";
import type { CarillonError } from "../../model/errors.js";
import type { Actor } from "../../operations/calls/operation.js";
import { clearInterval, setInterval } from "../../runtime/timers.js";
import { errorBody, KEEP_ALIVE_EVERY } from "../wire.js";
import type { Subscriber } from "./feed.js";

/** A reader that is this many bytes behind misses events until it has caught up. */
export const MOST_BEHIND = 1024 * 1024;

const frame = (name: string, data: object): string => `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`;

export class EventStream implements Subscriber {
  readonly body: ReadableStream<Uint8Array>;
  private controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  private behind = false;
  private keepAlive: NodeJS.Timeout | undefined;

  constructor(
    readonly actor: Actor,
    private readonly onClose: () => void,
  ) {
    this.body = new ReadableStream<Uint8Array>(
      { start: (controller) => void (this.controller = controller), cancel: () => this.close() },
      new ByteLengthQueuingStrategy({ highWaterMark: MOST_BEHIND }),
    );
  }

  /** Comments keep proxies from closing a quiet stream, and let the reader tell it from a dead one. */
  start(): void {
    const comment = (): void => {
      if (this.hasRoom) this.write(":\n\n");
    };
    this.keepAlive = setInterval(comment, KEEP_ALIVE_EVERY).unref();
    comment();
  }

  send(events: ClusterEvent[]): void {
    if (!this.hasRoom) {
      this.behind ||= events.length > 0;
      return;
    }
    const all: ClusterEvent[] = this.behind ? [{ type: "lagged" }, ...events] : events;
    this.behind = false;
    if (all.length > 0) this.write(all.map((event) => frame(event.type, event)).join(""));
  }

  end(reason: CarillonError): void {
    this.write(frame("error", errorBody(reason)));
    this.controller?.close();
    this.close();
  }

  close(): void {
    clearInterval(this.keepAlive);
    this.controller = undefined;
    this.onClose();
  }

  private get hasRoom(): boolean {
    return (this.controller?.desiredSize ?? 0) > 0;
  }

  private write(text: string): void {
    this.controller?.enqueue(Buffer.from(text));
  }
}
