import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** What is on its way in one direction. `null` stands for the sender's close. */
interface Lane {
  to: Socket;
  queue: { chunk: Buffer | null; due: number }[];
  timer?: NodeJS.Timeout;
}

type Connection = [up: Lane, down: Lane];

/** A loopback TCP proxy that breaks in the ways networks do. A fault lasts until `heal`. */
export class TcpProxy {
  /** Connections accepted so far, refused ones included. */
  accepted = 0;
  private refusing = false;
  private holding = false;
  private latency = 0;
  private trap: { matches(chunk: Buffer): boolean; sprung(): void } | undefined;
  private readonly connections = new Set<Connection>();
  private readonly server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => this.accept(client));

  constructor(private target: number) {}

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  /** The given URL, led through this proxy. */
  through(url: string): string {
    return url.replace(/(127\.0\.0\.1|localhost):\d+/, `127.0.0.1:${this.port}`);
  }

  async listen(): Promise<this> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    return this;
  }

  /** Drops every open connection, with whatever it held. New ones are still accepted. */
  cut(): void {
    for (const lanes of this.connections) {
      for (const lane of lanes) {
        clearTimeout(lane.timer);
        lane.queue.length = 0;
        lane.to.destroy();
      }
    }
    this.connections.clear();
  }

  /** Drops every open connection and resets new ones. The port stays bound, so that nobody else takes it. */
  refuse(): void {
    this.refusing = true;
    this.cut();
  }

  /** Delays everything by this much in each direction. */
  delay(milliseconds: number): void {
    this.latency = milliseconds;
  }

  /** Silently holds all bytes and closes, on open and new connections, as a partition would. */
  blackHole(): void {
    this.holding = true;
  }

  /** Ends every fault and delivers what was held. */
  heal(): void {
    this.refusing = this.holding = false;
    this.latency = 0;
    this.trap = undefined;
    for (const connection of this.connections) for (const lane of connection) this.flush(lane);
  }

  /** Sends new connections to another port. Open ones stay until `cut`. */
  retarget(port: number): void {
    this.target = port;
  }

  /** Forwards the next client chunk that matches, then drops that connection before any answer. Resolves then. */
  cutAfter(matches: (chunk: Buffer) => boolean): Promise<void> {
    return new Promise((sprung) => (this.trap = { matches, sprung }));
  }

  async stop(): Promise<void> {
    this.cut();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private accept(client: Socket): void {
    this.accepted++;
    client.on("error", () => {});
    if (this.refusing) return void client.resetAndDestroy();
    const server = connect({ port: this.target, host: "127.0.0.1", noDelay: true, allowHalfOpen: true });
    server.on("error", () => {});
    const up: Lane = { to: server, queue: [] };
    const down: Lane = { to: client, queue: [] };
    const connection: Connection = [up, down];
    this.connections.add(connection);
    for (const [from, lane] of [
      [client, up],
      [server, down],
    ] as const) {
      from.on("data", (chunk: Buffer) => this.send(lane, chunk));
      from.on("end", () => this.send(lane, null));
      from.on("close", () => {
        this.send(lane, null);
        if (client.destroyed && server.destroyed) this.connections.delete(connection);
      });
    }
    client.on("data", (chunk: Buffer) => {
      if (!this.trap?.matches(chunk)) return;
      // The server's side closes in good order behind the chunk: a reset could make the server discard it unread.
      client.destroy();
      this.trap.sprung();
      this.trap = undefined;
    });
  }

  private send(lane: Lane, chunk: Buffer | null): void {
    lane.queue.push({ chunk, due: performance.now() + this.latency });
    this.flush(lane);
  }

  private flush(lane: Lane): void {
    clearTimeout(lane.timer);
    while (!this.holding && lane.queue[0]) {
      const { chunk, due } = lane.queue[0];
      const wait = this.latency > 0 ? due - performance.now() : 0;
      if (wait > 0) return void (lane.timer = setTimeout(() => this.flush(lane), wait));
      lane.queue.shift();
      if (chunk === null) lane.to.end();
      else if (lane.to.writable) lane.to.write(chunk);
    }
  }
}

/** Starts a proxy to a loopback port. */
export function startProxy(targetPort: number): Promise<TcpProxy> {
  return new TcpProxy(targetPort).listen();
}
