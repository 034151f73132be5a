/** The client's requests. They are made with node:http, which takes a `ca` and never follows a redirect. */
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { z } from "zod";
import { CarillonError, type ErrorCode, messageOf } from "../model/errors.js";
import { API_ROOT, OPERATION_HEADER, STATUS_OF } from "./wire.js";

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

const refusalSchema = z.object({
  error: z.object({
    code: z.enum(Object.keys(STATUS_OF) as ErrorCode[]),
    message: z.string(),
    issues: z.array(z.object({ path: z.array(z.union([z.string(), z.number()])), message: z.string() })),
  }),
});

const CAUSES: Record<string, string> = {
  ECONNREFUSED: "nothing is listening there",
  ENOTFOUND: "the host name is unknown",
  EPROTO: "it does not speak TLS; try http://",
};

export function unreachable({ url }: Endpoint, error: unknown): CarillonError {
  const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
  return new CarillonError("unavailable", `cannot reach the scheduler at ${url}: ${cause}`);
}

function exchange({ url, token, ca, timeout }: Endpoint, request: Request): Promise<IncomingMessage> {
  const { method, path, body, signal } = request;
  const headers = { authorization: `Bearer ${token}`, ...(body && { "content-type": "application/json" }) };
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
  const error = refusalSchema.safeParse(await json(response).catch(() => undefined)).data?.error;
  if (error && (error.code !== "not-found" || response.headers[OPERATION_HEADER])) {
    return new CarillonError(error.code, error.message, error.issues);
  }
  const { statusCode, headers } = response;
  const fault = error
    ? `has no route ${method} ${API_ROOT}${path.split("?")[0]}; check the URL, and the scheduler's version`
    : headers.location
      ? `redirects to ${headers.location.split("?")[0]}, and a token is never sent on; use that address if you trust it`
      : `answered with status ${statusCode}, but not as a scheduler does`;
  return new CarillonError("unavailable", `${endpoint.url} ${fault}`);
}

/** Resolves to a successful response whose body has not been read. */
export async function open(endpoint: Endpoint, request: Request): Promise<IncomingMessage> {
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
