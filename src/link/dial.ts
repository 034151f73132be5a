import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { messageOf } from "../model/errors.js";
import { type Address, urlOf } from "../runtime/address.js";
import { backoff } from "../runtime/backoff.js";
import { clearTimeout, setTimeout } from "../runtime/timers.js";
import { LinkSocket, HANDSHAKE_TIMEOUT, SOCKET_OPTIONS } from "./link-socket.js";
import {
  type HandshakeAnswer,
  answerSchema,
  challengeSchema,
  type Hello,
  LINK_PATH,
  newNonce,
  NOT_OUR_PROTOCOL,
  type Party,
  Refusal,
  Transcript,
  VERSIONS,
} from "./handshake.js";

export interface DialOptions extends Party {
  /** PEM text of the authorities to trust, in place of the system's. */
  ca?: string;
  /** Something has answered, so the handshake is under way. */
  onOpen?(): void;
}

export interface Dialled {
  connection: LinkSocket;
  answer: HandshakeAnswer;
  /** The listener's nonce, by which a lifeline says which link it guards. */
  nonce: string;
}

/** Room for a directory of some thousand nodes. */
const HANDSHAKE_BYTES = 64 * 1024;
const RETIE_PAUSE = 250;

/** Connects and shakes hands, once. `signal` has no effect after that. */
export async function dial(
  to: Address,
  options: DialOptions,
  signal: AbortSignal,
  lifeline?: string,
): Promise<Dialled> {
  signal.throwIfAborted();
  const { role, cluster, secrets, ca } = options;
  const webSocket = new WebSocket(urlOf(to) + LINK_PATH, { ...SOCKET_OPTIONS, ca });
  const hangUp = (): void => webSocket.terminate();
  signal.addEventListener("abort", hangUp);
  try {
    const connection = await opened(webSocket, to);
    options.onOpen?.();
    const hello: Hello = {
      type: "hello",
      versions: VERSIONS,
      role,
      cluster,
      address: to.name,
      nonce: newNonce(),
      lifeline,
    };
    connection.sendJson(hello);
    const challenge = await connection.expect(challengeSchema);
    if (!VERSIONS.includes(challenge.version) || challenge.role === role) throw new Error(NOT_OUR_PROTOCOL);
    const transcript = new Transcript(secrets, hello, challenge);
    connection.sendJson(transcript.sign({ type: "proof" }));
    const answer = await connection.expect(answerSchema);
    transcript.check(answer);
    connection.trust();
    return { connection, answer, nonce: challenge.nonce };
  } catch (error) {
    hangUp();
    throw error;
  } finally {
    signal.removeEventListener("abort", hangUp);
  }
}

function opened(webSocket: WebSocket, to: Address): Promise<LinkSocket> {
  let timer: NodeJS.Timeout;
  return new Promise<LinkSocket>((resolve, reject) => {
    let socket: Socket;
    timer = setTimeout(() => reject(new Error("nothing answered before the handshake timed out")), HANDSHAKE_TIMEOUT);
    webSocket.on("error", (error: NodeJS.ErrnoException) => {
      reject(error.code?.startsWith("HPE_") ? new Error(`${NOT_OUR_PROTOCOL} (its answer is not HTTP)`) : error);
    });
    webSocket.on("unexpected-response", (_request, { statusCode = 0 }) => {
      const status = `HTTP status ${statusCode}`;
      reject(new Error(statusCode >= 500 ? `it answered with ${status}` : `${NOT_OUR_PROTOCOL} (${status})`));
    });
    webSocket.on("upgrade", (response) => (socket = response.socket));
    webSocket.on("open", () => resolve(new LinkSocket(webSocket, socket, to.name, HANDSHAKE_BYTES)));
  }).finally(() => clearTimeout(timer));
}

/**
 * TCP sends no keepalive probes while data is unacknowledged, so a busy link to a host that has vanished would stand
 * for a quarter of an hour. A second connection that carries nothing is always probed. This keeps one tied to the
 * link for as long as that is open.
 */
export async function keepLifeline(to: Address, options: DialOptions, link: Dialled): Promise<void> {
  const linkGone = new AbortController();
  void link.connection.gone.then(() => linkGone.abort());
  for (let failures = 1; link.connection.open; failures++) {
    try {
      const { connection, answer } = await dial(to, options, linkGone.signal, link.nonce);
      if (answer.type !== "welcome") return connection.close("a lifeline needs no directory");
      connection.sendJson({ type: "tie" });
      link.connection.tie(connection);
      // The pause keeps a proxy that closes every lifeline at once from being dialled without rest.
      await Promise.all([connection.gone, sleep(RETIE_PAUSE, undefined, { ref: false })]);
      failures = 0;
    } catch (error) {
      options.logger.debug({ address: to.name }, `The link to ${to.name} has no lifeline: ${messageOf(error)}`);
      if (error instanceof Refusal) return;
      await sleep(backoff(failures, 250, 30_000), undefined, { ref: false });
    }
  }
}
