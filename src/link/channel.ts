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
