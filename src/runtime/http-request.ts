/** Requests to other people's servers: webhooks, heartbeats and HTTP tasks. */
import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { getProxyForUrl } from "proxy-from-env";
import { USER_AGENT } from "./version.js";

export interface RequestOptions {
  method: string;
  headers?: OutgoingHttpHeaders;
  /** PEM text of the authorities to trust at the URL, in place of the system's. */
  ca?: string | undefined;
  signal: AbortSignal;
  /** Passes over the proxy that the environment names. */
  direct?: boolean | undefined;
  /** Keeps connections open between requests. They are direct. */
  agent?: http.Agent;
  /** Called when there is a connection. A request that fails before this has not arrived. */
  onConnected?: () => void;
}

const failure = (code: string, message: string): Error => Object.assign(new Error(message), { code });

/** False, for a direct connection, unless `HTTP_PROXY`, `HTTPS_PROXY` or `ALL_PROXY` applies to the URL. */
async function agentFor(url: URL, signal: AbortSignal): Promise<http.Agent | false> {
  const named = getProxyForUrl(url.href);
  if (!named) return false;
  const proxy = URL.parse(named);
  // The message does not quote it, as it may hold a password.
  if (!proxy || !/^https?:$/.test(proxy.protocol)) {
    throw failure(
      "ERR_PROXY_INVALID_CONFIG",
      "the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not an http or https URL",
    );
  }
  // The agent needs the signal too: a request cannot be aborted while it waits for its connection.
  return url.protocol === "https:"
    ? new (await import("https-proxy-agent")).HttpsProxyAgent(proxy, { signal })
    : new (await import("http-proxy-agent")).HttpProxyAgent(proxy, { signal });
}

/**
 * Resolves when the response begins. It is not `fetch`, which gives up on an answer after five minutes, while a task may
 * take hours. No redirect is followed, and a URL's user and password are sent as Basic authentication.
 */
export async function sendRequest(url: URL, options: RequestOptions, body?: string): Promise<IncomingMessage> {
  const { onConnected } = options;
  const agent = options.agent ?? (options.direct ? false : await agentFor(url, options.signal));
  const headers = { "user-agent": USER_AGENT, ...options.headers };
  return new Promise((resolve, reject) => {
    const request = (url.protocol === "https:" ? https : http).request(url, { ...options, headers, agent }, resolve);
    request.setSocketKeepAlive(true, 30_000);
    const connected = url.protocol === "https:" ? "secureConnect" : "connect";
    if (onConnected)
      request.on("socket", (socket) => (request.reusedSocket ? onConnected() : socket.once(connected, onConnected)));
    // A response that switches protocols closes the request with neither a response nor an error.
    request.on("close", () => reject(failure("ECONNRESET", "the connection closed without an answer")));
    request.on("error", reject).end(body);
  });
}
