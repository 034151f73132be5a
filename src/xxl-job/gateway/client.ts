import http from "node:http";
import https from "node:https";
import { messageOf } from "../../model/errors.js";
import { sendRequest } from "../../runtime/http-request.js";
import { readJson, replySchema, SUCCESS, TOKEN_HEADER, TooLarge } from "./protocol.js";

const TIMEOUT = 5000;
/** Shorter than any server's, so that a request is not written to a connection that its server is closing. */
const IDLE_TIMEOUT = 1000;

export interface ClientOptions {
  token: string;
  /** PEM text of the authorities to trust at `https` addresses. */
  ca?: string | undefined;
}

export interface Answer {
  /**
   * `refused` and `unreachable` prove that the request had no effect. After `silent` (connected, but no answer in time)
   * and `broken` (the connection broke, or the answer is not XXL-JOB's) it may have had one.
   */
  kind: "ok" | "refused" | "unreachable" | "silent" | "broken" | "too-large";
  message: string;
  content?: unknown;
}

/** Calls one instance. */
export class Client {
  private readonly agent: http.Agent;

  constructor(
    private readonly address: string,
    private readonly options: ClientOptions,
  ) {
    this.agent = new (address.startsWith("https:") ? https : http).Agent({ keepAlive: true, timeout: IDLE_TIMEOUT });
  }

  /** Never rejects. */
  async call(path: "beat" | "idleBeat" | "run" | "kill" | "log", body: object = {}): Promise<Answer> {
    const { token, ca } = this.options;
    const signal = AbortSignal.timeout(TIMEOUT);
    const headers = { "content-type": "application/json;charset=UTF-8", [TOKEN_HEADER]: token };
    let isConnected = false;
    const onConnected = (): void => void (isConnected = true);
    try {
      const response = await sendRequest(
        new URL(`${this.address}/${path}`),
        { method: "POST", headers, ca, signal, agent: this.agent, onConnected },
        JSON.stringify(body),
      );
      const status = response.statusCode!;
      if (status !== 200) {
        response.destroy();
        return { kind: status < 500 ? "refused" : "broken", message: `HTTP status ${status}` };
      }
      const reply = replySchema.safeParse(await readJson(response)).data;
      if (!reply) return { kind: "broken", message: "its answer is not XXL-JOB's" };
      return { kind: reply.code === SUCCESS ? "ok" : "refused", message: reply.message, content: reply.content };
    } catch (error) {
      const message = signal.aborted ? `no answer within ${TIMEOUT / 1000} s` : messageOf(error);
      if (!isConnected) return { kind: "unreachable", message };
      return { kind: error instanceof TooLarge ? "too-large" : signal.aborted ? "silent" : "broken", message };
    }
  }
}
