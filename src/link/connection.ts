import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type { z } from "zod";
import type { Channel, ChannelHandlers } from "./channel.js";
import { NOT_OUR_PROTOCOL, Refusal, refusalSchema } from "./handshake.js";
import { Inbox } from "./inbox.js";

export const HANDSHAKE_TIMEOUT = 5000;
export const SOCKET_OPTIONS = { perMessageDeflate: false, maxPayload: 64 * 1024 * 1024, closeTimeout: 3000 };

/** Node follows this much silence with ten probes, a second apart. */
const KEEPALIVE_IDLE = 3000;
/** A process that exits drops both connections at once, and its last words may still be unread. */
const LIFELINE_GRACE = 250;
const CLOSE_REASON_BYTES = 123;

/**
 * A WebSocket, first for the handshake (`say`, `hear`) and then as a channel. Nothing here judges the other end by
 * its silence: its kernel answers keepalive probes even while the process is frozen or busy.
 */
export class Connection implements Channel {
  /** Resolves when the socket is gone. */
  readonly gone: Promise<void>;
  private readonly inbox = new Inbox((reason) => this.close(reason));
  /** What has arrived and not been heard; undefined once this is a channel. */
  private unheard: string[] | undefined = [];
  private onArrival: (() => void) | undefined;
  private reason: string | undefined;
  private readonly endProbation: () => void;

  constructor(
    private readonly webSocket: WebSocket,
    socket: Socket,
    readonly peer: string,
    handshakeBytes: number,
  ) {
    socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_IDLE);
    this.endProbation = this.startProbation(socket, handshakeBytes);
    webSocket.on("message", (data) => {
      const text = (data as Buffer).toString();
      if (!this.unheard) return this.inbox.push(text);
      this.unheard.push(text);
      this.onArrival?.();
    });
    webSocket.on("error", (error) => this.destroy(error.message));
    this.gone = new Promise((resolve) => {
      webSocket.on("close", (_code, reason) => {
        this.reason ??= reason.toString() || "the connection was lost";
        this.endProbation();
        if (!this.unheard) this.inbox.end(this.reason);
        this.onArrival?.();
        resolve();
      });
    });
  }

  get open(): boolean {
    return this.reason === undefined;
  }

  say(message: object): void {
    this.send(JSON.stringify(message));
  }

  async hear<Schema extends z.ZodType>(schema: Schema): Promise<z.output<Schema>> {
    if (this.unheard!.length === 0 && this.open) await new Promise<void>((resolve) => (this.onArrival = resolve));
    const text = this.unheard!.shift();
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
    this.endProbation();
  }

  /** Closes this link when its lifeline dies, and the lifeline only once the link has delivered everything. */
  tie(lifeline: Connection): void {
    lifeline.listen({
      message: () => {},
      closed: (reason) => setTimeout(() => this.destroy(`its lifeline ended: ${reason}`), LIFELINE_GRACE).unref(),
    });
    void this.gone.then(() => lifeline.destroy("its link closed"));
  }

  listen(handlers: ChannelHandlers): void {
    for (const text of this.unheard ?? []) this.inbox.push(text);
    this.unheard = undefined;
    if (this.webSocket.readyState === this.webSocket.CLOSED) this.inbox.end(this.reason!);
    this.inbox.listen(handlers);
  }

  send(text: string): void {
    if (this.open) this.webSocket.send(text);
  }

  close(reason: string): void {
    this.inbox.discard((this.reason ??= reason));
    const bytes = Buffer.alloc(CLOSE_REASON_BYTES);
    this.webSocket.close(1000, bytes.subarray(0, bytes.write(reason)));
  }

  destroy(reason: string): void {
    this.reason ??= reason;
    this.webSocket.terminate();
  }

  private startProbation(socket: Socket, allowedBytes: number): () => void {
    let over = false;
    let received = 0;
    const timer = setTimeout(() => this.destroy("the handshake timed out"), HANDSHAKE_TIMEOUT);
    const count = (chunk: Buffer): void => {
      if ((received += chunk.length) <= allowedBytes) return;
      // The chunk may hold a good proof with work behind it, so the handshake gets a turn before the verdict.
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
