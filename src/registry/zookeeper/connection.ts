import type { Socket } from "node:net";
import zookeeper, { type Client, type Event, type Exception, type Stat } from "node-zookeeper-client";
import { CarillonError, messageOf } from "../../model/errors.js";
import { clearTimeout, setTimeout } from "../../runtime/timers.js";
import { formatServer, type ServerAddress } from "./url.js";

const LONGEST_SILENCE = 5000;

/** What it takes to resume a session on another connection. */
export interface SessionKey {
  sessionId: Buffer;
  sessionPassword: Buffer;
}

export interface ConnectionOptions {
  server: ServerAddress;
  auth: string | undefined;
  sessionTimeout: number;
  resume: SessionKey | undefined;
  onClose(): void;
}

export interface NodeContent {
  data: Buffer;
  /** Whether the node is an ephemeral one of this session. */
  ours: boolean;
}

/** Called once, at the next change of what was read. */
export type Watcher = (event: Event) => void;

/** The private part of the client that is taken over here. package.json pins the version for this reason. */
interface ConnectionManager {
  socket: Socket;
  connectTimeoutHandler: NodeJS.Timeout;
  connect(): void;
  findNextServer(callback: (server: ServerAddress) => void): void;
  onSocketData(chunk: Buffer): void;
  queue(request: unknown, callback: Callback<unknown>): void;
}

type Callback<T> = (error: Error | Exception | null, value: T) => void;

/** What the library throws at the code with which a server that enforces authentication ends a session. */
const AUTHENTICATION_REQUIRED = "Unknown code: -124";

const CREATOR = new zookeeper.Id("auth", "");
const ANYONE = new zookeeper.Id("world", "anyone");

/** The server answered, and the answer is no. */
export class ZooKeeperRefusal extends CarillonError {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(reason === "NO_AUTH" ? "forbidden" : "unavailable", message);
  }
}

/** For `catch`: turns these refusals into `undefined`. */
export function ignoring(...reasons: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof ZooKeeperRefusal && reasons.includes(error.reason))) throw error;
  };
}

/**
 * One socket to one server. It never reconnects, and every call ends: in an answer, or with the connection.
 * Left to itself the client library waits for ever on a silent server, and retries for ever one that has lost its data.
 */
export class ZooKeeperConnection {
  /** Why the connection ended, once it has. */
  failure: Error | undefined;
  /** The server does not know the session that was to be resumed. */
  expired = false;
  private readonly client: Client;
  private readonly manager: ConnectionManager;
  private readonly pending = new Set<(error: Error) => void>();
  private deadline: NodeJS.Timeout | undefined;

  constructor(private readonly options: ConnectionOptions) {
    const { server, auth, sessionTimeout, resume } = options;
    // The library cannot parse an IPv6 address, so it is given the server in `open`.
    this.client = zookeeper.createClient("unused", { sessionTimeout, ...resume });
    if (auth) this.client.addAuthInfo("digest", Buffer.from(auth));
    this.manager = (this.client as unknown as { connectionManager: ConnectionManager }).connectionManager;
    this.manager.findNextServer = (callback) => callback(server);
  }

  /** As the server granted it, which may differ from what was asked. */
  get sessionTimeout(): number {
    return this.client.getSessionTimeout();
  }

  open(): Promise<SessionKey> {
    const { client, manager } = this;
    const parse = manager.onSocketData.bind(manager);
    manager.onSocketData = (chunk) => {
      // The parser throws on another protocol, and on error codes newer than itself. That would end the process.
      try {
        parse(chunk);
      } catch (error) {
        const cause = messageOf(error);
        if (cause === AUTHENTICATION_REQUIRED) this.destroy(`ended the session: ${this.whyUnauthenticated()}`);
        else this.destroy(`sent an answer that could not be read (${cause})`);
      }
    };
    client.on("expired", () => {
      this.expired = true;
      this.destroy("ended the session");
    });
    client.on("authenticationFailed", () => this.destroy("refused the credentials"));
    return this.call((done) => {
      client.once("connected", () => {
        done(null, { sessionId: client.getSessionId(), sessionPassword: client.getSessionPassword() });
      });
      client.connect();
      manager.connect = () => {};
      clearTimeout(manager.connectTimeoutHandler);
      manager.socket.on("error", (error) => this.destroy(`is unreachable (${messageOf(error)})`));
      // Ahead of the library's listener, which would fail the calls with a less telling error.
      manager.socket.prependListener("close", () => this.destroy("closed the connection"));
    });
  }

