/** The API as an application's handler serves it. */
import { CarillonError } from "../model/errors.js";
import type { Actor, Services } from "../operations/calls/operation.js";
import { createLogger } from "../runtime/logger.js";
import { createGuardedApp } from "./api.js";
import type { Chunks } from "./body.js";
import { bearerOf, callerVouchedFor, callerWithToken } from "./callers.js";
import { Feed } from "./events/feed.js";
import { serveEvents } from "./events/route.js";

export interface MountedCall {
  request: Request;
  /** Below the handler's base path. */
  path: string;
  /** Whom the application's login has let in. With nobody, the request needs a token. */
  person: Actor | undefined;
}

export interface MountedApi {
  answer(call: MountedCall): Promise<Response>;
  stop(): Promise<void>;
}

function bodyOf(request: Request): Chunks {
  if (!request.bodyUsed) return request.body?.values({ preventCancel: true }) ?? [];
  throw new CarillonError("internal", "the application has read the request's body; it must read a clone");
}

export function mountApi(services: Services, logger = createLogger({ level: "warn" })): MountedApi {
  const app = createGuardedApp(services, logger);
  const feed = new Feed(services, logger);
  serveEvents(app, feed);
  return {
    async answer({ request, path, person }) {
      const { origin, search } = new URL(request.url);
      return app.fetch(new Request(origin + path + search, { method: request.method, headers: request.headers }), {
        identify: async () =>
          person ? callerVouchedFor(services, person) : callerWithToken(services, bearerOf(request)),
        body: () => bodyOf(request),
        signal: () => request.signal,
      });
    },
    stop: () => feed.stop(),
  };
}
