import { randomId } from "../model/ids.js";
import type { Channel } from "./channel.js";
import type { TunnelMessage } from "./messages.js";
import { Receiver } from "./receiver.js";

/**
 * One end of the tunnels inside a link. A tunnel is a whole link between the same executor and another node, which cannot
 * reach it. The node that carries it only passes messages on, so claims, credit and limits work as on any link.
 */
export class Tunnels {
  private readonly receivers = new Map<string, Receiver>();

  /** `onOpened` takes each tunnel that the other end opens. Without it there are none. */
  constructor(
    private readonly carrier: Channel,
    private readonly onOpened?: (tunnel: Channel) => void,
  ) {}

  open(): Channel {
    const id = randomId();
    this.send({ type: "tunnel", id, open: true });
    return this.add(id);
  }

  receive({ id, open, message, close }: TunnelMessage): void {
    const receiver = this.receivers.get(id);
    if (!receiver) {
      if (open) this.onOpened?.(this.add(id));
    } else if (close !== undefined) {
      this.receivers.delete(id);
      receiver.end(close);
    } else if (message) {
      receiver.push(JSON.stringify(message));
    }
  }

  /** Delivers a text at this end of every tunnel, as if the other end had sent it. */
  deliverToAll(text: string): void {
    for (const receiver of this.receivers.values()) receiver.push(text);
  }

  /** Call when the carrying link has closed. */
  end(reason: string): void {
    for (const receiver of this.receivers.values()) receiver.end(reason);
    this.receivers.clear();
  }

  private add(id: string): Channel {
    const close = (reason: string): void => {
      if (this.receivers.delete(id)) this.send({ type: "tunnel", id, close: reason });
      receiver.discard(reason);
    };
    const receiver = new Receiver(close);
    this.receivers.set(id, receiver);
    const start = `{"type":"tunnel","id":${JSON.stringify(id)},"message":`;
    return {
      peer: `the far end of a tunnel through ${this.carrier.peer}`,
      send: (text) => {
        if (!receiver.ended) this.carrier.send(`${start}${text}}`);
      },
      close,
      listen: (handlers) => receiver.listen(handlers),
    };
  }

  private send(message: TunnelMessage): void {
    this.carrier.send(JSON.stringify(message));
  }
}
