import { z } from "zod";
import { processFields, waitSchema } from "../executor/start-options.js";
import type { ClusterEvent } from "../model/cluster-events.js";
import { CarillonError, invalidInput } from "../model/errors.js";
import { LIMITS } from "../model/limits.js";
import { invalidTransaction } from "../model/transaction.js";
import { validate } from "../model/validate.js";
import { type Api, createApi } from "../operations/api.js";
import { type AnyOperation, APPLICATION } from "../operations/calls/operation.js";
import { accessStore, type StoreClient, type StoreClientOptions } from "../operations/direct.js";
import { secretSchema } from "../operations/security/secrets.js";
import { parseAddress, urlOf } from "../runtime/address.js";
import { readSecretVariable } from "../runtime/variables.js";
import { type Duration, toMilliseconds } from "../time/duration.js";
import { requireSize } from "./body.js";
import { followStore } from "./events/on-store.js";
import { MountPoint, withMountPoint } from "./mount-point.js";
import { type Endpoint, follow, type Request, send } from "./transport.js";
import { pathAndQuery } from "./paths.js";
import { routeOf } from "./wire.js";

export interface ConnectOptions {
  /** Any node, or a load balancer in front of them; `CARILLON_URL` if left out. */
  url?: string | undefined;
  /** `CARILLON_TOKEN` if left out. */
  token?: string | undefined;
  /** PEM text of the authorities that the scheduler's certificate is checked against. */
  ca?: string | undefined;
  /** How long the scheduler may stay silent before a call fails; 5 minutes if left out. */
  timeout?: Duration | undefined;
  store?: never;
}

export interface Client extends Api {
  readonly url: string;
  /**
   * Follows the whole cluster, starting with a `ready` event. It ends when the loop is left or the signal aborts, and
   * throws when the connection is lost or the token lapses.
   */
  events(options?: { signal?: AbortSignal | undefined }): AsyncGenerator<ClusterEvent, void, undefined>;
}

const LONGEST_TIMER = 2 ** 31 - 1;

const optionsSchema = z.strictObject({
  url: z.string().optional(),
  token: secretSchema.optional(),
  ca: processFields.ca,
  timeout: waitSchema.default("5m"),
});

function endpointOf(options: ConnectOptions): Endpoint {
  const given = {
    ...options,
    url: options.url ?? process.env.CARILLON_URL,
    token: options.token ?? readSecretVariable("CARILLON_TOKEN"),
  };
  const { url, token, ca, timeout } = validate(optionsSchema, given);
  if (!url) throw invalidInput([{ path: ["url"], message: "is required; give it, or set CARILLON_URL" }]);
  if (!token) throw invalidInput([{ path: ["token"], message: "is required; give it, or set CARILLON_TOKEN" }]);
  const address = parseAddress(url, { secure: ca !== undefined });
  if (ca !== undefined && !address.secure)
    throw invalidInput([{ path: ["ca"], message: "goes only with an https URL" }]);
  return { url: urlOf(address), token, ca, timeout: Math.min(toMilliseconds(timeout), LONGEST_TIMER) };
}

function textOf(value: unknown): string {
  if (value instanceof Date) return value.toJSON() ?? String(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

function segmentOf(field: string, value: unknown): string {
  const text = textOf(value);
  // Such a path would lead to another route. No name or id is like this, so nothing is there.
  if (/^\.{0,2}$|\p{Cs}/u.test(text))
    throw new CarillonError("not-found", `nothing has the ${field} ${JSON.stringify(text)}`);
  return text;
}

function requestFor(operation: AnyOperation, input: Record<string, unknown>): Request {
  // Checked here too, because JSON would turn a NaN or a Map into something that the scheduler accepts.
  const checked = validate(operation.input, input);
  const { method, path: pattern, pathFields, hasBody } = routeOf(operation);
  const segment = (field: string): string => segmentOf(field, checked[field]);
  const rest = Object.entries(input).filter(([field, value]) => value !== undefined && !pathFields.includes(field));
  if (hasBody) {
    const body = JSON.stringify(Object.fromEntries(rest));
    requireSize(Buffer.byteLength(body), LIMITS.body);
    return { method, path: pathAndQuery(pattern, segment), body };
  }
  const pairs = rest.flatMap(([field, value]) => [value].flat().map((each): [string, string] => [field, textOf(each)]));
  return { method, path: pathAndQuery(pattern, segment, pairs) };
}

function connectToStore(options: StoreClientOptions): StoreClient {
  const access = accessStore(options);
  const mountPoint = new MountPoint((work) => access.use(work));
  const close = async (): Promise<void> => {
    await Promise.all([mountPoint.stop(), access.close()]);
  };
  const events: StoreClient["events"] = ({ signal } = {}) => followStore(access, signal);
  return { ...access.apiFor(APPLICATION), ...withMountPoint(mountPoint), events, close };
}

/** A scheduler's methods, over HTTP. Nothing is sent until one is called, and there is nothing to close. */
export function connect(options?: ConnectOptions): Client;
/** A scheduler's methods, straight on its database. It is not a node, needs no token, and connects at the first call. */
export function connect(options: StoreClientOptions): StoreClient;
export function connect(options: ConnectOptions | StoreClientOptions = {}): Client | StoreClient {
  // Even if it is undefined, as when a variable is not set: that must not send the calls somewhere else.
  if ("store" in options) return connectToStore(options as StoreClientOptions);
  const endpoint = endpointOf(options);
  const api = createApi(
    async ({ operation, input, transaction, signal }) => {
      if (transaction !== undefined) throw invalidTransaction("cannot be sent over HTTP; use connect({ store })");
      return send(endpoint, { ...requestFor(operation, input as Record<string, unknown>), signal });
    },
    { longestRequest: endpoint.timeout / 2 },
  );
  return { ...api, url: endpoint.url, events: ({ signal } = {}) => follow(endpoint, signal) };
}
