/** A node's HTTP service. This file declares all that is open; whatever it does not name needs a token or a session. */
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { CarillonError } from "../model/errors.js";
import type { Actor, Services } from "../operations/calls/operation.js";
import type { RunObserver } from "../runs/observer.js";
import { listen, type Listener, type ListenOptions } from "../runtime/listener.js";
import type { Logger } from "../runtime/logger.js";
import { answerErrors, createGuardedApp } from "./api.js";
import { bearerOf, callerWithToken } from "./callers.js";
import { dashboardAsset, dashboardPage } from "./dashboard.js";
import { Feed } from "./events/feed.js";
import { serveEvents } from "./events/route.js";
import { Metrics, type NodeGauges, serveMetrics } from "./metrics/index.js";
import type { SsoSettings } from "./sso/settings.js";
import type { SignOn } from "./sso/sign-on.js";
import { refusal } from "./wire.js";

/** What the service needs of the node that it answers for. */
export interface ServedNode {
  services: Services;
  logger: Logger;
  /** Why the node should not be sent traffic, if it should not. */
  whyUnready(): string | undefined;
  gauges(): NodeGauges;
}

export interface HttpService {
  /** To be told of every run that the node saves. */
  metrics: RunObserver;
  /** Begins to answer, once the node has started. */
  open(): void;
  /** Ends the event streams, and refuses further requests. */
  stop(): Promise<void>;
}

function withProbes(whyUnready: () => string | undefined): Hono {
  return new Hono()
    .get("/health/live", (c) => c.text("live\n"))
    .get("/health/ready", (c) => {
      const reason = whyUnready();
      return reason ? c.text(`${reason}\n`, 503) : c.text("ready\n");
    });
}

/** A long migration or drain must not look like a dead process. */
function closedApp(state: "starting" | "stopping"): Hono {
  return withProbes(() => state).notFound(() => refusal(new CarillonError("unavailable", `the scheduler is ${state}`)));
}

function createApp(node: ServedNode, feed: Feed, metrics: Metrics, signOn: SignOn | undefined): Hono {
  const { services, logger } = node;
  const guarded = createGuardedApp(services, logger);
  serveEvents(guarded, feed);
  serveMetrics(guarded, metrics, services);
  const identify = (c: Context): Promise<Actor> => {
    const token = bearerOf(c.req.raw);
    return (token === undefined ? signOn?.identify(c) : undefined) ?? callerWithToken(services, token);
  };
  const guard = (c: Context): Response | Promise<Response> =>
    guarded.fetch(c.req.raw, {
      identify: () => identify(c),
      body: () => (c.env as HttpBindings).incoming.iterator({ destroyOnReturn: false }),
      signal: () => c.req.raw.signal,
    });

  const app = withProbes(() => node.whyUnready());
  app.onError(answerErrors(logger));
  app.get("/", () => dashboardPage(signOn ? { by: "provider", url: signOn.settings.url } : { by: "token" }));
  app.get("/assets/:file", (c) => dashboardAsset(c.req.param("file")));
  signOn?.serve(app);
  app.notFound(guard);
  return app;
}

export async function startHttp({ sso, ...options }: ListenOptions & { sso?: SsoSettings | undefined }): Promise<{
  listener: Listener;
  serve(node: ServedNode): HttpService;
}> {
  const loaded = sso && (await import("./sso/sign-on.js"));
  const listener = await listen(options);
  // Longer than clients and load balancers keep an idle connection, so that none sends on one that is being closed.
  listener.server.keepAliveTimeout = 65_000;
  let current = closedApp("starting");
  const answer = getRequestListener((request, env) => current.fetch(request, env), { overrideGlobalObjects: false });
  listener.server.on("request", (request, response) => void answer(request, response));
  return {
    listener,
    serve(node) {
      const feed = new Feed(node.services, node.logger);
      const metrics = new Metrics(() => node.gauges());
      const signOn = loaded && new loaded.SignOn(sso, node.services, node.logger);
      const app = createApp(node, feed, metrics, signOn);
      return {
        metrics,
        open: () => void (current = app),
        async stop() {
          current = closedApp("stopping");
          await feed.stop();
        },
      };
    },
  };
}
