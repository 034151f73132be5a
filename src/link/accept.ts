import type { Socket } from "node:net";
import { WebSocketServer } from "ws";
import { messageOf } from "../model/errors.js";
import { hostAndPort, parseAddress } from "../runtime/address.js";
import type { Listener } from "../runtime/listener.js";
import type { Channel } from "./channel.js";
import { LinkSocket, SOCKET_OPTIONS } from "./link-socket.js";
import {
  type Challenge,
  type Hello,
  helloSchema,
  LINK_PATH,
  newNonce,
  type Party,
  proofSchema,
  Refusal,
  tieSchema,
  Transcript,
  VERSIONS,
} from "./handshake.js";

export interface AcceptOptions extends Party {
  onChannel(channel: Channel): void;
  /** The advertised addresses of the live nodes. */
  directory?: () => string[];
}

const HANDSHAKE_BYTES = 4096;
const FAILURES_REMEMBERED = 200;

/** Answers the WebSocket upgrades of `listener` until it closes. The channels belong to whoever receives them. */
export function acceptLinks(listener: Pick<Listener, "server" | "advertised">, options: AcceptOptions): void {
  const webSockets = new WebSocketServer({ ...SOCKET_OPTIONS, noServer: true, clientTracking: false });
  const acceptor = new Acceptor(listener, options);
  listener.server.on("upgrade", (request, socket: Socket, head) => {
    socket.on("error", () => socket.destroy());
    // A proxy may or may not strip the path that it serves this listener under.
    if (!request.url?.endsWith(LINK_PATH)) {
      socket.end("HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n", () => socket.destroy());
      return;
    }
    webSockets.handleUpgrade(request, socket, head, (webSocket) => {
      const peer = hostAndPort(unmapped(socket.remoteAddress), socket.remotePort ?? 0);
      void acceptor.answer(new LinkSocket(webSocket, socket, peer, HANDSHAKE_BYTES), socket);
    });
  });
}

/** A socket that takes both families shows an IPv4 address as `::ffff:a.b.c.d`. */
function unmapped(address = "unknown"): string {
  return address.replace(/^::ffff:(?=\d+\.)/, "");
}

class Acceptor {
  /** Lets a dialler notice that two addresses lead to this one listener. */
  private readonly instance = newNonce();
  private readonly ownName: string;
  /** Open links, by this end's nonce. */
  private readonly links = new Map<string, LinkSocket>();
  private readonly logged = new Set<string>();

  constructor(
    private readonly listener: Pick<Listener, "server" | "advertised">,
    private readonly options: AcceptOptions,
  ) {
    this.ownName = parseAddress(listener.advertised).name;
  }

  async answer(connection: LinkSocket, socket: Socket): Promise<void> {
    const from = unmapped(socket.remoteAddress);
    const localName = hostAndPort(unmapped(socket.localAddress), socket.localPort ?? 0);
    try {
      await this.shakeHands(connection, localName);
    } catch (error) {
      const reason = messageOf(error);
      if (error instanceof Refusal) connection.sendJson({ type: "refused", code: error.code, reason });
      // Not logged: a dialler that merely went away, and a lifeline whose link has already closed.
      const worthLogging = error instanceof Refusal ? error.code !== "lifeline" : connection.open;
      if (worthLogging) this.report(from, reason);
      connection.close(reason);
    }
  }

  private async shakeHands(connection: LinkSocket, localName: string): Promise<void> {
    const { role, secrets, directory } = this.options;
    const { advertised, server } = this.listener;
    const hello = await connection.expect(helloSchema);
    const challenge: Challenge = { type: "challenge", version: this.agree(hello), role, nonce: newNonce() };
    const transcript = new Transcript(secrets, hello, challenge);
    connection.sendJson(challenge);
    transcript.check(await connection.expect(proofSchema));
    connection.trust();
    if (!server.listening) return connection.close("the listener is closing");

    // The proof covers the address that was dialled, so a third party cannot pass a handshake on and gain a link.
    if (hello.address !== this.ownName && hello.address !== localName) {
      if (role === "executor") {
        throw new Refusal("address", `the executor was dialled as ${hello.address} but advertises ${this.ownName}`);
      }
      connection.sendJson(transcript.sign({ type: "directory", addresses: directory?.() ?? [advertised] }));
      return connection.close("the directory has been sent");
    }

    const guarded = hello.lifeline === undefined ? undefined : this.links.get(hello.lifeline);
    if (hello.lifeline !== undefined && !guarded) throw new Refusal("lifeline", "there is no such link here");
    connection.sendJson(transcript.sign({ type: "welcome", instance: this.instance, advertised }));
    if (guarded) {
      // A dialler that was too busy to read the welcome in time hangs up. Until it says `tie`, that leaves its link open.
      await connection.expect(tieSchema);
      return guarded.tie(connection);
    }
    this.links.set(challenge.nonce, connection);
    void connection.gone.then(() => this.links.delete(challenge.nonce));
    this.options.onChannel(connection);
  }

  /** The version to speak. */
  private agree(hello: Hello): number {
    const { role, cluster } = this.options;
    const shared = VERSIONS.filter((version) => hello.versions.includes(version));
    if (shared.length === 0) {
      const offers = `the ${hello.role} speaks ${hello.versions.join(", ")} and the ${role} ${VERSIONS.join(", ")}`;
      throw new Refusal("version", `no version of the protocol is shared: ${offers}; upgrade the older one`);
    }
    if (hello.role === role) throw new Refusal("role", `both ends are ${role}s`);
    if (hello.cluster !== cluster) {
      throw new Refusal("cluster", `the ${role} is not in the cluster "${hello.cluster.slice(0, 200)}"`);
    }
    return Math.max(...shared);
  }

  private report(from: string, reason: string): void {
    const message = `Refused a link from ${from}: ${reason}`;
    if (this.logged.has(message)) return;
    if (this.logged.size >= FAILURES_REMEMBERED) this.logged.clear();
    this.logged.add(message);
    this.options.logger.warn({ from }, message);
  }
}
