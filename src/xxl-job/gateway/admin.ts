/** The part of XXL-JOB's admin that executors call. */
import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, RequestListener } from "node:http";
import { LRUCache } from "lru-cache";
import { messageOf } from "../../model/errors.js";
import { validate } from "../../model/validate.js";
import type { Logger } from "../../runtime/logger.js";
import {
  type Callback,
  callbacksSchema,
  FAILURE,
  parseRegistration,
  readJson,
  type Registration,
  SUCCESS,
  TOKEN_HEADER,
} from "./protocol.js";

export interface AdminOptions {
  token: string;
  logger: Logger;
  register(registration: Registration): void;
  unregister(registration: Registration): void;
  /** Resolves to whether the results are stored. */
  callBack(callbacks: Callback[]): Promise<boolean>;
  /** Undefined when it is ready. */
  whyUnready(): string | undefined;
}

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Resolves to why the request should be repeated, if it should, and throws if it is at fault. */
async function perform(request: IncomingMessage, path: string, options: AdminOptions): Promise<string | undefined> {
  const token = String(request.headers[TOKEN_HEADER.toLowerCase()] ?? "");
  if (!timingSafeEqual(digest(token), digest(options.token))) throw new Error("The access token is wrong.");
  // Executors put the admin's path before these, which is usually /xxl-job-admin.
  const action = /\/api\/(registry|registryRemove|callback)$/.exec(path)?.[1];
  if (request.method !== "POST" || !action) {
    throw new Error("Only POST to /api/registry, /api/registryRemove and /api/callback is served here.");
  }
  const body = await readJson(request);
  if (action === "callback") {
    return (await options.callBack(validate(callbacksSchema, body))) ? undefined : "No scheduler has stored it yet.";
  }
  options[action === "registry" ? "register" : "unregister"](parseRegistration(body));
  return undefined;
}

export function adminListener(options: AdminOptions): RequestListener {
  const warned = new LRUCache<string, true>({ max: 1000, ttl: 600_000 });
  const warn = (from: string | undefined, fault: string): string => {
    const message = `Refused a request from ${from}: ${fault}`;
    if (!warned.has(message)) options.logger.warn({ from }, message);
    warned.set(message, true, { noUpdateTTL: true });
    return fault;
  };
  return (request, response) => {
    const path = request.url!.split("?")[0]!;
    if (path === "/health/live" || path === "/health/ready") {
      const reason = path === "/health/ready" ? options.whyUnready() : undefined;
      response.writeHead(reason ? 503 : 200, { "content-type": "text/plain" }).end(`${reason ?? "ok"}\n`);
      return;
    }
    const from = request.socket.remoteAddress;
    void perform(request, path, options)
      .catch((error: unknown) => warn(from, messageOf(error)))
      .then((fault) => {
        // The status is 200 either way, since executors show the message of no other.
        response.writeHead(200, { "content-type": "application/json;charset=UTF-8" });
        response.end(JSON.stringify({ code: fault === undefined ? SUCCESS : FAILURE, msg: fault ?? null }));
      });
  };
}