  children(path: string, watcher?: Watcher): Promise<string[]> {
    return this.call(
      (done) => (watcher ? this.client.getChildren(path, watcher, done) : this.client.getChildren(path, done)),
      `list ${path}`,
    );
  }

  read(path: string, watcher?: Watcher): Promise<NodeContent> {
    return this.call((done) => {
      const answer = (error: Error | Exception | null, data?: Buffer, stat?: Stat): void => {
        const ours = stat !== undefined && this.client.getSessionId().equals(stat.ephemeralOwner as Buffer);
        done(error, { data: data ?? Buffer.alloc(0), ours });
      };
      if (watcher) this.client.getData(path, watcher, answer);
      else this.client.getData(path, answer);
    }, `read ${path}`);
  }

  /** Creates an ephemeral sequential node, and resolves to its path. */
  createEntry(prefix: string, data: Buffer): Promise<string> {
    return this.create(prefix, data, zookeeper.CreateMode.EPHEMERAL_SEQUENTIAL);
  }

  /** Creates a lasting node and any missing parents. Parents that exist are left alone: they may be closed to us. */
  async createFolder(path: string): Promise<void> {
    await this.create(path, Buffer.alloc(0), zookeeper.CreateMode.PERSISTENT).catch(ignoring("NODE_EXISTS"));
  }

  remove(path: string): Promise<void> {
    return this.call((done) => this.client.remove(path, (error) => done(error, undefined)), `delete ${path}`);
  }

  /** Ends the session, which deletes its ephemeral nodes. The server answers when they are gone. */
  endSession(): Promise<void> {
    return this.call((done) => {
      // The library's `close` takes no callback.
      const queue = this.manager.queue.bind(this.manager);
      this.manager.queue = (request) => queue(request, (error) => done(error, undefined));
      this.client.close();
    });
  }

  /** Drops the socket and fails every call. The session lives on at the server. `what` follows the server's name. */
  destroy(what: string): void {
    if (this.failure) return;
    this.failure = new CarillonError("unavailable", `ZooKeeper at ${formatServer(this.options.server)} ${what}`);
    clearTimeout(this.deadline);
    this.manager.socket.destroy();
    for (const reject of this.pending) reject(this.failure);
    this.pending.clear();
    this.options.onClose();
  }

  private async create(path: string, data: Buffer, mode: number): Promise<string> {
    const acl = [new zookeeper.ACL(zookeeper.Permission.ALL, this.options.auth ? CREATOR : ANYONE)];
    const attempt = (): Promise<string> =>
      this.call((done) => this.client.create(path, data, acl, mode, done), `create ${path}`);
    const created = await attempt().catch(ignoring("NO_NODE"));
    if (created) return created;
    await this.createFolder(path.slice(0, path.lastIndexOf("/")));
    return attempt();
  }

  private call<T>(send: (done: Callback<T>) => void, action = "answer"): Promise<T> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      send((error, value) => {
        if (!this.pending.delete(reject)) return;
        this.restartDeadline();
        if (error) reject(this.refusal(error.name, action));
        else resolve(value);
      });
      if (this.pending.add(reject).size === 1) this.restartDeadline();
    });
  }

  /** It measures silence, not the wait of one call, so a long queue of calls that moves is not taken for a partition. */
  private restartDeadline(): void {
    clearTimeout(this.deadline);
    if (this.pending.size === 0) return;
    // Bounded whatever the session: a server that is starting can accept a connection and never answer it.
    const allowed = Math.min(Math.ceil(this.sessionTimeout / 3), LONGEST_SILENCE);
    this.deadline = setTimeout(() => this.destroy(`did not answer within ${allowed} ms`), allowed);
  }

  private whyUnauthenticated(): string {
    return this.options.auth
      ? "other credentials needed, since it does not accept a user and password (the digest scheme)"
      : "credentials needed (see CARILLON_REGISTRY_AUTH)";
  }

  private refusal(reason: string, action: string): ZooKeeperRefusal {
    const advice = this.options.auth ? "the credentials are wrong" : "it needs credentials";
    const cause = reason === "NO_AUTH" ? `${advice} (see CARILLON_REGISTRY_AUTH)` : reason;
    return new ZooKeeperRefusal(reason, `ZooKeeper refused to ${action}: ${cause}`);
  }
}
