/** An ordered, authenticated stream of JSON texts between one node and one executor. Once closed, it stays closed. */
export interface Channel {
  /** The other end, for messages. */
  readonly peer: string;
  /** Does nothing once the channel is closed. */
  send(text: string): void;
  /** What was sent before is still delivered, if the other end is there. */
  close(reason: string): void;
  /** Call once. Nothing that arrived earlier is lost, and `closed` is called exactly once, whichever end closes. */
  listen(handlers: ChannelHandlers): void;
}

export interface ChannelHandlers {
  /** If this throws, the channel closes with the error as its reason. */
  message(text: string): void;
  closed(reason: string): void;
}

/** Characters in one message, give or take its last item. V8 maps fresh memory for each string of over 128 kB. */
const BATCH_TEXT = 48 * 1024;

/** Sends JSON texts as the list `field` of as many messages as their size calls for. */
export function sendInBatches(channel: Channel, type: string, field: string, items: string[]): void {
  for (let start = 0, end = 0; start < items.length; start = end) {
    for (let size = 0; end < items.length && size < BATCH_TEXT; end++) size += items[end]!.length;
    channel.send(`{"type":"${type}","${field}":[${items.slice(start, end).join(",")}]}`);
  }
}
