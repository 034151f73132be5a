/** Everything that needs a token or a sign-in. */
import { type Context, Hono } from "hono";
import { CarillonError, messageOf } from "../model/errors.js";
import { LIMITS } from "../model/limits.js";
import { bulkFieldOf } from "../operations/calls/bulk-input.js";
import { admit, invoke } from "../operations/calls/invoke.js";
import type { Actor, Services } from "../operations/calls/operation.js";
import { listOperations } from "../operations/index.js";
import type { Logger } from "../runtime/logger.js";
import { continueTrace } from "../runtime/trace.js";
import { type Chunks, readBody, requireSize } from "./body.js";
import { mergeInput } from "./input.js";
import { stringifyInPieces } from "./large-json.js";
import { createOpenApi } from "./openapi.js";
import { IN_QUERY } from "./paths.js";
import { API_ROOT, OPERATION_HEADER, PRIVATE, refusal, routeOf } from "./wire.js";

/** What a node's own listener and an application's handler each supply with a request. */
export interface Exchange {
  /** Rejects if the caller is not known. */
  identify(): Promise<Actor>;
  /** The request must outlive a reader that stops early, or a refusal could not be sent. */
  body(): Chunks;
  /** Aborted if the caller goes away. */
  signal(): AbortSignal;
}

export interface Guarded {
  Bindings: Exchange;
  Variables: { actor: Actor };
}

export function answerErrors(logger: Logger): (error: Error, c: Context) => Response {
  return (error, c) => {
    if (!(error instanceof CarillonError))
      logger.error({ stack: error.stack }, `Could not answer ${c.req.method} ${c.req.path}: ${messageOf(error)}`);
    const unexpected = new CarillonError("internal", "the scheduler failed unexpectedly; its log has the cause");
    const response = refusal(error instanceof CarillonError ? error : unexpected);
    // With the headers that the route had set.
    return c.newResponse(response.body, response);
  };
}

/** No route of this app, present or added later, is reached by an unknown caller. */
export function createGuardedApp(services: Services, logger: Logger): Hono<Guarded> {
  const app = new Hono<Guarded>();
  app.onError(answerErrors(logger));
  app.notFound((c) => refusal(new CarillonError("not-found", `there is no route ${c.req.method} ${c.req.path}`)));
  app.use(async (c, next) => {
    for (const [name, value] of Object.entries(PRIVATE)) c.header(name, value);
    c.set("actor", await c.env.identify());
    await next();
  });

  let document: object | undefined;
  app.get(`${API_ROOT}/openapi.json`, (c) => c.json((document ??= createOpenApi())));

  // The first route that fits wins, so fixed words go before fields: /tokens/self before /tokens/:id.
  const routes = listOperations()
    .map((entry) => ({ ...entry, ...routeOf(entry.operation) }))
    .sort((a, b) => a.pathFields.length - b.pathFields.length);
  for (const { name, operation, method, path, hasBody } of routes) {
    app.on(method, API_ROOT + path, async (c) => {
      const actor = c.get("actor");
      c.header(OPERATION_HEADER, name);
      admit(actor, name, operation);
      const limit = operation.role === "viewer" || !hasBody ? LIMITS.readBody : LIMITS.body;
      requireSize(Number(c.req.header("content-length") ?? 0), limit);
      // A DELETE's body is read too: to ignore `{"force": false}` or a filter there would be dangerous.
      const body = method === "GET" ? {} : await readBody(c.env.body(), limit, bulkFieldOf(operation.input));
      const query = c.req.queries();
      const inPath = Object.entries<string>(c.req.param())
        .filter(([key, text]) => !(text === IN_QUERY && key in query))
        .map(([key, text]): [string, string[]] => [key, [text]]);
      const input = mergeInput(operation.input, [Object.fromEntries(inPath), query], body);
      const call = (): Promise<unknown> => invoke(services, { name, operation, input, actor });
      const output = await continueTrace(c.req.header("traceparent"), call);
      return c.body(stringifyInPieces(output), 200, { "content-type": "application/json" });
    });
  }
  return app;
}
