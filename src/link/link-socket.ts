import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type { z } from "zod";
import { clearTimeout, setImmediate, setTimeout } from "../runtime/timers.js";
import type { Channel, ChannelHandlers } from "./channel.js";
import { NOT_OUR_PROTOCOL, Refusal, refusalSchema } from "./handshake.js";
import { Receiver } from "./receiver.js";

export const HANDSHAKE_TIMEOUT = 5000;
export const SOCKET_OPTIONS = { perMessageDeflate: false, maxPayload: 64 * 1024 * 1024, closeTimeout: 3000 };

/** Node follows this much silence with ten probes, a second apart. */
const KEEPALIVE_IDLE = 3000;
/** How long a link outlasts its lifeline. A proxy closes a lifeline for being idle, and the dialler then ties another. */
const LIFELINE_GRACE = 2000;
const CLOSE_REASON_BYTES = 123;

/** Has the kernel close the socket if the other host vanishes. */
export function keepAlive(socket: Socket): Socket {
  return socket.setKeepAlive(true, KEEPALIVE_IDLE);
}

/**
 * A WebSocket, first for the handshake (`sendJson`, `expect`) and then as a channel. It is never closed because the
 * other end is silent: that end's kernel answers keepalive probes even while the process is frozen or busy.
 */
export class LinkSocket implements Channel {
  /** Resolves when the socket is gone. */
  readonly gone: Promise<void>;
  private readonly receiver = new Receiver((reason) => this.close(reason));
  /** Messages that have arrived and that `expect` has not taken; undefined once this is a channel. */
  private handshakeTexts: string[] | undefined = [];
  private onArrival: (() => void) | undefined;
  private reason: string | undefined;
  private lifeline: LinkSocket | undefined;
  private readonly liftHandshakeLimits: () => void;

  constructor(
    private readonly webSocket: WebSocket,
    socket: Socket,
    readonly peer: string,
    handshakeBytes: number,
  ) {
    keepAlive(socket).setNoDelay(true);
    this.liftHandshakeLimits = this.limitHandshake(socket, handshakeBytes);
    webSocket.on("message", (data) => {
      const text = (data as Buffer).toString();
      if (!this.handshakeTexts) return this.receiver.push(text);
      this.handshakeTexts.push(text);
      this.onArrival?.();
    });
    webSocket.on("error", (error) => this.destroy(error.message));
    this.gone = new Promise((resolve) => {
      webSocket.on("close", (_code, reason) => {
        this.reason ??= reason.toString() || "the connection was lost";
        this.liftHandshakeLimits();
        if (!this.handshakeTexts) this.receiver.end(this.reason);
        this.onArrival?.();
        this.lifeline?.destroy("its link closed");
        resolve();
      });
    });
  }

  get open(): boolean {
    return this.reason === undefined;
  }

  sendJson(message: object): void {
    this.send(JSON.stringify(message));
  }

  async expect<Schema extends z.ZodType>(schema: Schema): Promise<z.output<Schema>> {
    if (this.handshakeTexts!.length === 0 && this.open)
      await new Promise<void>((resolve) => (this.onArrival = resolve));
    const text = this.handshakeTexts!.shift();
    if (text === undefined) throw new Error(this.reason);
    let message: unknown;
    try {
      message = JSON.parse(text);
    } catch {
      throw new Error(NOT_OUR_PROTOCOL);
    }
    const expected = schema.safeParse(message);
    if (expected.success) return expected.data;
    const refusal = refusalSchema.safeParse(message).data;
    throw refusal ? new Refusal(refusal.code, refusal.reason) : new Error(NOT_OUR_PROTOCOL);
  }

  /** The other end has proved the secret: lifts the limits on time and size. */
  trust(): void {
    this.liftHandshakeLimits();
  }

  /** Closes this link when it has lost its lifeline, and the lifeline only once the link has delivered everything. */
  tie(lifeline: LinkSocket): void {
    const replaced = this.lifeline;
    this.lifeline = lifeline;
    replaced?.destroy("it has been replaced");
    if (this.webSocket.readyState === this.webSocket.CLOSED) lifeline.destroy("its link closed");
    const closeUnlessReplaced = (reason: string): void => {
      if (this.lifeline === lifeline) this.destroy(`its lifeline ended: ${reason}`);
    };
    lifeline.listen({
      message: () => {},
      closed: (reason) => setTimeout(closeUnlessReplaced, LIFELINE_GRACE, reason).unref(),
    });
  }

  listen(handlers: ChannelHandlers): void {
    for (const text of this.handshakeTexts ?? []) this.receiver.push(text);
    this.handshakeTexts = undefined;
    if (this.webSocket.readyState === this.webSocket.CLOSED) this.receiver.end(this.reason!);
    this.receiver.listen(handlers);
  }

  send(text: string): void {
    if (this.open) this.webSocket.send(text);
  }

  close(reason: string): void {
    this.receiver.discard((this.reason ??= reason));
    const bytes = Buffer.alloc(CLOSE_REASON_BYTES);
    this.webSocket.close(1000, bytes.subarray(0, bytes.write(reason)));
  }

  destroy(reason: string): void {
    this.reason ??= reason;
    this.webSocket.terminate();
  }

  private limitHandshake(socket: Socket, allowedBytes: number): () => void {
    let over = false;
    let received = 0;
    const timer = setTimeout(() => this.destroy("the handshake timed out"), HANDSHAKE_TIMEOUT);
    const count = (chunk: Buffer): void => {
      if ((received += chunk.length) <= allowedBytes) return;
      // The chunk may hold a good proof with work behind it, so the handshake gets to read it first.
      socket.pause();
      setImmediate(() => (over ? socket.resume() : this.destroy("it sent too much before proving the secret")));
    };
    socket.on("data", count);
    return () => {
      over = true;
      clearTimeout(timer);
      socket.off("data", count);
    };
  }
}
