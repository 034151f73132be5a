/** The client's requests. They are made with node:http, which takes a `ca` and never follows a redirect. */
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { ClusterEvent } from "../model/cluster-events.js";
import { CarillonError, messageOf } from "../model/errors.js";
import { currentTrace } from "../runtime/trace.js";
import { USER_AGENT } from "../runtime/version.js";
import { API_ROOT, errorIn, EVENTS_PATH, KEEP_ALIVE_EVERY, OPERATION_HEADER } from "./wire.js";

export interface Endpoint {
  url: string;
  token: string;
  ca?: string | undefined;
  /** Milliseconds of silence after which a request is given up. */
  timeout: number;
}

export interface Request {
  method: string;
  /** Below the API's root, with its query. */
  path: string;
  body?: string | undefined;
  signal?: AbortSignal | undefined;
}

const CAUSES: Record<string, string> = {
  ECONNREFUSED: "nothing is listening there",
  ENOTFOUND: "the host name is unknown",
  EPROTO: "it does not speak TLS; try http://",
};

function unreachable({ url }: Endpoint, error: unknown): CarillonError {
  const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
  return new CarillonError("unavailable", `cannot reach the scheduler at ${url}: ${cause}`);
}

function exchange({ url, token, ca, timeout }: Endpoint, request: Request): Promise<IncomingMessage> {
  const { method, path, body, signal } = request;
  const traceparent = currentTrace();
  const headers = {
    authorization: `Bearer ${token}`,
    "user-agent": USER_AGENT,
    ...(body && { "content-type": "application/json" }),
    ...(traceparent && { traceparent }),
  };
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const sent = (url.startsWith("https:") ? https : http)
      .request(url + API_ROOT + path, { method, headers, ca, signal, timeout })
      .on("response", (answer) => resolve((response = answer)))
      .on("timeout", () => (response ?? sent).destroy(new Error(`it has been silent for ${timeout} ms`)))
      .on("error", reject)
      .end(body);
  });
}

async function refusalOf(
  endpoint: Endpoint,
  { method, path }: Request,
  response: IncomingMessage,
): Promise<CarillonError> {
  const error = errorIn(await json(response).catch(() => undefined));
  if (error && (error.code !== "not-found" || response.headers[OPERATION_HEADER])) return error;
  const { statusCode, headers } = response;
  const fault = error
    ? `has no route ${method} ${API_ROOT}${path.split("?")[0]}; check the URL, and the scheduler's version`
    : headers.location
      ? `redirects to ${headers.location.split("?")[0]}, and a token is never sent on; use that address if you trust it`
      : `answered with status ${statusCode}, but not as a scheduler does`;
  return new CarillonError("unavailable", `${endpoint.url} ${fault}`);
}

/** Resolves to a successful response whose body has not been read. */
async function open(endpoint: Endpoint, request: Request): Promise<IncomingMessage> {
  const response = await exchange(endpoint, request).catch((error: unknown) => {
    throw unreachable(endpoint, error);
  });
  if (response.statusCode === 200 && response.headers[OPERATION_HEADER]) return response;
  throw await refusalOf(endpoint, request, response);
}

export async function send(endpoint: Endpoint, request: Request): Promise<unknown> {
  return json(await open(endpoint, request)).catch((error: unknown) => {
    throw unreachable(endpoint, error);
  });
}

export async function* follow(endpoint: Endpoint, signal?: AbortSignal): AsyncGenerator<ClusterEvent, void, undefined> {
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  try {
    const patient = { ...endpoint, timeout: 4 * KEEP_ALIVE_EVERY };
    const response = await open(patient, { method: "GET", path: EVENTS_PATH, signal });
    for await (const text of response.setEncoding("utf8") as AsyncIterable<string>) {
      parser.feed(text);
      for (const { event, data } of messages.splice(0)) {
        signal?.throwIfAborted();
        if (event === "error") throw errorIn(JSON.parse(data));
        yield JSON.parse(data) as ClusterEvent;
      }
    }
    throw new Error("the event stream has ended");
  } catch (error) {
    if (!signal?.aborted) throw error instanceof CarillonError ? error : unreachable(endpoint, error);
  }
}
